/* The input is a byte for the machine, one for the format, the size of an .eh_frame_hdr in two
 * bytes, the addresses of that header and of the section in four each, and then both. */
#include "cfi/directive.h"
#include "cfi/effort.h"
#include "cfi/extent.h"
#include "cfi/program.h"
#include "cfi/sframe_estimate.h"
#include "cfi/writer.h"
#include "fuzz/rows.h"
#include "unwind/walk.h"

enum { MOST_FDES = 6, MOST_ROWS = 48, NEW_ADDRESS = 0x10000 };

struct rows {
    struct row items[MOST_ROWS];
    size_t count;
    bool is_whole, is_movable;
};

static void read_rows(const struct fde *fde, struct rows *rows)
{
    struct cfi_program program;
    cfi_program_init(&program, fde);
    uint64_t end = fde->start;
    for (rows->count = 0; rows->count < MOST_ROWS && cfi_program_next(&program) == CFI_OK;) {
        require_sound_row(&program.row);
        REQUIRE(program.row.start == end && program.row.end <= fde->end);
        end = program.row.end;
        row_copy(&rows->items[rows->count++], &program.row);
    }
    REQUIRE(program.status != CFI_NONE || end == fde->end);
    rows->is_whole = program.status == CFI_NONE;
    rows->is_movable = !program.has_set_location;
}

static void require_written(struct cfi_writer *writer, const struct rows *rows, bool is_copy)
{
    struct error *error = cfi_writer_finish(writer);
    error_free(error);
    if (error)
        return;
    struct cfi_section frames = {CFI_EH_FRAME, writer->arch, writer->frames.bytes,
                                 writer->frames.size, writer->link_address};
    struct cfi_section index = {CFI_EH_FRAME, writer->arch, writer->header.bytes,
                                writer->header.size, writer->header_link_address};
    struct cfi_header header;
    AUTO(cfi_table_deinit) struct cfi_table table = {0};
    REQUIRE(cfi_read_header(&index, &header) == CFI_OK && header.pair_count == 1);
    REQUIRE(cfi_table_init(&table, &frames, &header) == CFI_OK);
    for (const struct row *wanted = rows->items; wanted < rows->items + rows->count; wanted++) {
        struct row row;
        REQUIRE(cfi_table_find_row(&table, wanted->end - 1, &row) == CFI_OK);
        REQUIRE(row_same_rules(&row, wanted) ||
                (!is_copy && have_same_effect(writer->arch, &row, wanted)));
    }
}

static void copy(const struct fde *fde, const struct rows *rows)
{
    AUTO(cfi_writer_deinit) struct cfi_writer writer;
    cfi_writer_init(&writer, fde->section->arch, NEW_ADDRESS);
    cfi_writer_copy(&writer, fde);
    require_written(&writer, rows, true);
}

static void rewrite(const struct fde *fde, const struct rows *rows)
{
    const struct arch *arch = fde->section->arch;
    AUTO(cfi_plan_deinit) struct cfi_plan plan;
    cfi_plan_init(&plan, arch->entry_row);
    for (size_t i = 0; i < rows->count; i++)
        cfi_plan_add(&plan, &rows->items[i]);
    VECTOR_EACH(change, &plan.changes)
        cfi_directive_print(nowhere(), arch, change);
    AUTO(cfi_writer_deinit) struct cfi_writer writer;
    cfi_writer_init(&writer, arch, NEW_ADDRESS);
    cfi_writer_replace(&writer, fde, &plan);
    require_written(&writer, rows, false);
}

static void answer_from_table(void *table, uint32_t image, struct code_address address,
                              struct row_answer *answer)
{
    (void)image;
    bool is_found = cfi_table_find_row(table, code_address_inside(address), &answer->row) == CFI_OK;
    answer->verdict = is_found ? WALK_ONWARD : WALK_NO_RULE;
}

/* Every word of the stack is a return address into the same row. */
static void walk_from(struct cfi_table *table, uint64_t link_address)
{
    static struct rule_cache cache;
    static uint32_t image;
    const struct arch *arch = table->section.arch;
    struct code_region region = {0, UINT64_MAX, 0, ++image};
    struct walker walker = {arch, &cache, {answer_from_table, table}, &region, 1};
    uint64_t words[64];
    for (size_t i = 0; i < COUNT_OF(words); i++)
        words[i] = link_address + 1;
    struct memory memory = {0, sizeof words, (const uint8_t *)words};
    struct walk_frame frames[16];
    struct stack stack = {frames, .capacity = COUNT_OF(frames)};
    struct registers registers = {link_address, UINT32_MAX};
    REQUIRE(walk(&walker, &registers, &memory, &stack) != WALK_ONWARD);
    REQUIRE(stack.count <= stack.capacity);
}

static void use_fde(struct cfi_table *table, const struct fde *fde)
{
    static struct rows rows;
    const struct arch *arch = fde->section->arch;
    read_rows(fde, &rows);
    if (!rows.count)
        return;
    const struct row *last = &rows.items[rows.count - 1];
    struct row row;
    REQUIRE(cfi_fde_row(fde, last->start, &row) == CFI_OK && row_same_rules(&row, last));
    if (cfi_table_find_row(table, last->start, &row) == CFI_OK)
        REQUIRE(row.start <= last->start && last->start < row.end);
    row_print(nowhere(), arch, last, ROW_FROM_TABLE);
    walk_from(table, last->start);

    struct sframe_estimate estimate = {arch};
    for (size_t i = 0; i < rows.count; i++)
        sframe_estimate_add(&estimate, &rows.items[i]);
    sframe_estimate_end_function(&estimate);
    require_packs(arch, rows.items, rows.count);
    if (rows.is_whole && rows.is_movable)
        copy(fde, &rows);
    if (rows.is_whole)
        rewrite(fde, &rows);
}

static bool is_code(const void *context, uint64_t link_address)
{
    (void)context;
    return link_address < NEW_ADDRESS;
}

static void use_section(const struct cfi_section *section, const struct cfi_header *header)
{
    AUTO(cfi_table_deinit) struct cfi_table table;
    REQUIRE(cfi_table_init(&table, section, header) == CFI_OK);
    if (!effort_suits_cfi(&table, NULL, 0, section->size))
        return;
    struct fde fde;
    for (size_t i = 0; i < MIN(table.count, MOST_FDES); i++)
        if (cfi_table_fde(&table, i, &fde) == CFI_OK)
            use_fde(&table, &fde);
    REQUIRE(cfi_table_drop_void_fdes(&table) == CFI_OK);
    for (size_t i = 0; i < table.count; i++)
        REQUIRE(cfi_table_fde(&table, i, &fde) != CFI_OK || !fde_is_void(&fde));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct cursor input = cursor_over(bytes, size, false);
    struct cfi_section section = {.arch = arch_by_byte(cursor_u8(&input))};
    section.format = cursor_u8(&input) % 2 ? CFI_DEBUG_FRAME : CFI_EH_FRAME;
    struct cfi_section index = section;
    index.size = cursor_u16(&input);
    index.link_address = cursor_u32(&input);
    section.link_address = cursor_u32(&input);
    const uint8_t *index_start = cursor_take(&input, index.size);
    if (input.failed)
        return 0;
    section.size = cursor_left(&input);
    AUTO_FREE uint8_t *index_bytes = exact_copy(index_start, index.size);
    AUTO_FREE uint8_t *section_bytes = exact_copy(input.at, section.size);
    index.bytes = index_bytes;
    section.bytes = section_bytes;

    struct cfi_header header;
    use_section(&section, cfi_read_header(&index, &header) == CFI_OK ? &header : NULL);
    struct cfi_section found = {0};
    cfi_search_segment(&section, (struct code_test){is_code}, &found);
    REQUIRE(!found.size || found.bytes + found.size <= section.bytes + section.size);
    return 0;
}
