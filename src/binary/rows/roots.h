/* The functions at which language runtimes begin a stack, without their unwind information saying
 * so. This is the one place where backstay knows functions by name; docs/recording.md has them. */
#pragma once

#include "binary/names/symbols.h"
#include "binary/rows/row_sources.h"

/* Set `sources` and zero the rest. */
struct roots {
    struct row_sources *sources;
    bool has_functions, has_first_returns;
    VECTOR(struct symbol) functions;
    VECTOR(uint64_t) first_returns;
};

void roots_deinit(struct roots *roots);

/* Whether the address is in a function that begins a stack. */
bool roots_cover(struct roots *roots, uint64_t link_address);

/* Whether a runtime puts this return address at the bottom of the stacks that it makes. */
bool roots_is_first_return(struct roots *roots, uint64_t link_address);
