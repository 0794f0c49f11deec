/* Answers a walk's questions about one file. It gives cfi/row_policy.h the file's tables, code and
 * roots, with inference; and where all that is silent, assumes a frame pointer. */
#pragma once

#include "base/map.h"
#include "binary/names/symbols.h"
#include "binary/rows/calls.h"
#include "binary/rows/go_runtime.h"
#include "unwind/row_source.h"

/* The functions at which language runtimes begin a stack, without their unwind information saying
 * so. They are known by name; docs/internals/stack-checks.md has them.
 * Set `sources` and zero the rest. */
struct roots {
    struct row_sources *sources;
    bool has_functions, has_first_returns;
    VECTOR(struct symbol) functions;
    VECTOR(uint64_t) first_returns;
};

struct row_finder {
    struct row_sources *sources;
    struct roots roots;
    struct calls calls;
    bool has_read_go;
    struct go_runtime go;
    uint64_t entry;               /* the function here is a root; 0 for none */
    struct map audited;           /* a set of addresses */
    struct map audited_functions; /* a set of the starts of FDEs */
    struct map callers;           /* an enum caller_signs by the start of a function */
    struct map distrusted;        /* a set of the starts of FDEs that have a wrong row */
    uint8_t nearby_bytes[2 * ARCH_CODE_CONTEXT];
};

void row_finder_init(struct row_finder *finder, struct row_sources *sources);
void row_finder_deinit(struct row_finder *finder);

/* These are binary_find_row, and the functions of binary.h that have the same names. */
void row_finder_answer(struct row_finder *finder, struct code_address address,
                       struct row_answer *answer);
const struct go_runtime *row_finder_go_runtime(struct row_finder *finder);
bool row_finder_audit(struct row_finder *finder, uint64_t link_address);
bool row_finder_audit_function(struct row_finder *finder, uint64_t link_address, uint32_t *cost);
bool row_finder_confirms(struct row_finder *finder, uint64_t link_address);
enum caller_signs row_finder_caller_signs(struct row_finder *finder, uint64_t link_address);
