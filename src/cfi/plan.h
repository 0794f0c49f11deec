/* The operations that say a run of rows. One plan serves both the bytes of an FDE and the text of
 * assembler directives. Unlike the readers in this folder, the writers allocate. */
#pragma once

#include "arch/arch.h"
#include "base/buffer.h"
#include "base/vector.h"

enum {
    CFI_DATA_ALIGNMENT = -ARCH_WORD_SIZE, /* the factor of offsets, as assemblers choose it */
    CFI_PLAN_HISTORY = 16,                /* how many rows an epilogue may have */
};

struct cfi_change {
    uint64_t link_address; /* from which it holds */
    uint8_t operation;     /* DW_CFA_*, in its plainest form: the encoder picks the variant */
    struct rule rule;      /* what the CFA, or the rule's column, becomes */
};

struct cfi_plan {
    /* For the caller to set. */
    bool has_b_key;       /* return addresses are signed with the second key */
    bool is_signal_frame; /* a replaced FDE keeps its own */

    VECTOR(struct cfi_change) changes; /* by address */

    const struct row *initial;
    uint64_t args_size;
    size_t row_count, first_restorable;
    struct cfi_planned_row {
        struct row row;
        size_t next_change; /* the first that belongs to a later row */
    } history[CFI_PLAN_HISTORY];
};

/* `initial` has the rules of the CIE. It and all rows' expressions must outlive the plan. */
void cfi_plan_init(struct cfi_plan *plan, const struct row *initial);
void cfi_plan_deinit(struct cfi_plan *plan);

/* The row holds from its start until that of the next one. */
void cfi_plan_add(struct cfi_plan *plan, const struct row *row);

/* From the address on, a landing pad must drop this many bytes of arguments. */
void cfi_plan_set_args_size(struct cfi_plan *plan, uint64_t link_address, uint64_t size);

/* Appends the bytes of the operation, without any advance to its address. */
void cfi_change_encode(const struct cfi_change *change, struct buffer *out);
