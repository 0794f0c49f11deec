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

    uint64_t round; /* of the peek that read it */
};

struct jvm_methods {
    ID_MAP(struct jvm_method) all;
    struct string_pool texts;
    uint32_t collections;   /* of garbage, that have started */
    uint64_t counted_round; /* in which that number was first seen */
};

/* Leaves the set empty and usable. */
void jvm_methods_deinit(struct jvm_methods *methods);

/* NULL if the address holds no Method. The result lasts until the next call. */
const struct jvm_method *jvm_methods_find(struct jvm_methods *methods,
                                          const struct jvm_layout *layout, struct peek *peek,
                                          uint64_t address);

/* 0 if it is not known. */
uint32_t jvm_method_line(const struct jvm_method *method, uint32_t bytecode_index);
