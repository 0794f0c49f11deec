/* Perl 5, built with threads, in its own program or in a host.
 *
 * Each thread has an interpreter, which is found through its stack. That has a context for each
 * call of a sub, but none for XS functions: those show as native frames. */
#include <stdio.h>

#include "base/macros.h"
#include "runtime/perl/calls.h"
#include "runtime/perl/layout.h"
#include "runtime/perl/names.h"

static const struct perl_version versions[] = {
    {32, 224, 240, 776},
    {36, 208, 224, 760, 32},
};

static const char *const entry_names[PERL_ENTRIES] = {
    [PERL_RUN] = "perl_run",         [PERL_CALL_SV] = "Perl_call_sv",
    [PERL_EVAL_SV] = "Perl_eval_sv", [PERL_AMAGIC_CALL] = "Perl_amagic_call",
    [PERL_PARSE] = "perl_parse",
};

static void read_variable(const struct runtime_file *file, const char *name, void *out, size_t size)
{
    struct runtime_symbol symbol;
    if (file->find_symbol(file, name, &symbol))
        file->read(file, symbol.link_address, out, MIN(size, symbol.size));
}

static const char *find_obstacle(const struct runtime_file *file,
                                 const struct perl_version *version)
{
    char options[512] = "";
    read_variable(file, "PL_bincompat_options", options, sizeof options - 1);
    if (!version)
        return "is not one of 5.32 and 5.36";
    if (!strstr(options, " USE_ITHREADS"))
        return "was built without threads";
    return strstr(options, " PERL_TRACK_MEMPOOL") ? "is a debugging build" : NULL;
}

static bool recognize(const struct runtime_file *file, struct runtime_build *build)
{
    struct perl_layout *layout = (struct perl_layout *)build->layout;
    uint8_t number = 0;
    read_variable(file, "PL_version", &number, sizeof number);
    if (!number)
        return false;
    for (size_t i = 0; i < COUNT_OF(versions); i++)
        if (versions[i].number == number)
            layout->version = &versions[i];
    const char *obstacle = find_obstacle(file, layout->version);
    if (obstacle) {
        snprintf(build->obstacle, sizeof build->obstacle, "Perl 5.%d %s", number, obstacle);
        return true;
    }
    struct runtime_symbol symbol;
    for (size_t i = 0; i < PERL_ENTRIES; i++)
        if (file->find_symbol(file, entry_names[i], &symbol))
            layout->entries[i] = symbol;
    if (file->find_symbol(file, "Perl_runops_standard", &symbol))
        loop_add_function(&layout->loop, file, symbol.link_address);
    return true;
}

static bool is_entry(const struct perl_layout *layout, uint64_t function)
{
    for (size_t i = 0; i < PERL_ENTRIES; i++)
        if (layout->entries[i].link_address == function)
            return true;
    return false;
}

/* In a callback, `eval` and `require` set up a catch and go on with the same calls in a new loop.
 * Only the op's function and that of the catch are then between the two. */
static bool is_loop(const void *context, const struct native_stack *stack, size_t at)
{
    const struct perl_layout *layout = context;
    if (!loop_is_run_by(&layout->loop, stack, at))
        return false;
    uint64_t caller = pairing_function_at(stack, at + 1);
    bool goes_on = caller && !is_entry(layout, caller) &&
                   (loop_is_run_by(&layout->loop, stack, at + 2) ||
                    loop_is_run_by(&layout->loop, stack, at + 3));
    return !goes_on;
}

/* It does not in other threads, nor in BEGIN and END blocks. */
static bool runs_main_program(const struct perl_layout *layout, const struct native_stack *stack)
{
    for (size_t at = stack->count; at-- > 1;)
        if (pairing_function_at(stack, at) == layout->entries[PERL_RUN].link_address)
            return loop_is_run_by(&layout->loop, stack, at - 1) ||
                   loop_is_run_by(&layout->loop, stack, at - 2);
    return false;
}

/* The compiler too runs loops, for constants. */
static bool place_calls(const void *layout, const struct native_stack *stack,
                        struct glimpsed_call *calls, size_t count)
{
    struct glimpsed_call *main = count >= 2 ? &calls[count - 2] : NULL;
    if (main && main->mark == PERL_MARK_MAIN) {
        main->is_hidden = !runs_main_program(layout, stack);
        main->mark = PAIRING_GROUP;
        main->anchor = main->is_hidden ? 0 : ANCHOR_UNKNOWN;
    }
    struct pairing pairing = {stack, 0, stack->count, is_loop, layout, .spare_loops = SIZE_MAX};
    return pairing_place(&pairing, calls, count);
}

static const struct interpreter interpreter = {perl_list_calls, perl_describe, place_calls};

const struct runtime runtime_perl = {LANGUAGE_PERL, "perl_run", .recognize = recognize,
                                     .interpreter = &interpreter, .binary_name = "perl"};
