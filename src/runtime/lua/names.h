/* Names Lua's calls. A function has no name of its own, so it gets the first of these:
 *
 *   a global variable that holds it                         run
 *   a field of a loaded module, or of a global table        string.rep, Account.deposit
 *   the variable or field that its caller took it from      helper
 *   where it is defined                                     <parser.lua:12>
 *
 * A C function without a name is left to its native frame. */
#pragma once

#include "runtime/reader/interpreter.h"

bool lua_describe(struct glimpse *glimpse, const struct interpreted_call *call,
                  struct runtime_frame *frame);
