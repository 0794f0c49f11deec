/* Reads the calls of the fiber that a thread runs. */
#pragma once

#include "runtime/reader/interpreter.h"

bool ruby_list_calls(struct glimpse *glimpse);
