/* PHP, in its own program, in php-fpm or in a server's module.
 *
 * `executor_globals` leads to the innermost frame. It belongs to the thread whose stack has the
 * place that a fatal error would jump to. A frame that native code pushed has ZEND_CALL_TOP, and
 * gets an `execute_ex` of its own. */
#include <stdio.h>

#include "base/macros.h"
#include "runtime/php/calls.h"
#include "runtime/php/layout.h"

/* The newest first. Nothing exports the version's number, so the size of the globals confirms it.
 */
static const struct php_version versions[] = {
    {"8.5", "php_build_provider", 1984, 512, 96, 104, 168},
    {"8.4", "zend_lazy_object_init"},
    {"8.3", "php_version_id"},
    {"8.2", "php_random_algo_mt19937", 1800, 488, 80, 88, 152},
    {"8.1", "zend_fiber_switch_context", 1752, 488, 68, 72, 144},
    {"8.0 or older", "zend_execute"},
};

static uint64_t address_of(const struct runtime_file *file, const char *name)
{
    struct runtime_symbol symbol;
    return file->find_symbol(file, name, &symbol) ? symbol.link_address : 0;
}

static bool recognize(const struct runtime_file *file, struct runtime_build *build)
{
    const struct php_version *version = versions;
    while (version + 1 < versions + COUNT_OF(versions) && !address_of(file, version->first_export))
        version++;
    struct runtime_symbol globals = {0};
    const char *reason = NULL;
    if (!version->globals_size)
        reason = "is not one of 8.1, 8.2 and 8.5";
    else if (!file->find_symbol(file, "executor_globals", &globals))
        reason = "is a thread-safe (ZTS) build";
    else if (globals.size != version->globals_size)
        reason = "or later is laid out in an unknown way";
    if (reason) {
        snprintf(build->obstacle, sizeof build->obstacle, "PHP %s %s", version->name, reason);
        return true;
    }
    struct php_layout *layout = (struct php_layout *)build->layout;
    *layout = (struct php_layout){
        version,
        runtime_variable_find(file, "executor_globals"),
        address_of(file, "zend_pass_function"),
        .entries = {address_of(file, "zend_execute"), address_of(file, "zend_call_function"),
                    address_of(file, "zend_generator_resume")},
    };
    loop_add_function(&layout->loop, file, address_of(file, "execute_ex"));
    return true;
}

/* The loop jumps to the JIT's code, which goes on in its frame. */
static bool is_loop(const void *context, const struct native_stack *stack, size_t at)
{
    const struct php_layout *layout = context;
    if (stack->frames[at].code != CODE_GENERATED)
        return loop_is_run_by(&layout->loop, stack, at);
    uint64_t caller = pairing_function_at(stack, at + 1);
    for (size_t i = 0; i < PHP_ENTRIES; i++)
        if (caller && caller == layout->entries[i])
            return true;
    return false;
}

/* A call is popped before its variables are freed, and their destructors can nest. */
static bool place_calls(const void *layout, const struct native_stack *stack,
                        struct glimpsed_call *calls, size_t count)
{
    struct pairing pairing = {stack, 0, stack->count, is_loop, layout, .spare_loops = SIZE_MAX};
    return pairing_place(&pairing, calls, count);
}

static const struct interpreter interpreter = {php_list_calls, php_describe, place_calls};

const struct runtime runtime_php = {LANGUAGE_PHP,           "zend_execute",
                                    .recognize = recognize, .interpreter = &interpreter,
                                    .binary_name = "php",   .may_generate_code = true};
