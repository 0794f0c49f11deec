/* lossless PATH...: packs every linked ELF file under the paths, and holds the table against the
 * file's FDEs at every address. Exits with 1 if they differ anywhere. */
#include <ftw.h>
#include <inttypes.h>

#include "cfi/program.h"
#include "repair/pack.h"

static size_t file_count, row_count, fault_count;

/* Spans tile the table, so agreeing on both ends of each is agreeing at every address: inside a
 * span the table has one answer, and so has an FDE inside a row with the same bounds. */
static bool span_agrees(struct row_sources *sources, const struct packed_table *table,
                        const struct packed_span *span, uint64_t address)
{
    struct fde fde;
    struct row packed, source;
    bool is_packed = packed_table_find(table, address, &packed, &(enum row_origin){0});
    if (row_sources_find_fde(sources, address, &fde) != CFI_OK)
        return !is_packed && !span->state;
    row_count += address == span->start;
    return is_packed && cfi_fde_row(&fde, address, &source) == CFI_OK &&
           row_same_rules(&packed, &source) && packed.start == span->start &&
           packed.end == span->end && source.start <= span->start && span->end <= source.end;
}

/* Finds an FDE that is lost in the middle of a gap, or outside the table. */
static bool has_every_fde(const struct cfi_table *fdes, const struct packed_table *table)
{
    for (size_t i = 0; i < fdes->count; i++) {
        struct fde fde;
        struct row row;
        if (cfi_table_fde(fdes, i, &fde) == CFI_OK && fde.start && fde.start != fde.end &&
            !packed_table_find(table, fde.start, &row, &(enum row_origin){0}))
            return false;
    }
    return true;
}

static struct error *compare(struct elf_file *file)
{
    AUTO(row_sources_deinit) struct row_sources sources = {file};
    if (!row_sources_eh_frame(&sources)->count && !row_sources_debug_frame(&sources)->count)
        return NULL;
    file_count++;
    AUTO(pack_deinit) struct pack pack;
    TRY(pack_make(&pack, &sources, false));
    struct packed_table table;
    packed_table_open(&table, pack.table.bytes, pack.table.size);
    struct packed_span span;
    for (uint64_t at = table.start; at < table.end; at = span.end)
        if (!packed_table_span(&table, at, &span) || !span_agrees(&sources, &table, &span, at) ||
            !span_agrees(&sources, &table, &span, span.end - 1))
            return error_new("differs at 0x%" PRIx64, at);
    bool is_whole =
        has_every_fde(&sources.eh_frame, &table) && has_every_fde(&sources.debug_frame, &table);
    return is_whole ? NULL : error_new("an FDE is lost");
}

static int visit(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)place;
    AUTO_ELF_FILE struct elf_file *file = NULL;
    if (type == FTW_F && S_ISREG(status->st_mode))
        error_free(elf_file_open(path, &file));
    struct error *error =
        file && file->arch && file->header.e_type != ET_REL ? compare(file) : NULL;
    if (error) {
        printf("%s: %s\n", path, error->message);
        fault_count++;
    }
    error_free(error);
    return 0;
}

int main(int argc, char **argv)
{
    enum { OPEN_FOLDERS = 16 };
    setlinebuf(stdout);
    for (int i = 1; i < argc; i++)
        fault_count += nftw(argv[i], visit, OPEN_FOLDERS, FTW_PHYS) != 0;
    printf("%zu files, %zu rows, %zu faults\n", file_count, row_count, fault_count);
    return fault_count > 0;
}
