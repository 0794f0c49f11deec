/* Ruby's own interpreter, in its program or in a host.
 *
 * Each fiber has an execution context, which is found through the stack that it runs on: newer
 * versions export nothing that leads there. A frame that native code pushed has the FINISH flag,
 * and gets an `rb_vm_exec` of its own. That runs both the interpreter and the JIT's code. */
#include <stdio.h>

#include "base/macros.h"
#include "runtime/ruby/calls.h"
#include "runtime/ruby/layout.h"
#include "runtime/ruby/names.h"

enum { LEAST_INTERPRETER_SIZE = 12 << 10 };

static const struct ruby_version versions[] = {
    {3, 1, 0x34, 64, 120, 169, 0x1000, true, RB_IN_TABLE},
    {3, 2, 0x24, 64, 112, 169, 0x1000, false, RB_IN_SHAPE},
    {3, 3, 0x24, 56, 112, 169, 0x1000, false, RB_IN_FIELDS, 152, 128},
    {3, 4, 0x24, 56, 112, 170, 0x2000, false, RB_IN_FIELDS, 152, 128},
    {4, 0, 0x24, 56, 112, 171, 0x2000, false, RB_IN_FIELDS, 152, 136},
};

static uint64_t address_of(const struct runtime_file *file, const char *name)
{
    struct runtime_symbol symbol;
    return file->find_symbol(file, name, &symbol) ? symbol.link_address : 0;
}

/* Where it has no symbol, it is the caller of the huge function that has all the instructions. */
static uint64_t find_loop(const struct runtime_file *file)
{
    uint64_t named = address_of(file, "rb_vm_exec");
    if (named)
        return named;
    struct nameless_loop found = loop_find_nameless(file, "rb_iseq_eval");
    return found.size >= LEAST_INTERPRETER_SIZE ? found.caller : 0;
}

static bool recognize(const struct runtime_file *file, struct runtime_build *build)
{
    struct ruby_layout *layout = (struct ruby_layout *)build->layout;
    uint64_t numbers_at = address_of(file, "ruby_api_version");
    int numbers[2];
    if (!numbers_at || file->read(file, numbers_at, numbers, sizeof numbers) < sizeof numbers)
        return false;
    for (size_t i = 0; i < COUNT_OF(versions); i++)
        if (versions[i].major == numbers[0] && versions[i].minor == numbers[1])
            layout->version = &versions[i];
    const char *obstacle = "is not one of 3.1 to 4.0";
    if (layout->version) {
        layout->some_variable = address_of(file, "OnigDefaultSyntax");
        if (layout->version->class_facts == RB_IN_SHAPE)
            layout->vm_pointer = address_of(file, "ruby_current_vm_ptr");
        loop_add_function(&layout->loop, file, find_loop(file));
        obstacle = file->visit_callees && !layout->loop.count ? "has no loop to be found" : NULL;
    }
    if (obstacle)
        snprintf(build->obstacle, sizeof build->obstacle, "Ruby %d.%d %s", numbers[0], numbers[1],
                 obstacle);
    return true;
}

static bool is_loop(const void *layout, const struct native_stack *stack, size_t at)
{
    return loop_is_run_by(&((const struct ruby_layout *)layout)->loop, stack, at);
}

static bool place_calls(const void *layout, const struct native_stack *stack,
                        struct glimpsed_call *calls, size_t count)
{
    struct pairing pairing = {stack, 0, stack->count, is_loop, layout, .spare_loops = 1};
    return pairing_place(&pairing, calls, count);
}

static const struct interpreter interpreter = {ruby_list_calls, ruby_describe, place_calls};

const struct runtime runtime_ruby = {LANGUAGE_RUBY,          "ruby_init",
                                     .recognize = recognize, .interpreter = &interpreter,
                                     .binary_name = "ruby",  .may_generate_code = true};
