#include "binary/rows/row_listing.h"

#include <inttypes.h>

#include "binary/elf/frame_tables.h"
#include "cfi/effort.h"
#include "cfi/program.h"
#include "infer/function_list.h"

struct listing {
    const uint64_t *link_address;
    const struct row_visitor *visitor;
    size_t row_count, corrupt_count;
    enum cfi_status first_fault;
    size_t first_fault_offset;
};

static void offer(struct listing *listing, const struct row *row, struct row_marks marks)
{
    const uint64_t *address = listing->link_address;
    if (address && (*address < row->start || *address >= row->end))
        return;
    listing->row_count++;
    listing->visitor->visit(listing->visitor->context, row, marks);
}

static void note_fault(struct listing *listing, const struct fde *fde, enum cfi_status status)
{
    if (!listing->corrupt_count++) {
        listing->first_fault = status;
        listing->first_fault_offset = fde->offset;
    }
}

static void list_fde(struct listing *listing, const struct fde *fde, struct range range)
{
    struct cfi_program program;
    struct row row;
    cfi_program_init(&program, fde);
    while (cfi_program_next(&program) == CFI_OK && program.row.start < range.end) {
        row_copy(&row, &program.row);
        row.start = MAX(row.start, range.start);
        row.end = MIN(row.end, range.end);
        if (row.start < row.end)
            offer(listing, &row, (struct row_marks){.starts_function = row.start == range.start});
    }
    if (program.status != CFI_OK && program.status != CFI_NONE)
        note_fault(listing, fde, program.status);
}

static bool is_empty(const struct cfi_table *table, size_t position)
{
    struct fde fde;
    return cfi_table_fde(table, position, &fde) == CFI_OK && fde.start == fde.end;
}

/* As in a lookup, an FDE that is not empty cuts short the one before it. */
static size_t skip_empty(const struct cfi_table *table, size_t position)
{
    while (position < table->count && is_empty(table, position))
        position++;
    return position;
}

static size_t first_position(const struct cfi_table *table, uint64_t link_address)
{
    size_t position = cfi_table_after(table, link_address);
    while (position && is_empty(table, --position))
        continue;
    return skip_empty(table, position);
}

static uint64_t start_at(const struct cfi_table *table, size_t position)
{
    return position < table->count ? cfi_table_start(table, position) : UINT64_MAX;
}

/* Each table fills the gaps of those before it. */
// NOLINTNEXTLINE(misc-no-recursion): only as deep as there are tables
static void list_range(struct listing *listing, struct cfi_table *const *tables, size_t count,
                       struct range range)
{
    const uint64_t *only = listing->link_address;
    if (!count || range.start >= range.end || (only && !range_holds(range, *only)))
        return;
    const struct cfi_table *table = *tables;
    size_t position = first_position(table, only ? *only : range.start);
    for (size_t next; start_at(table, position) < (only ? *only + 1 : range.end); position = next) {
        next = skip_empty(table, position + 1);
        struct fde fde;
        enum cfi_status status = cfi_table_fde(table, position, &fde);
        if (status != CFI_OK) {
            note_fault(listing, &fde, status);
            continue;
        }
        struct range part = {MAX(fde.start, range.start),
                             MIN(MIN(fde.end, range.end), start_at(table, next))};
        if (fde_is_void(&fde) || part.start >= part.end)
            continue;
        list_range(listing, tables + 1, count - 1, (struct range){range.start, part.start});
        list_fde(listing, &fde, part);
        range.start = part.end;
    }
    range.end = MIN(range.end, start_at(table, position));
    list_range(listing, tables + 1, count - 1, range);
}

static struct error *require_rows(const struct listing *listing, const char *name)
{
    if (!listing->row_count && listing->link_address)
        return error_new("%s has no row for 0x%" PRIx64, name, *listing->link_address);
    return listing->row_count ? NULL : error_new("%s is missing or empty", name);
}

static struct error *list_tables(const struct elf_file *file, struct cfi_table *const *tables,
                                 size_t count, const char *name, struct listing listing)
{
    if (!listing.link_address)
        TRY(frame_tables_admit(file, tables, count));
    list_range(&listing, tables, count, (struct range){0, UINT64_MAX});
    size_t left_out = 0;
    for (size_t i = 0; i < count; i++)
        left_out += tables[i]->corrupt_count;
    if (listing.corrupt_count)
        return error_new("%s is corrupt: the entry at offset 0x%zx %s (%zu bad in all)", name,
                         listing.first_fault_offset, cfi_status_text(listing.first_fault),
                         listing.corrupt_count + left_out);
    if (left_out)
        return error_new("%s is corrupt: entries are unreadable (%zu in all)", name, left_out);
    return require_rows(&listing, name);
}

/* A section that could not be loaded explains more than what follows from that. */
static struct error *first_error(struct error *cause, struct error *consequence)
{
    if (cause)
        error_free(consequence);
    return cause ?: consequence;
}

enum { UNPACKED_TABLES = 3 };

static void read_unpacked(struct row_sources *sources, struct cfi_table *tables[UNPACKED_TABLES])
{
    row_sources_eh_frame(sources);
    row_sources_debug_frame(sources);
    row_sources_sframe(sources);
    tables[0] = &sources->eh_frame;
    tables[1] = &sources->debug_frame;
    tables[2] = &sources->sframe.table;
}

struct error *row_list_unpacked(struct row_sources *sources, const uint64_t *link_address,
                                const struct row_visitor *visitor)
{
    struct cfi_table *tables[UNPACKED_TABLES];
    read_unpacked(sources, tables);
    struct error *error =
        list_tables(sources->file, tables, UNPACKED_TABLES, "the unwind information",
                    (struct listing){link_address, visitor});
    /* The other tables lack nothing for an SFrame section that is unreadable, or merely newer. */
    if (sources->sframe_error && !tables[0]->count && !tables[1]->count)
        return first_error(error_new("%s", sources->sframe_error->message), error);
    return error;
}

struct error *row_list_packed(const struct packed_table *table, const uint64_t *link_address,
                              const struct row_visitor *visitor)
{
    struct listing listing = {link_address, visitor};
    struct range range = {table->start, table->end};
    if (link_address)
        range = (struct range){MAX(*link_address, range.start), MIN(*link_address + 1, range.end)};
    else if (!effort_suits_packed(table))
        return error_new("the packed table unfolds to over %d times its size, which is more than "
                         "backstay allows",
                         EFFORT_PER_PACKED_BYTE);
    struct packed_span span;
    for (uint64_t at = range.start; at < range.end; at = span.end) {
        struct row row;
        enum row_origin origin = ROW_FROM_TABLE;
        if (!packed_table_span(table, at, &span) ||
            (span.state && !packed_table_row(table, &span, &row, &origin)))
            return error_new("the packed table is corrupt at the row for 0x%" PRIx64, at);
        if (span.state)
            offer(&listing, &row, (struct row_marks){origin, span.starts_function});
    }
    return require_rows(&listing, "the packed table");
}

static struct error *list_embedded(struct row_sources *sources, const uint64_t *link_address,
                                   const struct row_visitor *visitor)
{
    const struct packed_table *table = row_sources_packed(sources);
    if (sources->packed_status != PACKED_OK)
        return error_new("its packed table %s", packed_status_text(sources->packed_status));
    return row_list_packed(table, link_address, visitor);
}

struct error *row_list_own(struct row_sources *sources, const uint64_t *link_address,
                           const struct row_visitor *visitor)
{
    bool is_embedded = elf_file_find_segment(sources->file, PT_BACKSTAY_TABLE);
    return (is_embedded ? list_embedded : row_list_unpacked)(sources, link_address, visitor);
}

static struct error *list_eh_frame(struct row_sources *sources, const uint64_t *link_address,
                                   const struct row_visitor *visitor)
{
    row_sources_eh_frame(sources);
    struct cfi_table *table = &sources->eh_frame;
    return list_tables(sources->file, &table, 1, ".eh_frame",
                       (struct listing){link_address, visitor});
}

static struct error *list_debug_frame(struct row_sources *sources, const uint64_t *link_address,
                                      const struct row_visitor *visitor)
{
    row_sources_debug_frame(sources);
    struct cfi_table *table = &sources->debug_frame;
    return list_tables(sources->file, &table, 1, ".debug_frame",
                       (struct listing){link_address, visitor});
}

static struct error *list_sframe(struct row_sources *sources, const uint64_t *link_address,
                                 const struct row_visitor *visitor)
{
    AUTO(sframe_table_deinit) struct sframe_table sframe;
    struct error *error = sframe_table_load(sources->file, false, &sframe);
    struct cfi_table *table = &sframe.table;
    return first_error(error, list_tables(sources->file, &table, 1, ".sframe",
                                          (struct listing){link_address, visitor}));
}

static struct error *list_go(struct row_sources *sources, const uint64_t *link_address,
                             const struct row_visitor *visitor)
{
    AUTO(go_frames_deinit) struct go_frames frames;
    go_frames_load(sources->file, &frames);
    struct cfi_table *table = &frames.table;
    return list_tables(sources->file, &table, 1, "table of Go functions",
                       (struct listing){link_address, visitor});
}

static void list_function(void *context, struct function *function, double progress)
{
    (void)progress;
    struct row row;
    for (size_t i = 0; i < function->rows.count; i++) {
        function_row(function, i, &row);
        offer(context, &row, (struct row_marks){.starts_function = i == 0});
    }
}

struct error *row_list_code(struct row_sources *sources, const struct code **code)
{
    const struct arch *arch = sources->file->arch;
    struct cfi_table *tables[UNPACKED_TABLES];
    read_unpacked(sources, tables);
    TRY(frame_tables_admit(sources->file, tables, UNPACKED_TABLES));
    *code = row_sources_code(sources);
    if (*code)
        return NULL;
    return decoder_for(arch) ? error_new("its %s code cannot be read", arch->name)
                             : error_new("cannot infer rows: %s", decoder_absence(arch));
}

static struct error *list_inferred(struct row_sources *sources, const uint64_t *link_address,
                                   const struct row_visitor *visitor)
{
    const struct code *code;
    TRY(row_list_code(sources, &code));
    struct listing listing = {link_address, visitor};
    AUTO(function_deinit) struct function function = {.undecided = UNDECIDED_NO_CODE};
    struct function_list *functions = function_list_new(code, 0);
    if (!link_address)
        function_list_analyse_all(functions, list_function, &listing);
    else if (function_list_analyse_at(functions, *link_address, &function))
        list_function(&listing, &function, 1);
    function_list_free(functions);
    if (!listing.row_count && link_address)
        return error_new("0x%" PRIx64 " is undecided: %s", *link_address,
                         undecided_text(function.undecided));
    return listing.row_count ? NULL : error_new("no row could be inferred");
}

const struct row_listing row_listings[] = {
    {"tables", row_list_own},
    {"eh_frame", list_eh_frame},
    {"debug_frame", list_debug_frame},
    {"sframe", list_sframe},
    {"go", list_go},
    {"packed", list_embedded},
    {"inferred", list_inferred},
    {NULL},
};
