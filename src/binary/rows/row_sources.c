#include "binary/rows/row_sources.h"

#include <sys/mman.h>

#include "binary/debug/debug_file.h"
#include "binary/elf/frame_tables.h"
#include "binary/rows/machine_code.h"

void row_sources_deinit(struct row_sources *sources)
{
    inference_free(sources->bare_inference);
    inference_free(sources->inference);
    code_deinit(&sources->code);
    cfi_table_deinit(&sources->eh_frame);
    cfi_table_deinit(&sources->debug_frame);
    sframe_table_deinit(&sources->sframe);
    error_free(sources->sframe_error);
    go_frames_deinit(&sources->go);
    elf_file_close(sources->debug_file);
}

const struct cfi_table *row_sources_eh_frame(struct row_sources *sources)
{
    if (!sources->has_read_eh && elf_file_is_unchanged(sources->file))
        frame_table_load_eh(sources->file, &sources->eh_frame);
    sources->has_read_eh = true;
    return &sources->eh_frame;
}

static void read_debug_frame(struct row_sources *sources)
{
    frame_table_load_debug(sources->file, &sources->debug_frame);
    if (sources->debug_frame.section.bytes)
        return;
    sources->debug_file = debug_file_open(sources->file, NULL);
    if (sources->debug_file && sources->debug_file->arch == sources->file->arch)
        frame_table_load_debug(sources->debug_file, &sources->debug_frame);
}

const struct cfi_table *row_sources_debug_frame(struct row_sources *sources)
{
    if (!sources->has_read_debug && elf_file_is_unchanged(sources->file))
        read_debug_frame(sources);
    sources->has_read_debug = true;
    return &sources->debug_frame;
}

const struct cfi_table *row_sources_sframe(struct row_sources *sources)
{
    if (!sources->has_read_sframe && elf_file_is_unchanged(sources->file))
        sources->sframe_error = sframe_table_load(sources->file, true, &sources->sframe);
    sources->has_read_sframe = true;
    return &sources->sframe.table;
}

static const struct cfi_table *go_table(struct row_sources *sources)
{
    if (!sources->has_read_go)
        go_frames_load(sources->file, &sources->go);
    sources->has_read_go = true;
    return &sources->go.table;
}

static void read_packed(struct row_sources *sources)
{
    const GElf_Phdr *segment = elf_file_find_segment(sources->file, PT_BACKSTAY_TABLE);
    if (!segment || !elf_file_is_unchanged(sources->file))
        return;
    struct elf_bytes contents;
    sources->packed_status =
        elf_file_loaded(sources->file, segment->p_vaddr, segment->p_filesz, &contents)
            ? packed_table_open_for(&sources->packed, sources->file->arch, contents.bytes,
                                    contents.size)
            : PACKED_TRUNCATED;
}

const struct packed_table *row_sources_packed(struct row_sources *sources)
{
    if (!sources->has_read_packed)
        read_packed(sources);
    sources->has_read_packed = true;
    return &sources->packed;
}

enum cfi_status row_sources_find_fde(struct row_sources *sources, uint64_t link_address,
                                     struct fde *fde)
{
    enum cfi_status status = cfi_table_find_fde(row_sources_eh_frame(sources), link_address, fde);
    if (status == CFI_NONE)
        status = cfi_table_find_fde(row_sources_debug_frame(sources), link_address, fde);
    if (status == CFI_NONE)
        status = cfi_table_find_fde(row_sources_sframe(sources), link_address, fde);
    if (status == CFI_NONE)
        status = cfi_table_find_fde(go_table(sources), link_address, fde);
    /* Linkers leave the FDEs of discarded functions in .debug_frame, at address 0. */
    return status == CFI_OK && fde->start == 0 ? CFI_NONE : status;
}

static void read_code(struct row_sources *sources)
{
    AUTO(symbol_table_deinit) struct symbol_table symbols = {0};
    symbol_table_add_elf(&symbols, sources->file);
    const struct cfi_table *second = row_sources_debug_frame(sources);
    struct error *error =
        machine_code_load(sources->file, &symbols, row_sources_eh_frame(sources),
                          second->count ? second : row_sources_sframe(sources), &sources->code);
    if (!error)
        sources->inference = inference_new(&sources->code);
    error_free(error);
}

struct inference *row_sources_inference(struct row_sources *sources)
{
    if (!sources->has_read_code)
        read_code(sources);
    sources->has_read_code = true;
    return sources->inference;
}

const struct code *row_sources_code(struct row_sources *sources)
{
    return row_sources_inference(sources) ? &sources->code : NULL;
}

struct inference *row_sources_bare_inference(struct row_sources *sources)
{
    static const struct cfi_table no_table;
    if (!sources->bare_inference && row_sources_inference(sources)) {
        sources->bare_code = sources->code;
        sources->bare_code.symbols.count = 0;
        for (size_t i = 0; i < CODE_TABLES; i++)
            sources->bare_code.tables[i] = &no_table;
        sources->bare_inference = inference_new(&sources->bare_code);
    }
    return sources->bare_inference;
}

void row_sources_drop_pages(struct row_sources *sources)
{
    if (sources->file->mapping)
        madvise(sources->file->mapping, sources->file->status.st_size, MADV_DONTNEED);
}

bool row_sources_function_start(struct row_sources *sources, uint64_t link_address, uint64_t *start)
{
    struct fde fde;
    if (row_sources_find_fde(sources, link_address, &fde) == CFI_OK) {
        *start = fde.start;
        return true;
    }
    if (packed_table_function_start(row_sources_packed(sources), link_address, start))
        return true;
    struct inference *inference = row_sources_inference(sources);
    return inference && inference_function_start(inference, link_address, start);
}
