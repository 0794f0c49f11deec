/* Reads the few kinds of Python object that describe code. */
#pragma once

#include "runtime/python/layout.h"

bool python_is_a(struct glimpse *glimpse, uint64_t object, enum python_type type);

/* The content of a `str` or a `bytes`. */
struct python_array {
    uint64_t address, count;
    unsigned width; /* of an element; 0 if the object is of another type */
};

struct python_array python_string(struct glimpse *glimpse, uint64_t object);
struct python_array python_bytes(struct glimpse *glimpse, uint64_t object);

/* Adds its length and its first kilobyte to a hash. */
uint64_t python_array_hash(struct peek *peek, struct python_array array, uint64_t hash);

/* Writes a string as UTF-8, cut between characters to fit. False if it is none. */
bool python_string_copy(struct peek *peek, struct python_array string, char *out, size_t room);
