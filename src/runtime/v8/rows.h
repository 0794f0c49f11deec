/* Unwind rows for compiled JavaScript. All of it keeps a frame pointer, which inference cannot
 * always prove: callees pop their own arguments, and Sparkplug has builtins build and leave its
 * frames. */
#pragma once

#include "runtime/v8/code.h"

struct v8_rows {
    const struct arch *arch;
    struct row under_builder;    /* for Sparkplug's code in the call that builds its frame */
    struct buffer cfa, saved_fp; /* the expressions in that row */
};

void v8_rows_init(struct v8_rows *rows, const struct arch *arch, const struct v8_layout *layout);
void v8_rows_deinit(struct v8_rows *rows);

/* The return address of the call that builds the frame of Sparkplug's code; or 0. */
uint64_t v8_frame_builder_return(const struct arch *arch, const struct v8_heap *heap,
                                 const struct v8_code *code);

/* False where the row is better inferred, as in the prologue of optimized code. */
bool v8_rows_find(const struct v8_rows *rows, const struct v8_heap *heap,
                  const struct v8_code *code, struct code_address address,
                  struct row_answer *answer);
