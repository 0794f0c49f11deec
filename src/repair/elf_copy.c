#include "repair/elf_copy.h"

#include "binary/elf/elf_symbols.h"
#include "repair/segment_table.h"

enum { SMALLEST_PAGE = 4096, LARGEST_PAGE = 65536, TABLE_ALIGNMENT = 4 };

static struct error *read_original(struct elf_copy *copy, struct elf_file *file)
{
    const uint8_t *bytes = elf_file_map(file);
    if (!bytes)
        return error_new("it changed while it was being read");
    copy->original.big_endian = file->arch->big_endian;
    buffer_bytes(&copy->original, bytes, file->status.st_size);
    return NULL;
}

static Elf64_Phdr *find_segment(struct elf_copy *copy, uint32_t type)
{
    VECTOR_EACH(segment, &copy->headers.segments)
        if (segment->p_type == type)
            return segment;
    return NULL;
}

/* eu-elflint takes a relocation to be as long as its symbol, and objects if that reaches into a
 * read-only segment. */
static uint64_t clearance(const struct elf_file *file)
{
    enum { LARGEST_CLEARANCE = 16 << 20 };
    struct elf_symbols symbols = elf_symbols_read(file, SHT_DYNSYM);
    uint64_t largest = 0;
    for (size_t i = 0; i < symbols.count; i++)
        largest = MAX(largest, elf_symbols_get(&symbols, i).size);
    return MIN(largest, LARGEST_CLEARANCE);
}

/* On a page of its own, past the end of both the file and its image in memory. */
static struct error *place_segment(struct elf_copy *copy)
{
    const Elf64_Phdr *first = find_segment(copy, PT_LOAD);
    if (!first)
        return error_new("it has no loadable segments");
    uint64_t shift = first->p_vaddr - first->p_offset, end = copy->original.size;
    VECTOR_EACH(segment, &copy->headers.segments)
        if (segment->p_type == PT_LOAD)
            end = MAX(end, segment->p_vaddr + segment->p_memsz - shift);
    if (end > INT32_MAX)
        return error_new("it spans more than 2 GiB, too much for an .eh_frame_hdr");
    uint64_t page = MIN(MAX(first->p_align, SMALLEST_PAGE), LARGEST_PAGE);
    uint64_t file_offset = roundup(end + clearance(copy->file), page);
    copy->segment = (Elf64_Phdr){.p_type = PT_LOAD,
                                 .p_flags = PF_R,
                                 .p_offset = file_offset,
                                 .p_vaddr = file_offset + shift,
                                 .p_paddr = file_offset + shift,
                                 .p_align = page};
    return NULL;
}

static size_t segment_table_size(const struct elf_copy *copy)
{
    return (copy->headers.segments.count + 1) * sizeof(Elf64_Phdr);
}

struct error *elf_copy_init(struct elf_copy *copy, struct elf_file *file)
{
    return elf_copy_init_for(copy, file, PT_GNU_EH_FRAME);
}

struct error *elf_copy_init_for(struct elf_copy *copy, struct elf_file *file, uint32_t segment_type)
{
    *copy = (struct elf_copy){.file = file, .segment_type = segment_type};
    TRY(elf_headers_read(file->elf, &copy->headers));
    TRY(read_original(copy, file));
    TRY(place_segment(copy));
    if (!find_segment(copy, segment_type))
        vector_push(&copy->headers.segments, (Elf64_Phdr){.p_type = segment_type, .p_flags = PF_R});
    if (copy->headers.segments.count + 1 >= PN_XNUM)
        return error_new("it has too many segments");
    copy->has_moved_table =
        !segment_table_grow(&copy->headers, &copy->original, &copy->segment, &copy->tail);
    if (copy->has_moved_table)
        buffer_extend(&copy->tail, segment_table_size(copy));
    cfi_writer_init(&copy->writer, file->arch, copy->segment.p_vaddr + copy->tail.size);
    return NULL;
}

void elf_copy_deinit(struct elf_copy *copy)
{
    cfi_writer_deinit(&copy->writer);
    elf_headers_deinit(&copy->headers);
    buffer_deinit(&copy->original);
    buffer_deinit(&copy->tail);
}

void elf_copy_empty_fde(struct elf_copy *copy, const struct fde *fde)
{
    const struct cfi_section *section = fde->section;
    struct cursor cursor = cfi_cursor(section, fde->offset);
    if (cursor_u32(&cursor) == UINT32_MAX)
        cursor_u64(&cursor);
    cursor_u32(&cursor); /* the pointer to its CIE */
    cfi_read_pointer(section, &cursor, fde->cie.address_encoding, 0);
    const uint8_t *range = cursor.at;
    cfi_read_pointer(section, &cursor, fde->cie.address_encoding, 0);

    uint64_t link_address = section->link_address + (range - section->bytes);
    const GElf_Phdr *segment = elf_file_segment_at(copy->file, link_address);
    if (!segment)
        return;
    uint64_t file_offset = segment->p_offset + (link_address - segment->p_vaddr);
    memset(copy->original.bytes + file_offset, 0,
           MIN((size_t)(cursor.at - range), copy->original.size - file_offset));
}

static uint64_t file_offset_of(const struct elf_copy *copy, uint64_t link_address)
{
    return copy->segment.p_offset + (link_address - copy->segment.p_vaddr);
}

static void move_segment(struct elf_copy *copy, uint32_t type, uint64_t link_address, size_t size,
                         size_t alignment)
{
    Elf64_Phdr *segment = find_segment(copy, type);
    if (!segment)
        return;
    segment->p_offset = file_offset_of(copy, link_address);
    segment->p_vaddr = segment->p_paddr = link_address;
    segment->p_filesz = segment->p_memsz = size;
    segment->p_align = alignment;
}

struct addition {
    const char *name;
    const struct buffer *contents;
    uint64_t link_address;
};

static void update_segments(struct elf_copy *copy, const struct addition *described)
{
    struct elf_headers *headers = &copy->headers;
    uint64_t table = copy->has_moved_table ? copy->segment.p_offset : headers->file.e_phoff;
    move_segment(copy, PT_PHDR, copy->segment.p_vaddr + (table - copy->segment.p_offset),
                 segment_table_size(copy), ARCH_WORD_SIZE);
    move_segment(copy, copy->segment_type, described->link_address, described->contents->size,
                 TABLE_ALIGNMENT);
    /* Loadable segments must be listed in the order of their addresses. */
    size_t position = headers->segments.count;
    vector_push(&headers->segments, copy->segment);
    Elf64_Phdr *segments = headers->segments.items;
    for (; segments[position - 1].p_type != PT_LOAD; position--)
        segments[position] = segments[position - 1];
    segments[position] = copy->segment;
    segments[position].p_filesz = segments[position].p_memsz = copy->tail.size;
    elf_headers_store_segments(
        headers, copy->has_moved_table ? copy->tail.bytes : copy->original.bytes + table, table);
}

/* The old section keeps its place and its index, which symbols refer to, under another name. */
static void supersede_section(struct elf_copy *copy, struct buffer *names, const char *name,
                              uint64_t link_address, size_t size)
{
    GElf_Shdr header;
    Elf_Scn *old = elf_file_find_section(copy->file, name, &header);
    if (old) {
        Elf64_Shdr *renamed = &copy->headers.sections.items[elf_ndxscn(old)];
        renamed->sh_name = names->size;
        renamed->sh_type = renamed->sh_type == SHT_NOBITS ? SHT_NOBITS : SHT_PROGBITS;
        buffer_bytes(names, ".old", strlen(".old"));
    }
    vector_push(&copy->headers.sections,
                (Elf64_Shdr){.sh_name = names->size,
                             .sh_type = SHT_PROGBITS,
                             .sh_flags = SHF_ALLOC,
                             .sh_addr = link_address,
                             .sh_offset = file_offset_of(copy, link_address),
                             .sh_size = size,
                             .sh_addralign = TABLE_ALIGNMENT});
    buffer_string(names, name);
}

static struct error *append_sections(struct elf_copy *copy, const struct addition *additions,
                                     size_t count)
{
    struct buffer *tail = &copy->tail;
    struct elf_headers *headers = &copy->headers;
    Elf_Data *old_names = elf_getdata(elf_getscn(copy->file->elf, headers->names_index), NULL);
    if (!old_names || !old_names->d_buf)
        return error_new("its section names are corrupt");
    AUTO(buffer_deinit) struct buffer names = {0};
    buffer_bytes(&names, old_names->d_buf, old_names->d_size);
    for (const struct addition *added = additions; added < additions + count; added++)
        supersede_section(copy, &names, added->name, added->link_address, added->contents->size);
    headers->sections.items[headers->names_index].sh_offset = copy->segment.p_offset + tail->size;
    headers->sections.items[headers->names_index].sh_size = names.size;
    buffer_bytes(tail, names.bytes, names.size);
    elf_headers_append_sections(headers, tail, copy->segment.p_offset);
    return NULL;
}

/* The program header leads to the last of the additions. */
static struct error *write_copy(struct elf_copy *copy, struct addition *additions, size_t count,
                                FILE *stream)
{
    struct elf_headers *headers = &copy->headers;
    struct buffer *tail = &copy->tail;
    for (struct addition *added = additions; added < additions + count; added++) {
        added->link_address = copy->segment.p_vaddr + tail->size;
        buffer_bytes(tail, added->contents->bytes, added->contents->size);
    }
    update_segments(copy, &additions[count - 1]);
    if (headers->sections.count)
        TRY(append_sections(copy, additions, count));
    elf_headers_encode(headers, ELF_T_EHDR, &headers->file, sizeof headers->file,
                       copy->original.bytes);

    /* What lies between is as large as the .bss, so it is left as a hole. */
    if (fwrite(copy->original.bytes, copy->original.size, 1, stream) != 1 ||
        fseeko(stream, copy->segment.p_offset, SEEK_SET) != 0 ||
        fwrite(tail->bytes, tail->size, 1, stream) != 1)
        return error_from_errno("cannot write the copy");
    return NULL;
}

struct error *elf_copy_write(struct elf_copy *copy, FILE *stream)
{
    TRY(cfi_writer_finish(&copy->writer));
    struct addition additions[] = {{".eh_frame", &copy->writer.frames},
                                   {".eh_frame_hdr", &copy->writer.header}};
    return write_copy(copy, additions, COUNT_OF(additions), stream);
}

struct error *elf_copy_write_section(struct elf_copy *copy, const char *name,
                                     const struct buffer *contents, FILE *stream)
{
    return write_copy(copy, &(struct addition){name, contents}, 1, stream);
}
