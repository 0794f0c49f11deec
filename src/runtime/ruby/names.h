/* Names Ruby's calls as its backtraces do from 3.4 on: `Class#method`, `Class.method` and `block in
 * Class#method`. A method of a class without a name has only its own. */
#pragma once

#include "runtime/reader/interpreter.h"

bool ruby_describe(struct glimpse *glimpse, const struct interpreted_call *call,
                   struct runtime_frame *frame);
