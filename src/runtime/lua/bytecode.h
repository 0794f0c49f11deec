/* What a Lua function's code and debug information tell about one of its instructions. */
#pragma once

#include "runtime/lua/layout.h"

/* Empty for NULL, and for what is no string. */
struct remote_text lua_string(const struct glimpse *glimpse, uint64_t string);

/* 0 if the lines were stripped. */
uint32_t lua_find_line(struct peek *peek, const struct lua_proto *proto, uint32_t pc);

/* If the instruction calls that register, the variable or field that the function came from. Else
 * it is empty. `slot` may be LUA_ANY_SLOT. */
enum { LUA_ANY_SLOT = -1 };
struct remote_text lua_name_callee(const struct glimpse *glimpse, const struct lua_proto *proto,
                                   uint32_t pc, int64_t slot);
