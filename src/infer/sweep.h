/* Function discovery by linear sweep: guesses where the functions are in code that has neither
 * symbols nor FDEs. A wrong guess costs a name or leaves code undecided; it makes no wrong row,
 * because each start must prove itself. */
#pragma once

#include "infer/noreturn.h"
#include "infer/pointers.h"

struct piece {
    uint64_t start, end; /* without the padding that follows */
    bool is_called;      /* from within the chunk */
    bool dispatches;     /* it jumps indirectly */
    bool is_data;
    bool is_near_data;  /* no padding lies between it and some data */
    bool is_pointed_to; /* from elsewhere; only asked if it would otherwise join the one before */
};

struct pieces {
    VECTOR(struct piece) list; /* by address */
    struct map noreturn_calls;
    bool is_compact; /* functions are not aligned, as in code that is built for size */
};

/* A gap between FDEs and symbols, or some of one. It lies within one part of the text. */
struct chunk {
    struct range range;
    bool is_called; /* at its start, as far as is known before the sweep */
};

/* Fills in the empty pieces. `of_file` is used if the file is small, and else the chunk's own
 * pointers are. */
void sweep_chunk(struct pointers *of_file, struct chunk chunk, struct pieces *pieces);

/* Whether code starts as most functions do: it first makes room on the stack, and is aligned
 * unless its surroundings are compact. */
bool sweep_opens_frame(const struct code *code, struct range range, bool is_compact);

/* Whether an instruction makes room on the stack. */
bool sweep_lowers_sp(const struct code *code, const struct instruction *instruction,
                     const struct effect *effects);

/* Whether a call may not return, by the padding that follows it in a gap. */
bool sweep_may_end_function(const struct code *code, struct range gap, uint64_t after_call);

void pieces_deinit(struct pieces *pieces);
