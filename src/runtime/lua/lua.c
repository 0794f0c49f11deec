/* Lua, in its own program, in its library, or in a host that exports its interface.
 *
 * A call that C made is marked as fresh, and gets a `luaV_execute` of its own. A coroutine runs on
 * its resumer's stack, so one thread can have several states' calls, each paired apart. */
#include <stdio.h>

#include "base/macros.h"
#include "runtime/lua/calls.h"
#include "runtime/lua/layout.h"
#include "runtime/lua/names.h"

enum { LEAST_LOOP_SIZE = 6 << 10 };

static const struct lua_version versions[] = {
    {4, 4, 10, 1 << 17, 1 << 18, 1 << 21},
    {5, 0, 11, 1 << 15, 1 << 16, 1 << 22, true},
};

static const char *const entry_names[LUA_ENTRIES] = {
    [LUA_RESUME] = "lua_resume", [LUA_PCALL] = "lua_pcallk", [LUA_CALL] = "lua_callk"};

/* From a text such as "$LuaVersion: Lua 5.4.4  Copyright". */
static void read_version(const struct runtime_file *file, int *minor, int *release)
{
    static const char prefix[] = "Lua 5.";
    struct runtime_symbol symbol;
    char text[32] = "";
    if (file->find_symbol(file, "lua_ident", &symbol))
        file->read(file, symbol.link_address, text, sizeof text - 1);
    const char *at = strstr(text, prefix);
    if (!at)
        return;
    int *number = minor;
    for (at += strlen(prefix); *at == '.' || (*at >= '0' && *at <= '9'); at++)
        if (*at == '.')
            number = release;
        else if (*number < 1000)
            *number = *number * 10 + *at - '0';
}

/* No build exports it, but it is by far the largest function. */
static void find_entries_and_loop(const struct runtime_file *file, struct lua_layout *layout)
{
    struct runtime_symbol symbol;
    for (size_t i = 0; i < LUA_ENTRIES; i++)
        if (file->find_symbol(file, entry_names[i], &symbol))
            layout->entries[i] = symbol;
    struct nameless_loop found = loop_find_nameless(file, entry_names[LUA_CALL]);
    if (found.size >= LEAST_LOOP_SIZE)
        loop_add_function(&layout->loop, file, found.link_address);
    else if (file->find_symbol(file, "luaV_execute", &symbol))
        loop_add_function(&layout->loop, file, symbol.link_address);
}

static bool recognize(const struct runtime_file *file, struct runtime_build *build)
{
    struct lua_layout *layout = (struct lua_layout *)build->layout;
    int minor = 0, release = 0;
    read_version(file, &minor, &release);
    for (size_t i = 0; i < COUNT_OF(versions); i++)
        if (versions[i].minor == minor && versions[i].least_release <= release)
            layout->version = &versions[i];
    char name[32] = "this Lua";
    if (minor)
        snprintf(name, sizeof name, "Lua 5.%d.%d", minor, release);
    else if (file->find_symbol(file, "luaJIT_setmode", &(struct runtime_symbol){0}))
        snprintf(name, sizeof name, "LuaJIT");
    const char *obstacle = "is not one of Lua 5.4.4 to 5.5";
    if (layout->version) {
        find_entries_and_loop(file, layout);
        obstacle = file->visit_callees && !layout->loop.count ? "has no loop to be found" : NULL;
    }
    if (obstacle)
        snprintf(build->obstacle, sizeof build->obstacle, "%s %s", name, obstacle);
    return true;
}

static bool is_loop(const void *layout, const struct native_stack *stack, size_t at)
{
    return loop_is_run_by(&((const struct lua_layout *)layout)->loop, stack, at);
}

/* One past the frame that holds the address, or the count. */
static size_t end_of_frames(const struct native_stack *stack, size_t at, uint64_t address)
{
    while (at < stack->count && stack->frames[at].sp <= address)
        at++;
    return at;
}

/* The outermost state has all the frames that are left: it may have calls outside its catches. */
static bool place_calls(const void *layout, const struct native_stack *stack,
                        struct glimpsed_call *calls, size_t count)
{
    struct pairing pairing = {stack, 0, stack->count, is_loop, layout, .spare_loops = 1};
    if (!count)
        return pairing_place(&pairing, calls, count);
    for (size_t first = 0, last = 0; last < count; last++) {
        struct glimpsed_call *end = &calls[last];
        bool ends_state = end->mark >= LUA_MARK_MAIN_THREAD, is_last = last + 1 == count;
        if (!ends_state && !is_last)
            continue;
        pairing.end = is_last ? stack->count : end_of_frames(stack, pairing.first, end->anchor);
        pairing.may_outlive_loops = end->mark == LUA_MARK_COROUTINE;
        end->mark = ends_state ? PAIRING_ROOT : PAIRING_GROUP;
        if (!pairing_place(&pairing, calls + first, last + 1 - first))
            return false;
        first = last + 1;
        pairing.first = pairing.end;
        pairing.spare_loops = 0;
    }
    return true;
}

static const struct interpreter interpreter = {lua_list_calls, lua_describe, place_calls};

const struct runtime runtime_lua = {LANGUAGE_LUA, "lua_newstate", .recognize = recognize,
                                    .interpreter = &interpreter, .binary_name = "lua"};
