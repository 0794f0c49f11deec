/* The names and lines of one process's methods, by the addresses of their Method structures. A
 * zeroed set is empty. */
#pragma once

#include "base/id_map.h"
#include "base/string_pool.h"
#include "runtime/hotspot/layout.h"

struct jvm_method {
    const char *function, *file; /* last as long as the set */
    uint64_t code;               /* its bytecodes */
    uint32_t code_size;          /* 0 if it is native */
    VECTOR(struct line_start) lines;

    /* When it was read: see methods.c. */
    uint64_t first_round, last_round;
    uint32_t collections;
};

struct jvm_methods {
    ID_MAP(struct jvm_method) all;
    struct string_pool texts;
};

/* Leaves the set empty and usable. */
void jvm_methods_deinit(struct jvm_methods *methods);

/* NULL if the address holds no Method. The result lasts until the next call. */
const struct jvm_method *jvm_methods_find(struct jvm_methods *methods,
                                          const struct jvm_layout *layout, struct peek *peek,
                                          uint64_t address);

/* 0 if it is not known. */
uint32_t jvm_method_line(const struct jvm_method *method, uint32_t bytecode_index);
