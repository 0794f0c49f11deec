#include "binary/elf/elf_headers.h"

struct error *elf_headers_read(Elf *elf, struct elf_headers *headers)
{
    *headers = (struct elf_headers){0};
    size_t segment_count, section_count;
    if (!gelf_getehdr(elf, &headers->file) || elf_getphdrnum(elf, &segment_count) != 0 ||
        elf_getshdrnum(elf, &section_count) != 0 ||
        elf_getshdrstrndx(elf, &headers->names_index) != 0)
        return error_new("its headers are corrupt");
    for (size_t i = 0; i < segment_count; i++) {
        vector_push(&headers->segments, (Elf64_Phdr){0});
        if (!gelf_getphdr(elf, i, vector_last(&headers->segments)))
            return error_new("its program headers are corrupt");
    }
    for (size_t i = 0; i < section_count; i++) {
        vector_push(&headers->sections, (Elf64_Shdr){0});
        if (!gelf_getshdr(elf_getscn(elf, i), vector_last(&headers->sections)))
            return error_new("its section headers are corrupt");
    }
    if (section_count && headers->names_index >= section_count)
        return error_new("its section names are missing");
    return NULL;
}

void elf_headers_deinit(struct elf_headers *headers)
{
    vector_deinit(&headers->segments);
    vector_deinit(&headers->sections);
}

void elf_headers_encode(const struct elf_headers *headers, Elf_Type type, const void *items,
                        size_t size, void *out)
{
    Elf_Data from = {
        .d_buf = (void *)items, .d_type = type, .d_size = size, .d_version = EV_CURRENT};
    Elf_Data to = {.d_buf = out, .d_size = size, .d_version = EV_CURRENT};
    elf64_xlatetof(&to, &from, headers->file.e_ident[EI_DATA]);
}

void elf_headers_append_sections(struct elf_headers *headers, struct buffer *out,
                                 uint64_t file_offset)
{
    size_t count = headers->sections.count, size = count * sizeof(Elf64_Shdr);
    if (!count)
        return;
    /* A count that outgrows the file header goes into the null section. */
    headers->file.e_shnum = count < SHN_LORESERVE ? count : 0;
    headers->sections.items[0].sh_size = count < SHN_LORESERVE ? 0 : count;
    elf_pad(out, _Alignof(Elf64_Shdr));
    headers->file.e_shoff = file_offset + out->size;
    elf_headers_encode(headers, ELF_T_SHDR, headers->sections.items, size,
                       buffer_extend(out, size));
}

void elf_headers_store_segments(struct elf_headers *headers, void *out, uint64_t file_offset)
{
    headers->file.e_phoff = file_offset;
    headers->file.e_phnum = headers->segments.count;
    headers->file.e_phentsize = sizeof(Elf64_Phdr);
    elf_headers_encode(headers, ELF_T_PHDR, headers->segments.items,
                       headers->segments.count * sizeof(Elf64_Phdr), out);
}

void elf_pad(struct buffer *out, size_t alignment)
{
    size_t size = roundup(out->size, alignment) - out->size;
    memset(buffer_extend(out, size), 0, size);
}
