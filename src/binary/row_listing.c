#include "binary/row_listing.h"

#include <inttypes.h>

#include "cfi/program.h"
#include "infer/census.h"

/* One table's FDEs, from `position` up to `end`. */
struct table_reader {
    const struct cfi_table *table;
    size_t position, end;
};

struct listing {
    const uint64_t *link_address;
    const struct row_visitor *visitor;
    size_t row_count, corrupt_count;
    enum cfi_status first_fault;
    size_t first_fault_offset;
};

static void offer(struct listing *listing, const struct row *row)
{
    const uint64_t *address = listing->link_address;
    if (address && (*address < row->start || *address >= row->end))
        return;
    listing->row_count++;
    listing->visitor->visit(listing->visitor->context, row);
}

/* Leaves out an FDE that the preferred table, which may be NULL, has its own for. */
static void list_fde(struct listing *listing, struct table_reader *reader,
                     const struct cfi_table *preferred)
{
    struct fde fde, other;
    struct cfi_program program;
    enum cfi_status status = cfi_table_fde(reader->table, reader->position++, &fde);
    if (status == CFI_OK && preferred && cfi_table_find_fde(preferred, fde.start, &other) == CFI_OK)
        return;
    if (status == CFI_OK)
        cfi_program_init(&program, &fde);
    while (status == CFI_OK && (status = cfi_program_next(&program)) == CFI_OK)
        offer(listing, &program.row);
    if (status != CFI_NONE && !listing->corrupt_count++) {
        listing->first_fault = status;
        listing->first_fault_offset = fde.offset;
    }
}

static struct table_reader reader_of(const struct cfi_table *table, const uint64_t *link_address)
{
    enum { EMPTY_FDES_TO_LOOK_PAST = 4 };
    if (!link_address)
        return (struct table_reader){table, 0, table->count};
    size_t end = cfi_table_after(table, *link_address);
    return (struct table_reader){table, end - MIN(end, EMPTY_FDES_TO_LOOK_PAST), end};
}

static uint64_t next_start(const struct table_reader *reader)
{
    return reader->position < reader->end ? cfi_table_start(reader->table, reader->position)
                                          : UINT64_MAX;
}

static struct error *list_tables(const struct cfi_table *first, const struct cfi_table *second,
                                 const char *name, struct listing listing)
{
    struct table_reader a = reader_of(first, listing.link_address);
    struct table_reader b = reader_of(second, listing.link_address);
    while (a.position < a.end || b.position < b.end) {
        if (a.position < a.end && next_start(&a) <= next_start(&b))
            list_fde(&listing, &a, NULL);
        else
            list_fde(&listing, &b, first);
    }
    size_t left_out = first->corrupt_count + second->corrupt_count;
    if (listing.corrupt_count)
        return error_new("%s is corrupt: the entry at offset 0x%zx %s (%zu bad in all)", name,
                         listing.first_fault_offset, cfi_status_text(listing.first_fault),
                         listing.corrupt_count + left_out);
    if (left_out)
        return error_new("%s is corrupt: entries are unreadable (%zu in all)", name, left_out);
    if (!listing.row_count && listing.link_address)
        return error_new("%s has no row for 0x%" PRIx64, name, *listing.link_address);
    return listing.row_count ? NULL : error_new("%s is missing or empty", name);
}

static const struct cfi_table no_table;

static struct error *list_own(struct row_sources *sources, const uint64_t *link_address,
                              const struct row_visitor *visitor)
{
    return list_tables(row_sources_eh_frame(sources), row_sources_debug_frame(sources),
                       "the unwind information", (struct listing){link_address, visitor});
}

static struct error *list_eh_frame(struct row_sources *sources, const uint64_t *link_address,
                                   const struct row_visitor *visitor)
{
    return list_tables(row_sources_eh_frame(sources), &no_table, ".eh_frame",
                       (struct listing){link_address, visitor});
}

static struct error *list_debug_frame(struct row_sources *sources, const uint64_t *link_address,
                                      const struct row_visitor *visitor)
{
    return list_tables(row_sources_debug_frame(sources), &no_table, ".debug_frame",
                       (struct listing){link_address, visitor});
}

static void list_function(void *context, struct function *function, double progress)
{
    (void)progress;
    struct row row;
    for (size_t i = 0; i < function->rows.count; i++) {
        function_row(function, i, &row);
        offer(context, &row);
    }
}

static struct error *list_inferred(struct row_sources *sources, const uint64_t *link_address,
                                   const struct row_visitor *visitor)
{
    const struct code *code = row_sources_code(sources);
    if (!code)
        return error_new("its code cannot be read");
    struct listing listing = {link_address, visitor};
    AUTO(function_deinit) struct function function = {.undecided = UNDECIDED_NO_CODE};
    struct census *census = census_new(code, 0);
    if (!link_address)
        census_run(census, list_function, &listing);
    else if (census_function_at(census, *link_address, &function))
        list_function(&listing, &function, 1);
    census_free(census);
    if (!listing.row_count && link_address)
        return error_new("0x%" PRIx64 " is undecided: %s", *link_address,
                         undecided_text(function.undecided));
    return listing.row_count ? NULL : error_new("no row could be inferred");
}

const struct row_listing row_listings[] = {
    {"tables", list_own},
    {"eh_frame", list_eh_frame},
    {"debug_frame", list_debug_frame},
    {"inferred", list_inferred},
    {NULL},
};
