#include "binary/elf/frame_tables.h"

#include "cfi/effort.h"
#include "cfi/extent.h"

static uint64_t section_address(const struct elf_file *file, const char *name)
{
    GElf_Shdr header;
    return elf_file_find_section(file, name, &header) ? header.sh_addr : 0;
}

static struct cfi_section describe(const struct elf_file *file, enum cfi_format format,
                                   const struct elf_bytes *contents)
{
    return (struct cfi_section){
        .format = format,
        .arch = file->arch,
        .bytes = contents->bytes,
        .size = contents->size,
        .link_address = contents->link_address,
    };
}

static void load(const struct elf_file *file, enum cfi_format format,
                 const struct elf_bytes *contents, const struct cfi_header *header,
                 struct cfi_table *table)
{
    struct cfi_section section = describe(file, format, contents);
    section.text_base = section_address(file, ".text");
    section.data_base = section_address(file, ".got");
    memory_check(cfi_table_init(table, &section, header) == CFI_OK ? table : NULL);
}

static bool read_header(const struct elf_file *file, struct cfi_header *header)
{
    const GElf_Phdr *segment = elf_file_find_segment(file, PT_GNU_EH_FRAME);
    struct elf_bytes contents;
    if (!segment || !elf_file_loaded(file, segment->p_vaddr, segment->p_filesz, &contents))
        return false;
    struct cfi_section section = describe(file, CFI_EH_FRAME, &contents);
    return cfi_read_header(&section, header) == CFI_OK;
}

static bool is_code(const void *file, uint64_t link_address)
{
    const GElf_Phdr *segment = elf_file_segment_at(file, link_address);
    return segment && segment->p_flags & PF_X;
}

static void trim_to_sound_fdes(const struct elf_file *file, struct elf_bytes *contents)
{
    struct cfi_section section = describe(file, CFI_EH_FRAME, contents);
    cfi_trim_to_sound_fdes(&section, (struct code_test){is_code, file});
    contents->size = section.size;
}

static bool search_segments(const struct elf_file *file, struct elf_bytes *found)
{
    struct cfi_section best = {0};
    uint64_t left = 2 * file->status.st_size; /* sound segments share at most a page */
    VECTOR_EACH(segment, &file->segments) {
        struct elf_bytes contents;
        if (segment->p_type != PT_LOAD || segment->p_filesz > left ||
            !elf_file_loaded(file, segment->p_vaddr, segment->p_filesz, &contents))
            continue;
        left -= contents.size;
        struct cfi_section section = describe(file, CFI_EH_FRAME, &contents);
        cfi_search_segment(&section, (struct code_test){is_code, file}, &best);
    }
    *found = (struct elf_bytes){best.bytes, best.size, best.link_address};
    return best.size;
}

void frame_table_load_eh(const struct elf_file *file, struct cfi_table *table)
{
    *table = (struct cfi_table){0};
    struct cfi_header header;
    struct elf_bytes contents;
    bool has_header = read_header(file, &header);
    if (elf_file_section(file, ".eh_frame", &contents) &&
        (!has_header || header.eh_frame_address == contents.link_address)) {
        load(file, CFI_EH_FRAME, &contents, has_header ? &header : NULL, table);
    } else if (has_header && elf_file_loaded(file, header.eh_frame_address, SIZE_MAX, &contents)) {
        if (!header.pairs)
            trim_to_sound_fdes(file, &contents);
        load(file, CFI_EH_FRAME, &contents, &header, table);
    } else if (!elf_nextscn(file->elf, NULL) && search_segments(file, &contents)) {
        load(file, CFI_EH_FRAME, &contents, NULL, table);
    }
}

void frame_table_load_debug(const struct elf_file *file, struct cfi_table *table)
{
    *table = (struct cfi_table){0};
    struct elf_bytes contents;
    GElf_Shdr header;
    /* Older linkers, Go's among them, compress a section under another name. */
    Elf_Scn *renamed = elf_file_find_section(file, ".zdebug_frame", &header);
    if (renamed)
        elf_compress_gnu(renamed, 0, 0);
    if (elf_file_section(file, renamed ? ".zdebug_frame" : ".debug_frame", &contents))
        load(file, CFI_DEBUG_FRAME, &contents, NULL, table);
}

static bool has_long_void_run(const struct cfi_table *table)
{
    enum { LONG_RUN = 16 };
    struct fde fde;
    for (size_t position = 0, run = 0; position < table->count; position++) {
        run = cfi_table_fde(table, position, &fde) == CFI_OK && fde_is_void(&fde) ? run + 1 : 0;
        if (run == LONG_RUN)
            return true;
    }
    return false;
}

struct error *frame_tables_admit(const struct elf_file *file, struct cfi_table *const *tables,
                                 size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct cfi_table *table = tables[i];
        uint64_t stored_size = MIN(table->section.size, (uint64_t)file->status.st_size);
        if (!effort_suits_cfi(table, (const struct cfi_table *const *)tables, i, stored_size))
            return error_new("its unwind information unfolds to over %d times its size, which is "
                             "more than backstay allows",
                             EFFORT_PER_CFI_BYTE);
        if (has_long_void_run(table))
            memory_check(cfi_table_drop_void_fdes(table) == CFI_OK ? table : NULL);
    }
    return NULL;
}
