/* Reads Ruby's strings, arrays and symbols. A value of another type gives 0, or an empty text. */
#pragma once

#include "runtime/reader/frame_text.h"
#include "runtime/reader/interpreter.h"

/* One of RB_T_..., or 0 for an immediate value. */
unsigned ruby_type_of(struct peek *peek, uint64_t value);

struct remote_text ruby_string(const struct glimpse *glimpse, uint64_t string);

uint64_t ruby_array_entry(const struct glimpse *glimpse, uint64_t array, uint64_t index);

/* The array that has the name of each ID; 0 if it cannot be found. */
uint64_t ruby_find_id_names(const struct glimpse *glimpse);

struct remote_text ruby_id_name(const struct glimpse *glimpse, uint64_t id_names, uint64_t id);
