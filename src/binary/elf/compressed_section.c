#include "binary/elf/compressed_section.h"

#include <inttypes.h>
#include <libdeflate.h>
#include <zstd.h>

#include "base/budget.h"
#include "base/memory.h"

enum { METHOD_ZSTD = 2 }; /* newer than our headers */
enum { LARGEST_STORED_BLOCK = 64 << 10, LARGEST_SECTION_GB = 4 };
enum { FREE_SIZE = 32 << 20, LARGEST_RATIO = 200 };

bool compressed_section_is_marked(const GElf_Shdr *header, const char *name)
{
    return header->sh_type != SHT_NOBITS &&
           (header->sh_flags & SHF_COMPRESSED || strncmp(name, ".zdebug", strlen(".zdebug")) == 0);
}

bool compressed_section_parse(struct compressed_section *section, const GElf_Ehdr *file,
                              const GElf_Shdr *header, const void *bytes, size_t size)
{
    static const char old_magic[] = {'Z', 'L', 'I', 'B'};
    *section = (struct compressed_section){ELFCOMPRESS_ZLIB, .stored_size = header->sh_size};
    struct cursor *fields = &section->packed;
    if (header->sh_flags & SHF_COMPRESSED) {
        size_t word = file->e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
        *fields = cursor_over(bytes, size, file->e_ident[EI_DATA] == ELFDATA2MSB);
        section->method = cursor_u32(fields);
        cursor_take(fields, word - sizeof(uint32_t)); /* padding */
        section->size = cursor_unsigned(fields, word);
        cursor_take(fields, word); /* the alignment */
        return true;
    }
    *fields = cursor_over(bytes, size, true);
    const uint8_t *magic = cursor_take(fields, sizeof old_magic);
    section->size = cursor_u64(fields);
    return magic && memcmp(magic, old_magic, sizeof old_magic) == 0;
}

struct error *compressed_section_check(const struct compressed_section *section)
{
    if (section->size <= FREE_SIZE ||
        (section->size - FREE_SIZE) / LARGEST_RATIO <= section->stored_size)
        return NULL;
    return error_new("it claims to decompress to %" PRIu64 " bytes, more than %d MiB plus %d times "
                     "its size",
                     section->size, FREE_SIZE >> 20, LARGEST_RATIO);
}

/* libdeflate writes in order and stops at the first block or match that does not fit, so room for a
 * block more than is wanted gives the start of a stream at the cost of that much. */
static bool inflate_start(struct cursor packed, void *out, size_t room, bool is_whole)
{
    struct libdeflate_decompressor *state = memory_check(libdeflate_alloc_decompressor());
    enum libdeflate_result result =
        libdeflate_zlib_decompress(state, packed.at, cursor_left(&packed), out, room, NULL);
    libdeflate_free_decompressor(state);
    return result == (is_whole ? LIBDEFLATE_SUCCESS : LIBDEFLATE_INSUFFICIENT_SPACE);
}

struct error *compressed_section_unpack(const struct compressed_section *section, uint64_t wanted,
                                        Elf_Data *unpacked)
{
    struct cursor packed = section->packed;
    bool is_zstd = section->method == METHOD_ZSTD;
    if (packed.failed)
        return error_new("it is truncated");
    if (!is_zstd && section->method != ELFCOMPRESS_ZLIB)
        return error_new("it is compressed by the unknown method %u", section->method);
    TRY(compressed_section_check(section));
    bool is_whole =
        is_zstd || wanted >= section->size || section->size - wanted <= LARGEST_STORED_BLOCK;
    size_t room = is_whole ? section->size : wanted + LARGEST_STORED_BLOCK;
    if (room >> 30 >= LARGEST_SECTION_GB)
        return error_new("it is larger than %d GB", LARGEST_SECTION_GB);
    TRY(budget_afford(room));
    void *out = xmalloc_dense(room);
    if (is_zstd ? ZSTD_decompress(out, room, packed.at, cursor_left(&packed)) != room
                : !inflate_start(packed, out, room, is_whole)) {
        free(out);
        return error_new("it is corrupt");
    }
    *unpacked = (Elf_Data){.d_buf = out,
                           .d_type = ELF_T_BYTE,
                           .d_version = EV_CURRENT,
                           .d_size = is_whole ? room : wanted,
                           .d_align = 1};
    return NULL;
}
