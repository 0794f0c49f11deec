/* Holds a file's own rows against the states. Rows are compared by what they yield, since many
 * different rules are right. */
#pragma once

#include "cfi/program.h"
#include "infer/function.h"
#include "infer/state.h"

/* How far the state at an instruction can be trusted. */
enum proof {
    PROOF_NONE,     /* it rests on a guess */
    PROOF_ENTERED,  /* it follows from the function's entry, if that is one */
    PROOF_RETURNED, /* and a path from here returns to the caller as it should */
};

struct comparison {
    bool is_entered; /* set by the caller: a return or an owner shows how the function is entered */
    uint64_t unclaimed; /* set by the caller: registers that need no rule */
    const struct convention *convention;
    struct function *function;
    struct fde fde;
    bool entry_agrees; /* the FDE, too, takes the function's start for an entry */
    struct cfi_program program;
    enum { ROW_RIGHT, ROW_UNPROVEN, ROW_WRONG } judgement; /* of the latest instruction */
    enum proof proof;
    struct rule cfa; /* the latest rule for the CFA that was judged */
    enum { CFA_RIGHT, CFA_UNTRACKED, CFA_OTHER } cfa_yield;
};

/* Whether a table is of the kind that describes only the CFA and the return address: it has
 * hundreds of FDEs, and none of the first has a rule for a preserved register. */
bool comparison_omits_registers(const struct cfi_table *table);

/* Whether an FDE covers the address, and starts with another CFA than a function does. */
bool comparison_denies_entry(const struct code *code, uint64_t start);

/* `function` gets the findings. `known` is its FDE, unless the section is NULL. False if no FDE
 * covers it. */
bool comparison_init(struct comparison *comparison, const struct code *code,
                     const struct convention *convention, struct function *function,
                     const struct fde *known);

/* Takes instructions in the order of their addresses. The state must give a row; `is_new` says that
 * it may not give that of the call before. */
void comparison_add(struct comparison *comparison, struct range instruction,
                    const struct state *state, bool is_new, enum proof proof);

/* Whether comparison_add has nothing to do for an instruction whose state is not new. */
static inline bool comparison_stands(const struct comparison *comparison, uint64_t address,
                                     enum proof proof)
{
    return address < comparison->program.row.end && comparison->program.status == CFI_OK &&
           proof == comparison->proof && comparison->judgement != ROW_WRONG;
}

/* The row of a call also serves while the callee runs. After comparison_add for a call, this holds
 * the row against the state in which the link register is overwritten. */
void comparison_add_callee(struct comparison *comparison, struct range call,
                           const struct state *during);
