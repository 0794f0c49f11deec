/* A variable that a runtime's library exports. If the program refers to it too, the loader may move
 * it into the program's data (a copy relocation). The library then finds it by a pointer. */
#pragma once

#include "runtime/reader/runtime.h"

/* Link-time addresses. */
struct runtime_variable {
    uint64_t address; /* where its first value is; 0 if the binary has no such variable */
    uint64_t pointer; /* 0 if it cannot move */
};

/* No allocation. */
struct runtime_variable runtime_variable_find(const struct runtime_file *file, const char *name);

/* Where it is in a process. That is 0 until the loader has come to it. */
static inline uint64_t runtime_variable_locate(struct runtime_variable variable, struct peek *peek,
                                               uint64_t load_bias)
{
    return variable.pointer ? peek_u64(peek, load_bias + variable.pointer)
                            : load_bias + variable.address;
}
