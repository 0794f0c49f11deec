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

/* These two append, in no order. The writer, which may be NULL, gets the instructions. */
void references_add_region(struct references *references, const struct code *code,
                           const struct region *region, struct decoded_writer *writer);
void references_add_relocations(struct references *references, const struct code *code);

/* Sorts what was appended. */
void references_sort(struct references *references);

/* Sets `*first` to the sorted references into a range, and returns how many there are. */
size_t references_into(const struct references *references, struct range range,
                       const struct reference **first);

void references_deinit(struct references *references);

/* Gathers references on demand, near the code that needs them. Where the decoder can guess at
 * branches, only the regions that it suspects are decoded. */

/* Lists that are sorted by target, each under a key. */
struct reference_lists {
    struct map indices;
    VECTOR(struct references) lists;
};

/* Zeroed but for the regions, it is ready. */
struct reference_search {
    struct regions *regions;
    struct reference_lists by_region;         /* what it refers to, under its start */
    struct reference_lists decoded, pointers; /* by stretch; the second only of FDEs */
    struct reference_lists guessed; /* by stretch and kind; a source is the branch itself */
    struct reference_lists distant; /* the same for long jumps, by part of the text */
    struct references relocations;
    bool has_relocations;
    struct references answer;
};

/* The references of one kind into the region from near it, and for what may be a cold part the
 * jumps from afar. They are sorted, and do not depend on what was asked before. Valid until the
 * next call. */
const struct references *reference_search_near(struct reference_search *search,
                                               const struct region *region,
                                               enum reference_kind kind);

void reference_search_deinit(struct reference_search *search);
