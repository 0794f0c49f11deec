/* Names Perl's calls as `caller` does. */
#pragma once

#include "runtime/reader/interpreter.h"

bool perl_describe(struct glimpse *glimpse, const struct interpreted_call *call,
                   struct runtime_frame *frame);
