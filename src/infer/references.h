/* Cross references: who refers to a region from outside it. That decides the code which cannot
 * prove by itself that it is entered like a function: split-off parts, shared bodies, and functions
 * that never return.
 */
#pragma once

#include "infer/regions.h"

enum reference_kind {
    REFERENCE_JUMP,
    REFERENCE_CALL,
    REFERENCE_POINTER, /* a relocation, or an instruction that takes the address */
};

struct reference {
    uint64_t target;
    uint64_t source; /* the start of the region that jumps */
    enum reference_kind kind;
};

/* A zeroed list is empty. */
struct references {
    VECTOR(struct reference) list;
};

/* These two append, in no order. */
void references_add_region(struct references *references, const struct code *code,
                           const struct region *region);
void references_add_relocations(struct references *references, const struct code *code);

/* Sorts what was appended. */
void references_sort(struct references *references);

/* Sets `*first` to the sorted references into a range, and returns how many there are. */
size_t references_into(const struct references *references, struct range range,
                       const struct reference **first);

void references_deinit(struct references *references);
