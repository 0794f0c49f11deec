/* Chooses the row for an address. The recorder, the library and the tracer all ask here, so they
 * trust the same rules and differ only in the evidence that they have. In order:
 *
 *  1. A return address must follow a call, unless it is a signal's or a root.
 *  2. The stub that ends a signal handler is known by its code, whatever the tables say.
 *  3. An embedded packed table, which holds corrections; or else the FDE. Two slips of
 *     toolchains are mended, where the CFI itself shows what is true.
 *  4. Where those are silent or cannot be right, inference.
 *  5. The entry row, in one of the linker's stubs.
 *
 * Nothing here allocates: it is as safe in a signal handler as the evidence's functions are. */
#pragma once

#include "cfi/packed.h"
#include "cfi/program.h"
#include "unwind/nearby_code.h"

/* What a caller knows about one image of code. Addresses are link-time ones. */
struct row_evidence {
    const struct arch *arch;
    const struct packed_table *packed; /* may be empty */
    uint64_t entry;                    /* the function here is a root; 0 for none */
    struct cfi_program *scratch;       /* too large for a signal's stack */
    void *context;

    enum cfi_status (*find_fde)(void *context, uint64_t link_address, struct fde *fde);
    /* In the segment of the running instruction. The bytes need only last until the next call. */
    struct nearby_code (*code_near)(void *context, struct code_address address);
    /* Whether a stack begins here, though no table says so. */
    bool (*is_root)(void *context, struct code_address address, bool is_synthetic);

    /* These three are NULL without inference. The first returns WALK_ONWARD, WALK_ROOT or
     * WALK_NO_RULE. The second may complete or replace the row that a table has given. The third
     * holds a table's root against the code, and may give a row or WALK_BAD_RULE instead. */
    enum walk_end (*infer)(void *context, uint64_t link_address, struct row *row);
    void (*amend)(void *context, const struct fde *fde, uint64_t link_address,
                  struct row_answer *answer);
    enum walk_end (*judge_root)(void *context, uint64_t link_address, struct row *row);
};

/* Fills in the whole answer. The verdict is WALK_NO_RULE if nothing tells: no frame pointer is
 * assumed. */
void row_policy_answer(const struct row_evidence *evidence, struct code_address address,
                       struct row_answer *answer);
