/* Runs the instructions of an FDE, which yields its rows in order. Nothing here allocates. */
#pragma once

#include "cfi/entry.h"

enum {
    CFI_MAX_REMEMBERED_STATES = 32,
    CFI_MAX_REMEMBERED_RULES = 256, /* in all those states together */
};

struct cfi_program {
    struct row row;        /* the current one; its expressions point into the section */
    uint64_t args_size;    /* bytes of pushed arguments, which a landing pad must drop */
    bool has_set_location; /* an operation so far holds an address, and so cannot be moved */
    bool has_rare_signing; /* one has said more about signing than a row keeps */

    const struct fde *fde;
    struct cursor instructions;
    enum cfi_status status;
    struct row initial;
    /* The last register and offset given for the CFA, which outlive an expression for it. */
    struct rule cfa_sum;
    unsigned state_count, remembered_count;
    struct cfi_state {
        struct rule cfa, cfa_sum;
        uint8_t rule_count;
        bool is_return_signed;
    } states[CFI_MAX_REMEMBERED_STATES];
    struct rule remembered[CFI_MAX_REMEMBERED_RULES];
};

/* The FDE must outlive the program. */
void cfi_program_init(struct cfi_program *program, const struct fde *fde);

/* Moves to the next row, which is never empty; CFI_NONE after the last. */
enum cfi_status cfi_program_next(struct cfi_program *program);

/* Starts the program, and runs it until its row is that of the address. */
enum cfi_status cfi_program_find(struct cfi_program *program, const struct fde *fde,
                                 uint64_t link_address);

/* The FDE's row for an address. */
enum cfi_status cfi_fde_row(const struct fde *fde, uint64_t link_address, struct row *row);
