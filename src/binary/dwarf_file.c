#include "binary/dwarf_file.h"

#include <libdeflate.h>
#include <sys/mman.h>
#include <zstd.h>

enum { COMPRESSION_ZSTD = 2, LARGEST_STORED_BLOCK = 64 * 1024, LARGEST_SECTION_GB = 4 };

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

/* libdeflate writes in order and stops at the first block or match that does not fit, so room for a
 * block more than is wanted gives the start of a stream at the cost of that much. */
static bool inflate_start(const uint8_t *packed, size_t packed_size, void *out, size_t room,
                          bool is_whole)
{
    struct libdeflate_decompressor *state = memory_check(libdeflate_alloc_decompressor());
    enum libdeflate_result result =
        libdeflate_zlib_decompress(state, packed, packed_size, out, room, NULL);
    libdeflate_free_decompressor(state);
    return result == (is_whole ? LIBDEFLATE_SUCCESS : LIBDEFLATE_INSUFFICIENT_SPACE);
}

static struct error *unpack(struct dwarf_file *opened, Elf_Scn *section, uint64_t wanted)
{
    GElf_Chdr header;
    Elf_Data *raw = elf_rawdata(section, NULL), *data = elf_getdata(section, NULL);
    if (!raw || !data || !gelf_getchdr(section, &header))
        return error_new("it is truncated");
    bool is_zstd = header.ch_type == COMPRESSION_ZSTD;
    bool is_whole =
        is_zstd || wanted >= header.ch_size || header.ch_size - wanted <= LARGEST_STORED_BLOCK;
    size_t room = is_whole ? header.ch_size : wanted + LARGEST_STORED_BLOCK;
    if (room >> 30 >= LARGEST_SECTION_GB)
        return error_new("it is larger than %d GB", LARGEST_SECTION_GB);
    void *out = xmalloc_dense(room);
    vector_push(&opened->buffers, out);
    size_t skipped = gelf_fsize(opened->elf, ELF_T_CHDR, 1, EV_CURRENT);
    const uint8_t *packed = (const uint8_t *)raw->d_buf + skipped;
    if (is_zstd ? ZSTD_decompress(out, room, packed, raw->d_size - skipped) != room
                : !inflate_start(packed, raw->d_size - skipped, out, room, is_whole))
        return error_new("it is corrupt");
    opened->is_partial |= !is_whole;
    *raw = *data = (Elf_Data){.d_buf = out,
                              .d_type = ELF_T_BYTE,
                              .d_version = EV_CURRENT,
                              .d_size = is_whole ? room : wanted,
                              .d_align = 1};
    return NULL;
}

/* Edits the section headers of our private mapping. A section without a name is not seen. */
static struct error *prepare_sections(struct dwarf_file *opened, uint64_t info_size)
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
        } else if (header.sh_flags & SHF_COMPRESSED) {
            uint64_t wanted = strcmp(name, ".debug_info") == 0 ? info_size : UINT64_MAX;
            TRY(error_wrap(unpack(opened, section, wanted), "cannot unpack %s", name));
            header.sh_flags &= ~SHF_COMPRESSED;
        }
        gelf_update_shdr(section, &header);
    }
    return NULL;
}

struct error *dwarf_file_open(struct dwarf_file *opened, const struct elf_file *file,
                              uint64_t info_size)
{
    *opened = (struct dwarf_file){.elf = elf_begin(file->fd, ELF_C_READ_MMAP_PRIVATE, NULL)};
    struct error *error = prepare_sections(opened, info_size);
    if (!error) {
        opened->dwarf = dwarf_begin_elf(opened->elf, DWARF_C_READ, NULL);
        error = opened->dwarf ? NULL : error_new("%s", dwarf_errmsg(-1));
    }
    if (error)
        dwarf_file_close(opened);
    return error_wrap(error, "not using the debug information in %s", file->path);
}

/* Takes a section's pages of the mapping out of this process. They come back when touched. */
static void release_pages(const struct dwarf_file *opened, const GElf_Shdr *header)
{
    size_t file_size, page = getpagesize();
    char *image = elf_rawfile(opened->elf, &file_size);
    if (!image || header->sh_offset > file_size || header->sh_size > file_size - header->sh_offset)
        return;
    size_t start = roundup(header->sh_offset, page);
    size_t end = (header->sh_offset + header->sh_size) / page * page;
    if (start < end)
        madvise(image + start, end - start, MADV_DONTNEED);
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
