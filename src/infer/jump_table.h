/* Finds where an indirect jump can go. Nothing proves how long a table is, so its cases are
 * guesses that the flow may withdraw. */
#pragma once

#include "infer/graph.h"
#include "infer/state.h"

enum jump_kind {
    JUMP_UNKNOWN,
    JUMP_CONSTANT, /* to `base` */
    JUMP_VARIABLE, /* through one fixed pointer, as a call to another library is */
    JUMP_BY_TABLE, /* to base + scale * an entry of the table */
};

struct jump {
    uint64_t base, table;
    uint32_t length; /* of a table of bytes or halfwords, if a comparison suggests it; or 0 */
    uint8_t kind;    /* enum jump_kind */
    uint8_t index;   /* the register that chooses the entry */
    int8_t scale;
    uint8_t entry_size;
    bool is_signed;
};

/* Explains the jump at node `last`, given the state at the node `first` that leads straight to it.
 * `source` is a node that leads to `first`, or NONE. */
struct jump jump_explain(const struct graph *graph, uint32_t source, uint32_t first,
                         const struct state *state, uint32_t last);

/* Whether two jumps by table surely read the same cases. */
bool jump_has_same_cases(const struct jump *a, const struct jump *b);

/* The data that a graph's instructions refer to: one table ends where the next thing starts.
 * Zeroed, it is empty. */
struct data_marks {
    struct map addresses;
    size_t nodes_seen;
    struct pages pages;
};

struct jump_cases {
    const struct graph *graph;
    const struct data_marks *marks;
    struct jump jump;
    struct cursor entries;
    uint64_t address; /* of the next entry */
    unsigned strays;
};

/* Brings the marks up to date, and starts reading a JUMP_BY_TABLE. */
struct jump_cases jump_cases_start(const struct graph *graph, struct data_marks *marks,
                                   const struct jump *jump);

/* The node of the next case, or NONE after the last. */
uint32_t jump_cases_next(struct jump_cases *cases);
