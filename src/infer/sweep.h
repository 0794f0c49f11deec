/* Guesses where the functions are in code that has neither symbols nor FDEs. A wrong guess costs
 * a name or leaves code undecided; it makes no wrong row, because each start must prove itself. */
#pragma once

#include "infer/dead_ends.h"

struct piece {
    uint64_t start, end; /* without the padding that follows */
    bool is_called;      /* from within the gap */
    bool dispatches;     /* it jumps indirectly */
    bool is_data;
    bool is_near_data; /* no padding lies between it and some data */
};

struct pieces {
    VECTOR(struct piece) list; /* by address */
    struct map dead_ends;
};

/* Appends the pieces of a gap, which lies within one part of the text. */
void sweep_gap(const struct code *code, struct range gap, struct pieces *pieces);
