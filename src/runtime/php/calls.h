/* Reads and names the calls of PHP's one thread. */
#pragma once

#include "runtime/reader/interpreter.h"

bool php_list_calls(struct glimpse *glimpse);
bool php_describe(struct glimpse *glimpse, const struct interpreted_call *call,
                  struct runtime_frame *frame);
