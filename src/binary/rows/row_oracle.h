/* Answers a walk's questions about one file from the best of its sources: its own tables; inference
 * where those are silent or proven wrong; and last the frame pointer, which is only an assumption.
 * A return address must follow a call, unless it is a signal's or a root. */
#pragma once

#include "base/map.h"
#include "binary/rows/roots.h"
#include "unwind/row_source.h"

struct row_oracle {
    struct row_sources *sources;
    struct roots roots;
    bool is_started;       /* the function at the file's entry is a root */
    struct map audited;    /* a set of addresses */
    struct map distrusted; /* a set of the starts of FDEs that have a wrong row */
};

void row_oracle_init(struct row_oracle *oracle, struct row_sources *sources);
void row_oracle_deinit(struct row_oracle *oracle);

/* These are binary_find_row and binary_audit. */
void row_oracle_answer(struct row_oracle *oracle, struct code_address address,
                       struct row_answer *answer);
bool row_oracle_audit(struct row_oracle *oracle, uint64_t link_address);
