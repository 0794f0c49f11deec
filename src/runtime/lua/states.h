/* Finds the Lua states that a thread is running: a main one, and the coroutines that it has
 * resumed. No variable leads to them. */
#pragma once

#include "runtime/reader/interpreter.h"

enum { LUA_MOST_STATES = 200 }; /* as many as Lua lets nest */

struct lua_states {
    size_t count;
    uint64_t items[LUA_MOST_STATES]; /* the innermost first */
};

void lua_find_states(struct glimpse *glimpse, struct lua_states *states);

bool lua_state_is_main(struct peek *peek, uint64_t state);
