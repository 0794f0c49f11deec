/* The headers of a 64-bit ELF file in a form that can be edited, and written into another file. */
#pragma once

#include "base/buffer.h"
#include "binary/elf/elf_file.h"

struct elf_headers {
    Elf64_Ehdr file;
    VECTOR(Elf64_Phdr) segments;
    VECTOR(Elf64_Shdr) sections; /* by index, with the null one; or empty */
    size_t names_index;          /* of the section that holds their names */
};

/* Release the headers also after a failure. */
MUST_CHECK struct error *elf_headers_read(Elf *elf, struct elf_headers *headers);
void elf_headers_deinit(struct elf_headers *headers);

/* Stores structures of a libelf type in the file's byte order. */
void elf_headers_encode(const struct elf_headers *headers, Elf_Type type, const void *items,
                        size_t size, void *out);

/* Appends the table of sections, if there is one, to bytes that start at `file_offset`, and notes
 * in the file header where it is. */
void elf_headers_append_sections(struct elf_headers *headers, struct buffer *out,
                                 uint64_t file_offset);

/* Stores the table of segments, and notes in the file header that it is at `file_offset`. */
void elf_headers_store_segments(struct elf_headers *headers, void *out, uint64_t file_offset);

/* Appends zeros up to a multiple of the alignment. */
void elf_pad(struct buffer *out, size_t alignment);
