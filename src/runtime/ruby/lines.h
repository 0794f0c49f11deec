/* Finds the line of a place in Ruby's bytecode. */
#pragma once

#include "runtime/reader/interpreter.h"

/* For the word with that index in the code of an iseq's body. 0 if there is none. */
uint32_t ruby_find_line(const struct glimpse *glimpse, uint64_t body, uint64_t index);
