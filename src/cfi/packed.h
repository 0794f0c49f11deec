/* Reads a packed table in place, at any alignment and on a host of either byte order. Nothing here
 * allocates, locks or needs more than a few hundred bytes of stack: it is safe in a signal handler.
 * No bytes, however corrupt, make it read outside the table.
 *
 * A loaded object's embedded table is the p_memsz bytes at the load bias plus the p_vaddr of its
 * program header of type PT_BACKSTAY_TABLE. */
#pragma once

#include "cfi/packed_format.h"
#include "unwind/row_source.h"

enum packed_status {
    PACKED_OK,
    PACKED_NO_TABLE, /* the magic number is missing */
    PACKED_NEWER,
    PACKED_TRUNCATED,
    PACKED_BAD_CHECKSUM,
    PACKED_BAD_HEADER,
    PACKED_UNKNOWN_MACHINE,
};

/* Completes "the packed table ...". */
const char *packed_status_text(enum packed_status status);

struct packed_array {
    const uint8_t *bytes;
    uint32_t count;
    uint8_t record_bits;
    uint8_t shifts[PACKED_MAX_FIELDS];
    uint32_t masks[PACKED_MAX_FIELDS];
};

/* What a table keeps of a row besides its rules. */
struct row_marks {
    enum row_origin origin; /* never ROW_FROM_FRAME_POINTER */
    bool starts_function;
};

/* May be copied. A zeroed table is empty. */
struct packed_table {
    const struct arch *arch;
    uint64_t start, end; /* link-time addresses, around all the rows */
    size_t size;         /* in bytes */
    uint8_t unit_bits, page_bits;
    struct packed_array arrays[PACKED_ARRAY_COUNT];
};

/* The bytes must outlive the table. Reads them all once, for the checksum. A failure leaves the
 * table empty. A table for another architecture has a bad header. */
enum packed_status packed_table_open_for(struct packed_table *table, const struct arch *arch,
                                         const void *bytes, size_t size);

/* The ELF machine that the bytes name, if they are a table. */
uint16_t packed_table_machine(const void *bytes, size_t size);

/* For a table of any architecture. This links them all in. */
static inline enum packed_status packed_table_open(struct packed_table *table, const void *bytes,
                                                   size_t size)
{
    return packed_table_open_for(table, arch_for_machine(packed_table_machine(bytes, size)), bytes,
                                 size);
}

/* The row that covers a link-time address, and where the packer got it. Its expressions point into
 * the table. */
bool packed_table_find(const struct packed_table *table, uint64_t link_address, struct row *row,
                       enum row_origin *origin);

/* The start of the function, or the part of one, whose row covers the address. */
bool packed_table_function_start(const struct packed_table *table, uint64_t link_address,
                                 uint64_t *start);

/* A row or a gap. Together they tile the table from its start to its end. */
struct packed_span {
    uint64_t start, end;
    uint32_t state; /* 0 for a gap */
    bool starts_function;
};

/* The two halves of packed_table_find, for listing. Both fail if the table is corrupt, the first
 * also outside the table and the second for a gap. */
bool packed_table_span(const struct packed_table *table, uint64_t link_address,
                       struct packed_span *span);
bool packed_table_row(const struct packed_table *table, const struct packed_span *span,
                      struct row *row, enum row_origin *origin);
