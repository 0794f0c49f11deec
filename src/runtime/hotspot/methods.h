/* The names and lines of one process's methods, by the addresses of their Method structures.
 * A set starts zeroed, but for its `unloading`. */
#pragma once

#include "base/id_map.h"
#include "base/string_pool.h"
#include "runtime/hotspot/unloading.h"

struct jvm_method {
    const char *function, *file; /* last as long as the set */
    uint64_t code;               /* its bytecodes */
    uint32_t code_size;          /* 0 if it is native */
    VECTOR(struct line_start) lines;

    uint64_t class_stamp; /* differs for a class that is loaded later, even by the same name */
    uint32_t collections, unloads; /* when it was last read */
};

struct jvm_methods {
    ID_MAP(struct jvm_method) all;
    struct string_pool texts;
    struct unloading unloading;
};

/* Leaves the set empty and usable. */
void jvm_methods_deinit(struct jvm_methods *methods);

/* For a Method that was running at that time. NULL if the address holds none, or perhaps another by
 * now. The result lasts until the next call. */
const struct jvm_method *jvm_methods_find(struct jvm_methods *methods,
                                          const struct jvm_layout *layout, struct peek *peek,
                                          uint64_t address, uint64_t time_ns);

/* 0 if it is not known. */
uint32_t jvm_method_line(const struct jvm_method *method, uint32_t bytecode_index);
