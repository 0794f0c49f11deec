/* Reads the calls of the states that a thread runs. */
#pragma once

#include "runtime/reader/interpreter.h"

bool lua_list_calls(struct glimpse *glimpse);
