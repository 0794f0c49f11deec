#include "binary/frame_tables.h"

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

/* Without section headers, nothing says where .eh_frame ends: it does where its FDEs stop making
 * sense. */
static void trim_to_sound_fdes(const struct elf_file *file, struct elf_bytes *contents)
{
    struct cfi_section section = describe(file, CFI_EH_FRAME, contents);
    size_t offset = 0;
    struct fde fde;
    for (contents->size = 0; cfi_next_fde(&section, &offset, &fde) == CFI_OK;) {
        const GElf_Phdr *code = elf_file_segment_at(file, fde.start);
        if (fde.start != fde.end && !(code && code->p_flags & PF_X))
            break;
        contents->size = offset;
    }
}

/* With no header of any kind, .eh_frame is the longest run of FDEs that describe the file's code.
 * It starts with a CIE: a length, a zero, a version, and an augmentation that starts with "z". */
static void search_segment(const struct elf_file *file, const struct elf_bytes *segment,
                           struct elf_bytes *best)
{
    static const uint8_t cie_start[] = {0, 0, 0, 0, 1, 'z'};
    enum { LENGTH_SIZE = 4 };
    for (size_t at = 0; at + LENGTH_SIZE + sizeof cie_start <= segment->size; at += LENGTH_SIZE) {
        if (memcmp(segment->bytes + at + LENGTH_SIZE, cie_start, sizeof cie_start) != 0)
            continue;
        struct elf_bytes run = {segment->bytes + at, segment->size - at,
                                segment->link_address + at};
        trim_to_sound_fdes(file, &run);
        if (run.size > best->size)
            *best = run;
        at += run.size / LENGTH_SIZE * LENGTH_SIZE;
    }
}

static bool search_segments(const struct elf_file *file, struct elf_bytes *best)
{
    *best = (struct elf_bytes){0};
    VECTOR_EACH(segment, &file->segments) {
        struct elf_bytes contents;
        if (segment->p_type == PT_LOAD &&
            elf_file_loaded(file, segment->p_vaddr, segment->p_filesz, &contents))
            search_segment(file, &contents, best);
    }
    return best->size;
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
