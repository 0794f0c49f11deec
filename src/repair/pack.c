#include "repair/pack.h"

#include "binary/rows/row_listing.h"
#include "cfi/packed_writer.h"
#include "cfi/sframe_estimate.h"
#include "infer/function_list.h"
#include "repair/elf_copy.h"

struct packer {
    struct pack *pack;
    struct packed_writer writer;
    struct sframe_estimate estimate;
    struct packed_table own; /* the file's rows, while inferred ones are merged with them */
    uint64_t merged_end;
};

static void packer_deinit(struct packer *packer)
{
    packed_writer_deinit(&packer->writer);
}

static void add(void *context, const struct row *row, struct row_marks marks)
{
    struct packer *packer = context;
    packer->pack->row_counts[marks.origin]++;
    packed_writer_add(&packer->writer, row, marks);
    if (marks.starts_function)
        sframe_estimate_end_function(&packer->estimate);
    sframe_estimate_add(&packer->estimate, row);
}

static struct error *finish(struct packer *packer)
{
    sframe_estimate_end_function(&packer->estimate);
    packer->pack->sframe_size = SFRAME_HEADER_SIZE + packer->estimate.size;
    packer->pack->unsayable_rows = packer->estimate.unsayable_rows;
    return packed_writer_finish(&packer->writer, &packer->pack->table);
}

/* Outside the table, a gap. */
static struct packed_span own_span(const struct packer *packer, uint64_t at)
{
    struct packed_span span;
    if (packed_table_span(&packer->own, at, &span))
        return span;
    return (struct packed_span){at, at < packer->own.start ? packer->own.start : UINT64_MAX};
}

static void keep_own_rows(struct packer *packer, uint64_t end)
{
    while (packer->merged_end < end) {
        struct packed_span span = own_span(packer, packer->merged_end);
        struct row_marks marks = {.starts_function =
                                      span.starts_function && span.start == packer->merged_end};
        span.start = packer->merged_end;
        span.end = packer->merged_end = MIN(span.end, end);
        struct row row;
        if (packed_table_row(&packer->own, &span, &row, &marks.origin))
            add(packer, &row, marks);
    }
}

/* `fault` is the first disproved range that may still matter; it moves on with the address. */
static void merge_row(struct packer *packer, const struct function *function, struct row *row,
                      size_t *fault)
{
    const struct range *faults = function->disproved.items;
    for (uint64_t at = MAX(row->start, packer->merged_end), end = row->end; at < end;
         at = row->end) {
        while (*fault < function->disproved.count && faults[*fault].end <= at)
            ++*fault;
        struct packed_span own = own_span(packer, at);
        bool is_wrong = false;
        row->start = at;
        row->end = MIN(own.end, end);
        if (own.state && *fault < function->disproved.count) {
            is_wrong = faults[*fault].start <= at;
            row->end = MIN(row->end, is_wrong ? faults[*fault].end : faults[*fault].start);
        }
        if (own.state && !is_wrong)
            continue;
        keep_own_rows(packer, at);
        bool is_first =
            own.state ? own.starts_function && own.start == at : at == function->rows.items->start;
        add(packer, row, (struct row_marks){own.state ? ROW_CORRECTED : ROW_INFERRED, is_first});
        packer->merged_end = row->end;
    }
}

static void merge_function(void *context, struct function *function, double progress)
{
    (void)progress;
    size_t fault = 0;
    for (size_t i = 0; i < function->rows.count; i++) {
        struct row row;
        function_row(function, i, &row);
        /* In a table that would mean a root, but inference has only lost track. */
        if (!row_lacks_return_address(&row))
            merge_row(context, function, &row, &fault);
    }
}

static struct error *pack_own(struct pack *pack, struct row_sources *sources, row_lister *list)
{
    const struct arch *arch = sources->file->arch;
    AUTO(packer_deinit) struct packer packer = {pack, .writer.arch = arch, .estimate.arch = arch};
    TRY(list(sources, NULL, &(struct row_visitor){add, &packer}));
    return finish(&packer);
}

static struct error *pack_with_inferred(struct pack *pack, struct row_sources *sources)
{
    const struct arch *arch = sources->file->arch;
    const struct code *code;
    TRY(row_list_code(sources, &code));
    AUTO(pack_deinit) struct pack own = {0};
    AUTO(packer_deinit) struct packer packer = {pack, .writer.arch = arch, .estimate.arch = arch};
    if (row_sources_eh_frame(sources)->count || row_sources_debug_frame(sources)->count ||
        row_sources_sframe(sources)->count) {
        TRY(pack_own(&own, sources, row_list_unpacked));
        packed_table_open(&packer.own, own.table.bytes, own.table.size);
    }
    struct function_list *functions = function_list_new(code, 0);
    function_list_analyse_all(functions, merge_function, &packer);
    function_list_free(functions);
    keep_own_rows(&packer, packer.own.end);
    return packer.writer.spans.count ? finish(&packer) : error_new("no row could be inferred");
}

struct error *pack_make(struct pack *pack, struct row_sources *sources, bool infers)
{
    *pack = (struct pack){0};
    return infers ? pack_with_inferred(pack, sources) : pack_own(pack, sources, row_list_own);
}

void pack_deinit(struct pack *pack)
{
    buffer_deinit(&pack->table);
}

struct error *pack_embed(const struct pack *pack, struct elf_file *file, FILE *stream,
                         bool *can_be_stripped)
{
    AUTO(elf_copy_deinit) struct elf_copy copy;
    TRY(elf_copy_init_for(&copy, file, PT_BACKSTAY_TABLE));
    *can_be_stripped = !copy.has_moved_table;
    return elf_copy_write_section(&copy, PACKED_SECTION, &pack->table, stream);
}
