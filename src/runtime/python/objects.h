/* Reads the few kinds of Python object that describe code. */
#pragma once

#include "runtime/python/layout.h"

bool python_is_a(struct glimpse *glimpse, uint64_t object, enum python_type type);

enum python_type_flag { PYTHON_IS_BYTES = 1 << 27, PYTHON_IS_STRING = 1 << 28 };

/* For the types that may have subclasses. */
bool python_has_type_flag(struct glimpse *glimpse, uint64_t object, enum python_type_flag flag);

/* The content of what is taken to be a `str` or a `bytes`. */
struct python_array {
    uint64_t address, count;
    unsigned width; /* of an element; 0 if it makes no sense */
};

struct python_array python_string(struct glimpse *glimpse, uint64_t object);
struct python_array python_bytes(struct glimpse *glimpse, uint64_t object);

/* Adds its length and its first kilobyte to a hash. */
uint64_t python_array_hash(struct peek *peek, struct python_array array, uint64_t hash);

/* Writes a string as UTF-8, cut between characters to fit. False if it is none. */
bool python_string_copy(struct glimpse *glimpse, uint64_t object, char *out, size_t room);
