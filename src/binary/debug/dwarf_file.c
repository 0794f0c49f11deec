#include "binary/debug/dwarf_file.h"

#include <sys/mman.h>

#include "base/budget.h"
#include "binary/elf/compressed_section.h"

bool dwarf_file_is_in(const struct elf_file *file)
{
    GElf_Shdr header;
    return (elf_file_find_section(file, ".debug_info", &header) ||
            elf_file_find_section(file, ".zdebug_info", &header)) &&
           header.sh_type != SHT_NOBITS;
}

static bool is_needed(const char *name)
{
    static const char *const needed[] = {"abbrev", "addr",     "info", "line",       "line_str",
                                         "ranges", "rnglists", "str",  "str_offsets"};
    const char *kind = strstr(name, "debug_");
    for (size_t i = 0; kind && i < COUNT_OF(needed); i++)
        if (strcmp(kind + strlen("debug_"), needed[i]) == 0)
            return true;
    return false;
}

/* Takes a section's pages of the mapping out of this process. They come back from the file when
 * touched, so those of the section headers, which we have edited, must stay. */
static void release_pages(const struct dwarf_file *opened, const GElf_Shdr *header)
{
    size_t file_size, page = getpagesize();
    char *image = elf_rawfile(opened->elf, &file_size);
    GElf_Ehdr file;
    size_t count;
    if (!image || header->sh_offset > file_size ||
        header->sh_size > file_size - header->sh_offset || !gelf_getehdr(opened->elf, &file) ||
        elf_getshdrnum(opened->elf, &count) != 0)
        return;
    size_t start = roundup(header->sh_offset, page);
    size_t end = (header->sh_offset + header->sh_size) / page * page;
    if (start < end && (end <= file.e_shoff || start >= file.e_shoff + count * sizeof(GElf_Shdr)))
        madvise(image + start, end - start, MADV_DONTNEED);
}

/* Puts the unpacked bytes where libelf keeps the packed ones. */
static struct error *unpack(struct dwarf_file *opened, const struct elf_file *file,
                            Elf_Scn *section, const GElf_Shdr *header, uint64_t wanted)
{
    Elf_Data *raw = elf_rawdata(section, NULL), *data = elf_getdata(section, NULL), unpacked;
    struct compressed_section compressed;
    if (!raw || !data)
        return error_new("it is truncated");
    if (!compressed_section_parse(&compressed, &file->header, header, raw->d_buf, raw->d_size))
        return NULL;
    TRY(compressed_section_unpack(&compressed, wanted, &unpacked));
    release_pages(opened, header);
    vector_push(&opened->buffers, unpacked.d_buf);
    opened->is_partial |= unpacked.d_size < compressed.size;
    *raw = *data = unpacked;
    return NULL;
}

/* Edits the section headers of our private mapping. A section without a name is not seen. */
static struct error *prepare_sections(struct dwarf_file *opened, const struct elf_file *file,
                                      uint64_t info_size)
{
    size_t names;
    if (elf_getshdrstrndx(opened->elf, &names) != 0)
        return error_new("its section headers are corrupt");
    for (Elf_Scn *section = NULL; (section = elf_nextscn(opened->elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header))
            return error_new("its section headers are corrupt");
        const char *name = elf_strptr(opened->elf, names, header.sh_name) ?: "";
        if (!is_needed(name)) {
            header.sh_name = 0;
        } else if (compressed_section_is_marked(&header, name)) {
            uint64_t wanted = strcmp(name, ".debug_info") == 0 ? info_size : UINT64_MAX;
            TRY(error_wrap(unpack(opened, file, section, &header, wanted), "cannot unpack %s",
                           name));
            header.sh_flags &= ~SHF_COMPRESSED;
        }
        gelf_update_shdr(section, &header);
        if (strcmp(name, ".debug_line") == 0 || strcmp(name, ".zdebug_line") == 0)
            opened->lines = opened->lines ?: section;
    }
    return NULL;
}

struct error *dwarf_file_open(struct dwarf_file *opened, const struct elf_file *file,
                              uint64_t info_size)
{
    *opened = (struct dwarf_file){.elf = elf_begin(file->fd, ELF_C_READ_MMAP_PRIVATE, NULL)};
    struct error *error =
        elf_file_check_compression(file) ?: prepare_sections(opened, file, info_size);
    if (!error) {
        opened->dwarf = dwarf_begin_elf(opened->elf, DWARF_C_READ, NULL);
        error = opened->dwarf ? NULL : error_new("%s", dwarf_errmsg(-1));
    }
    if (error)
        dwarf_file_close(opened);
    return error_wrap(error, "not using the debug information in %s", file->path);
}

struct error *dwarf_file_afford_lines(const struct dwarf_file *opened, uint64_t offset)
{
    enum { ROW_COST = 144 }; /* in libdw, and each byte of a table can make one */
    const Elf_Data *data = elf_getdata(opened->lines, NULL);
    if (!data || !data->d_buf)
        return NULL;
    bool big_endian = elf_getident(opened->elf, NULL)[EI_DATA] == ELFDATA2MSB;
    struct cursor section = cursor_over(data->d_buf, data->d_size, big_endian);
    cursor_take(&section, offset);
    struct cursor table = dwarf_file_split_unit(&section, &(size_t){0});
    return error_wrap(budget_afford(cursor_left(&table) * ROW_COST),
                      "with a line table of %zu bytes", cursor_left(&table));
}

struct cursor dwarf_file_split_unit(struct cursor *section, size_t *offset_size)
{
    uint64_t length = cursor_u32(section);
    *offset_size = length == UINT32_MAX ? 8 : 4;
    return cursor_split(section, length == UINT32_MAX ? cursor_u64(section) : length);
}

bool dwarf_file_restart(struct dwarf_file *opened)
{
    dwarf_end(opened->dwarf);
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(opened->elf, section));)
        if (gelf_getshdr(section, &header) && header.sh_name && header.sh_type != SHT_NOBITS)
            release_pages(opened, &header);
    opened->dwarf = dwarf_begin_elf(opened->elf, DWARF_C_READ, NULL);
    return opened->dwarf;
}

void dwarf_file_close(struct dwarf_file *opened)
{
    dwarf_end(opened->dwarf);
    elf_end(opened->elf);
    VECTOR_EACH(buffer, &opened->buffers)
        free(*buffer);
    vector_deinit(&opened->buffers);
    *opened = (struct dwarf_file){0};
}
