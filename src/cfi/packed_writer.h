/* Packs rows into a table that cfi/packed.h reads. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/map.h"
#include "base/vector.h"
#include "cfi/overlay.h"
#include "cfi/packed.h"
#include "cfi/packed_format.h"

/* The arrays of a packed table while it is being written. Zeroed arrays are empty. */
struct packed_record {
    uint32_t fields[PACKED_MAX_FIELDS];
};

struct packed_draft {
    VECTOR(struct packed_record) records;
    struct map positions; /* of sequences of records, by hash */
};

/* The position of a sequence of records, which is appended unless it is there already. */
uint32_t packed_draft_share(struct packed_draft *draft, const struct packed_record *records,
                            size_t count);

static inline uint32_t packed_draft_intern(struct packed_draft *draft, struct packed_record record)
{
    return packed_draft_share(draft, &record, 1);
}

void packed_draft_deinit(struct packed_draft *draft);

/* Appends the shapes of all the arrays, and then their records. False if one is too wide. */
bool packed_drafts_encode(const struct packed_draft *drafts, struct buffer *out);

/* How many bits a number needs. */
static inline unsigned packed_width(uint64_t number)
{
    return number ? 64 - __builtin_clzll(number) : 0;
}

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
