/* An ELF section that is stored compressed: with SHF_COMPRESSED, by zlib or zstd, or in the older
 * way of the .zdebug sections. */
#pragma once

#include <gelf.h>

#include "base/cursor.h"
#include "base/error.h"

/* Enough of a section's start to tell how it is compressed. */
enum { COMPRESSED_SECTION_HEADER_ROOM = sizeof(Elf64_Chdr) };

struct compressed_section {
    uint32_t method; /* an ELFCOMPRESS_* */
    uint64_t size;   /* as it claims to have when it is unpacked */
    uint64_t stored_size;
    struct cursor packed; /* failed if the section is truncated */
};

/* Whether the flags or the name say that a section is compressed. */
bool compressed_section_is_marked(const GElf_Shdr *header, const char *name);

/* Takes the bytes of a section that is so marked, or their start. False if it is not compressed
 * after all. */
bool compressed_section_parse(struct compressed_section *section, const GElf_Ehdr *file,
                              const GElf_Shdr *header, const void *bytes, size_t size);

/* Fails for a compression bomb. */
MUST_CHECK struct error *compressed_section_check(const struct compressed_section *section);

/* Unpacks all of the section, or at least its first `wanted` bytes. The caller frees `d_buf`. */
MUST_CHECK struct error *compressed_section_unpack(const struct compressed_section *section,
                                                   uint64_t wanted, Elf_Data *unpacked);
