#include "cfi/packed_arrays.h"

#include "base/hash.h"

static uint64_t hash_records(const struct packed_record *records, size_t count)
{
    uint64_t hash = count;
    for (const struct packed_record *record = records; record < records + count; record++)
        for (unsigned i = 0; i < PACKED_MAX_FIELDS; i += 2)
            hash =
                hash_number(hash ^ hash >> 29) + map_pair(record->fields[i], record->fields[i + 1]);
    return hash;
}

uint32_t packed_draft_share(struct packed_draft *draft, const struct packed_record *records,
                            size_t count)
{
    /* Two sequences with one hash only cost some sharing. */
    uint32_t position = map_get(&draft->positions, hash_records(records, count));
    if (position != MAP_ABSENT && count <= draft->records.count - position &&
        memcmp(draft->records.items + position, records, count * sizeof *records) == 0)
        return position;
    position = draft->records.count;
    for (size_t i = 0; i < count; i++)
        vector_push(&draft->records, records[i]);
    map_intern(&draft->positions, hash_records(records, count), position);
    return position;
}

void packed_draft_deinit(struct packed_draft *draft)
{
    vector_deinit(&draft->records);
    map_deinit(&draft->positions);
}

static struct packed_record measure(const struct packed_draft *draft, enum packed_array_name name)
{
    /* Pages and entries take at least a bit, so that the size of a table bounds their number. */
    struct packed_record widths = {{name <= PACKED_ENTRIES}};
    for (unsigned i = 0; i < PACKED_MAX_FIELDS; i++)
        widths.fields[i] = MAX(widths.fields[i], packed_fixed_width(name, i));
    VECTOR_EACH(record, &draft->records)
        for (unsigned i = 0; i < PACKED_MAX_FIELDS; i++)
            widths.fields[i] = MAX(widths.fields[i], packed_width(record->fields[i]));
    return widths;
}

static void put_records(const struct packed_draft *draft, const struct packed_record *widths,
                        struct buffer *out)
{
    uint64_t pending = 0;
    unsigned pending_bits = 0;
    VECTOR_EACH(record, &draft->records) {
        for (unsigned i = 0; i < PACKED_MAX_FIELDS; i++) {
            pending |= (uint64_t)record->fields[i] << pending_bits;
            pending_bits += widths->fields[i];
            for (; pending_bits >= 8; pending_bits -= 8, pending >>= 8)
                buffer_integer(out, pending, 1);
        }
    }
    if (pending_bits)
        buffer_integer(out, pending, 1);
}

bool packed_drafts_encode(const struct packed_draft *drafts, struct buffer *out)
{
    struct packed_record widths[PACKED_ARRAY_COUNT];
    for (unsigned name = 0; name < PACKED_ARRAY_COUNT; name++) {
        widths[name] = measure(&drafts[name], name);
        buffer_uleb(out, drafts[name].records.count);
        unsigned record_bits = 0;
        for (unsigned i = 0; i < packed_field_count(name); i++) {
            buffer_integer(out, widths[name].fields[i], 1);
            record_bits += widths[name].fields[i];
        }
        if (record_bits > PACKED_MAX_RECORD_BITS)
            return false;
    }
    for (unsigned name = 0; name < PACKED_ARRAY_COUNT; name++)
        put_records(&drafts[name], &widths[name], out);
    return true;
}
