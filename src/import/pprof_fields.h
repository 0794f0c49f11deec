/* The fields of a pprof profile, one by one. Unpacking all at once would take a hundred times the
 * size of a file that has many empty ones. */
#pragma once

#include "base/cursor.h"

/* As in profile/pprof.proto. */
enum pprof_field_number {
    PPROF_SAMPLE_TYPE = 1,
    PPROF_SAMPLE = 2,
    PPROF_STRING = 6,
    PPROF_LAST_FIELD = 15,
};

struct pprof_field {
    uint64_t number;
    bool is_scalar;
    struct cursor whole; /* which is a profile by itself */
    struct cursor body;  /* unless it is a scalar */
};

/* False if it is of a kind that pprof does not have. The cursor fails if the field is cut short. */
static inline bool pprof_field_read(struct cursor *file, struct pprof_field *field)
{
    enum { VARINT = 0, LENGTH_DELIMITED = 2, KIND_BITS = 3 };
    const uint8_t *start = file->at;
    uint64_t tag = cursor_uleb(file), value = cursor_uleb(file), kind = tag % (1 << KIND_BITS);
    *field = (struct pprof_field){tag >> KIND_BITS, kind == VARINT};
    field->body = cursor_split(file, kind == LENGTH_DELIMITED ? value : 0);
    field->whole = cursor_over(start, file->at - start, false);
    return field->number && (kind == VARINT || kind == LENGTH_DELIMITED);
}
