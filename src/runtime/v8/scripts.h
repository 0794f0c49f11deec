/* What is known of each script: its file, its lines and its classes. V8 finds the ends of lines
 * only when it needs them itself, so they are counted here in its copy of the source. */
#pragma once

#include "base/id_map.h"
#include "runtime/v8/classes.h"
#include "runtime/v8/heap.h"

struct v8_script {
    uint64_t object;      /* where it was */
    char *file;           /* or "" */
    int32_t lines_before; /* in the file */
    uint32_t length;
    VECTOR(uint64_t) line_starts; /* none if the source cannot be read */
    struct js_classes classes;
};

/* A cache of bounded size. A zeroed one is empty. */
struct v8_scripts {
    ID_MAP(struct v8_script) all;
    size_t size;
};

/* Tells a script from any other that has had its address. */
uint64_t v8_script_stamp(const struct v8_heap *heap, uint64_t script);

/* An array that has weak pointers to its functions; or 0. */
uint64_t v8_script_functions(const struct v8_heap *heap, uint64_t script);

/* The result lasts until the next call. NULL if the script cannot be read. */
const struct v8_script *v8_scripts_get(struct v8_scripts *scripts, const struct v8_heap *heap,
                                       uint64_t script);

void v8_scripts_deinit(struct v8_scripts *scripts);

/* Both count from 1, and are 0 if they are not known. */
struct v8_place {
    uint32_t line, column;
};

struct v8_place v8_script_place(const struct v8_script *script, int32_t position);
