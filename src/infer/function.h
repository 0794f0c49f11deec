/* What inference says of one function: its rows, and how the file's own CFI compares with them.
 *
 * A function is one run of addresses: that of an FDE, else of a symbol, else one that a sweep
 * found. Functions never overlap. A part that the compiler split off is a function of its own,
 * with the rows that it has when its owner jumps there. */
#pragma once

#include "infer/code.h"

/* Why an address has no row. */
enum undecided {
    DECIDED,
    UNDECIDED_NO_CODE,
    UNDECIDED_UNDECODABLE,
    UNDECIDED_UNREACHED,
    UNDECIDED_NO_ENTRY,
    UNDECIDED_NO_CALLER,
    UNDECIDED_UNBALANCED,
    UNDECIDED_TWO_DEPTHS,
    UNDECIDED_SHARED,
    UNDECIDED_FRAME_LOST,
    UNDECIDED_UNPROVEN,
    UNDECIDED_TOO_LARGE,
    UNDECIDED_TOO_TANGLED,
};

/* The reason, as a clause in lower case. */
const char *undecided_text(enum undecided reason);

enum verdict { VERDICT_VERIFIED, VERDICT_UNDECIDED, VERDICT_FAULTY };

enum finding_kind {
    FINDING_MISSING,
    FINDING_WRONG_CFA,
    FINDING_WRONG_RETURN_ADDRESS,
    FINDING_WRONG_REGISTER,
};

/* A proven fault. A function has at most one of each kind for each register: the first. */
struct finding {
    enum finding_kind kind;
    uint64_t address; /* the first instruction with a wrong row, or without one */
    uint8_t column;   /* the register, for FINDING_WRONG_REGISTER and _RETURN_ADDRESS */
    enum { SIGNING_RIGHT, SIGNING_OMITTED, SIGNING_INVENTED } signing; /* else it has no rules */
    struct rule said;  /* by the CFI, whose bytes hold any expression; unset for FINDING_MISSING */
    struct rule truth; /* the CFA's, for FINDING_MISSING */
};

/* A row without its unused rules. */
struct function_row {
    uint64_t start, end;
    uint32_t first_rule; /* in the function's `rules`; that one is the CFA's */
    uint16_t rule_count;
    bool is_return_signed;
};

/* How far the CFA is above the stack pointer, where the row goes by another register. */
struct function_depth {
    struct range range;
    int32_t depth;
};

struct function {
    uint64_t start, end;
    uint64_t entry;    /* where its frame begins: `start`, or that of the owner of a part */
    bool is_toolchain; /* linker stubs or start files, which the file's author cannot mend */

    /* By address, disjoint, and only of RULE_SUM, RULE_LOAD and RULE_UNDEFINED. Padding between
     * instructions has the row before it; undecided instructions have none. */
    VECTOR(struct function_row) rows;
    VECTOR(struct rule) rules;
    uint8_t return_column;
    VECTOR(struct function_depth) depths; /* in no order */
    bool has_b_key;                       /* it signs its return address with the second key */

    enum undecided undecided;   /* DECIDED if every instruction has a row, and the verdict stands */
    uint64_t undecided_address; /* the first that it applies to */

    enum verdict verdict;
    VECTOR(struct finding) findings; /* by address; only with VERDICT_FAULTY */
    VECTOR(struct range) disproved;  /* all the addresses whose row in the CFI is proven wrong */
};

/* Expands the row at an index below `rows.count`. */
void function_row(const struct function *function, size_t index, struct row *row);

/* The row that covers an address, if there is one. */
bool function_find_row(const struct function *function, uint64_t link_address, struct row *row);

/* Whether every instruction has a row. It may, although the verdict on its CFI is undecided. */
bool function_is_covered(const struct function *function);

bool function_find_depth(const struct function *function, uint64_t link_address, int32_t *depth);

/* These four build a function. Rows and findings may come in any order. */
void function_add_row(struct function *function, const struct row *row);
void function_add_depth(struct function *function, struct range range, int32_t depth);
void function_add_finding(struct function *function, const struct finding *finding);
void function_leave_undecided(struct function *function, enum undecided reason, uint64_t address);

void function_deinit(struct function *function);
