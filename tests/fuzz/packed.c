/* The input is a packed table. It is also tried with the size and the checksum that its header
 * calls for, and what that yields must survive being packed again. */
#include "cfi/effort.h"
#include "fuzz/rows.h"

enum { MOST_SPANS = 100, LARGEST_TABLE = 16384 };

/* Of all but the checksum, as the format's description gives it. */
static uint64_t declared_size(const uint8_t *bytes, size_t size)
{
    enum { FIXED_HEADER_SIZE = 9 };
    struct cursor header = cursor_over(bytes, size, false);
    cursor_take(&header, FIXED_HEADER_SIZE);
    cursor_uleb(&header);
    cursor_uleb(&header);
    uint64_t arrays_size = 0;
    for (unsigned name = 0; name < PACKED_ARRAY_COUNT; name++) {
        uint64_t count = (uint32_t)cursor_uleb(&header), bits = 0;
        for (unsigned i = 0; i < packed_field_count(name); i++)
            bits += cursor_u8(&header);
        arrays_size += howmany(count * bits, 8);
    }
    return header.at - bytes + arrays_size;
}

static void probe(const struct packed_table *table, uint64_t link_address)
{
    struct row row;
    packed_table_function_start(table, link_address, &(uint64_t){0});
    if (!packed_table_find(table, link_address, &row, &(enum row_origin){0}))
        return;
    require_sound_row(&row);
    REQUIRE(row.start <= link_address && link_address < row.end);
    REQUIRE(have_same_effect(table->arch, &row, &row));
    row_print(nowhere(), table->arch, &row, ROW_FROM_TABLE);
}

static void repack(const struct packed_table *table)
{
    static struct row rows[MOST_SPANS];
    size_t count = 0;
    uint64_t at = table->start;
    struct packed_span span;
    for (unsigned i = 0; i < MOST_SPANS && packed_table_span(table, at, &span); i++) {
        REQUIRE(span.start <= at && at < span.end);
        span.start = at;
        count += packed_table_row(table, &span, &rows[count], &(enum row_origin){0});
        at = span.end;
    }
    if (count < MOST_SPANS / 4)
        effort_suits_packed(table);
    require_packs(table->arch, rows, count);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct packed_table table;
    packed_table_open(&table, bytes, size);
    uint64_t summed_size = declared_size(bytes, size);
    if (summed_size > LARGEST_TABLE)
        return 0;
    AUTO_FREE uint8_t *mended = xcalloc(summed_size + PACKED_CHECKSUM_SIZE, 1);
    memcpy(mended, bytes, MIN(size, summed_size));
    uint64_t checksum = htole64(packed_checksum(mended, summed_size));
    memcpy(mended + summed_size, &checksum, sizeof checksum);
    if (packed_table_open(&table, mended, summed_size + sizeof checksum) != PACKED_OK)
        return 0;
    for (uint64_t i = 0; i <= 8; i++)
        probe(&table, table.start + (table.end - table.start) / 8 * i);
    repack(&table);
    return 0;
}
