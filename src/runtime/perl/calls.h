/* Reads the calls of the interpreter that a thread runs. */
#pragma once

#include "runtime/reader/interpreter.h"

/* The last before the root is always the main program's, whether or not that is running. */
bool perl_list_calls(struct glimpse *glimpse);
