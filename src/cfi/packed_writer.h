/* Packs rows into a table that cfi/packed.h reads. */
#pragma once

#include "base/error.h"
#include "cfi/overlay.h"
#include "cfi/packed.h"
#include "cfi/packed_arrays.h"

/* Set `arch` and zero the rest. */
struct packed_writer {
    const struct arch *arch;
    struct packed_draft drafts[PACKED_ARRAY_COUNT];
    struct overlay lengths, steps; /* of the runs */
    VECTOR(struct packed_span) spans;
    bool is_out_of_order;
};

/* Rows come in the order of their addresses, are not empty and do not overlap. */
void packed_writer_add(struct packed_writer *writer, const struct row *row, struct row_marks marks);

/* Fills an empty buffer with the table. Call it once. */
MUST_CHECK struct error *packed_writer_finish(struct packed_writer *writer, struct buffer *out);

void packed_writer_deinit(struct packed_writer *writer);
