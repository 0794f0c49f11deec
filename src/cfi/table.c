#include "cfi/table.h"

#include <dwarf.h>
#include <stdlib.h>

#include "base/macros.h"
#include "cfi/program.h"

enum { PAIR_ENCODING = DW_EH_PE_datarel | DW_EH_PE_sdata4, PAIR_SIZE = 8 };

struct cfi_index_entry {
    uint64_t start;
    size_t offset;
};

enum cfi_status cfi_read_header(const struct cfi_section *section, struct cfi_header *header)
{
    struct cfi_section based = *section;
    based.data_base = section->link_address;
    struct cursor cursor = cfi_cursor(&based, 0);
    if (cursor_u8(&cursor) != 1)
        return CFI_BAD_VERSION;
    uint8_t address_encoding = cursor_u8(&cursor);
    uint8_t count_encoding = cursor_u8(&cursor);
    uint8_t pair_encoding = cursor_u8(&cursor);
    *header = (struct cfi_header){.link_address = section->link_address};
    header->eh_frame_address = cfi_read_pointer(&based, &cursor, address_encoding, 0);
    uint64_t count = cfi_read_pointer(&based, &cursor, count_encoding, 0);
    if (pair_encoding == PAIR_ENCODING && count && count <= cursor_left(&cursor) / PAIR_SIZE) {
        header->pairs = cursor.at;
        header->pair_count = count;
    }
    return cursor.failed ? CFI_TRUNCATED : CFI_OK;
}

static int compare_entries(const void *left, const void *right)
{
    const struct cfi_index_entry *a = left, *b = right;
    return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->offset, b->offset);
}

/* An index while it grows. */
struct draft {
    struct cfi_index_entry *entries;
    size_t count, capacity;
};

/* Frees the entries if it fails. */
static bool draft_add(struct draft *draft, uint64_t start, size_t offset)
{
    if (draft->count == draft->capacity) {
        draft->capacity = draft->capacity * 2 + 256;
        void *grown = reallocarray(draft->entries, draft->capacity, sizeof *draft->entries);
        if (!grown) {
            free(draft->entries);
            return false;
        }
        draft->entries = grown;
    }
    draft->entries[draft->count++] = (struct cfi_index_entry){start, offset};
    return true;
}

static void adopt_index(struct cfi_table *table, const struct draft *draft)
{
    free(table->index);
    table->index = draft->entries;
    table->count = draft->count;
    if (table->count)
        qsort(table->index, table->count, sizeof *table->index, compare_entries);
}

static enum cfi_status build_index(struct cfi_table *table)
{
    struct draft draft = {0};
    size_t offset = 0;
    struct fde fde;
    for (enum cfi_status status;
         (status = cfi_next_fde(&table->section, &offset, &fde)) != CFI_NONE;) {
        table->corrupt_count += status != CFI_OK;
        if (status == CFI_OK && fde.start != fde.end && !draft_add(&draft, fde.start, fde.offset))
            return CFI_NO_MEMORY;
    }
    adopt_index(table, &draft);
    return CFI_OK;
}

enum cfi_status cfi_table_init(struct cfi_table *table, const struct cfi_section *section,
                               const struct cfi_header *header)
{
    *table = (struct cfi_table){.section = *section};
    if (header && header->pairs) {
        table->header = *header;
        table->count = header->pair_count;
        return CFI_OK;
    }
    enum cfi_status status = build_index(table);
    if (status != CFI_OK)
        cfi_table_deinit(table);
    return status;
}

void cfi_table_deinit(struct cfi_table *table)
{
    free(table->index);
    *table = (struct cfi_table){0};
}

/* Half 0 of a pair is the address of some code, and half 1 that of its FDE. */
static uint64_t pair_half(const struct cfi_table *table, size_t position, size_t half)
{
    const uint8_t *at = table->header.pairs + position * PAIR_SIZE + half * sizeof(int32_t);
    struct cursor cursor = cursor_over(at, sizeof(int32_t), table->section.arch->big_endian);
    return table->header.link_address + cursor_signed(&cursor, sizeof(int32_t));
}

uint64_t cfi_table_start(const struct cfi_table *table, size_t position)
{
    return table->index ? table->index[position].start : pair_half(table, position, 0);
}

enum cfi_status cfi_table_fde(const struct cfi_table *table, size_t position, struct fde *fde)
{
    size_t offset = table->index ? table->index[position].offset
                                 : pair_half(table, position, 1) - table->section.link_address;
    enum cfi_status status = cfi_read_fde(&table->section, &offset, fde);
    return status == CFI_NONE ? CFI_NO_FDE : status;
}

enum cfi_status cfi_table_drop_void_fdes(struct cfi_table *table)
{
    struct draft draft = {0};
    for (size_t position = 0; position < table->count; position++) {
        struct fde fde;
        if (cfi_table_fde(table, position, &fde) == CFI_OK && fde_is_void(&fde))
            continue;
        if (!draft_add(&draft, cfi_table_start(table, position), fde.offset))
            return CFI_NO_MEMORY;
    }
    adopt_index(table, &draft);
    return CFI_OK;
}

size_t cfi_table_after(const struct cfi_table *table, uint64_t link_address)
{
    size_t low = 0, high = table->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (cfi_table_start(table, middle) <= link_address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

enum cfi_status cfi_table_find_fde(const struct cfi_table *table, uint64_t link_address,
                                   struct fde *fde)
{
    /* A linker's index lists empty FDEs too, and one may hide the FDE that matters. */
    for (size_t position = cfi_table_after(table, link_address); position--;) {
        enum cfi_status status = cfi_table_fde(table, position, fde);
        if (status != CFI_OK)
            return status;
        if (fde->start != fde->end)
            return fde->start <= link_address && link_address < fde->end ? CFI_OK : CFI_NONE;
    }
    return CFI_NONE;
}

enum cfi_status cfi_table_find_row(const struct cfi_table *table, uint64_t link_address,
                                   struct row *row)
{
    struct fde fde;
    enum cfi_status status = cfi_table_find_fde(table, link_address, &fde);
    return status == CFI_OK ? cfi_fde_row(&fde, link_address, row) : status;
}
