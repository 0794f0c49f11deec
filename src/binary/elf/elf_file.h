/* An open ELF file: its identity, segments and sections.
 *
 * Bytes are read, not mapped, and stay until the file is closed: a file that is rewritten under us
 * can neither fault nor change what we already have. Not for use by two threads at once. */
#pragma once

#include <gelf.h>
#include <sys/stat.h>

#include "arch/arch.h"
#include "base/cursor.h"
#include "base/error.h"
#include "base/vector.h"

struct elf_file {
    char *path; /* for messages and for finding debug files; it may no longer lead here */
    int fd;
    int root_fd; /* the root folder of the process that has it, if that is not ours; or -1 */
    Elf *elf;
    struct stat status; /* when it was opened */
    GElf_Ehdr header;
    const struct arch *arch; /* NULL for a machine that backstay does not know */
    char *build_id;          /* in hexadecimal, or "" */
    VECTOR(GElf_Phdr) segments;
    void *mapping;
    struct elf_unpacked *unpacked; /* the compressed sections that were asked for */
    struct go_module *go_module;   /* see go_module.h */
};

/* Part of a file. */
struct elf_bytes {
    const uint8_t *bytes;
    size_t size;
    uint64_t link_address;
};

MUST_CHECK struct error *elf_file_open(const char *path, struct elf_file **opened);

/* Takes the descriptor, also on failure. */
MUST_CHECK struct error *elf_file_adopt(int fd, const char *path, struct elf_file **opened);

/* Copies the bytes. */
MUST_CHECK struct error *elf_file_from_memory(const void *bytes, size_t size, const char *name,
                                              struct elf_file **opened);

/* Accepts NULL. */
void elf_file_close(struct elf_file *file);

static inline void elf_file_close_indirect(struct elf_file **file)
{
    elf_file_close(*file);
}

#define AUTO_ELF_FILE AUTO(elf_file_close_indirect)

/* For the commands that judge a file: fails if its machine is unknown, parts of it are cut off, or
 * a section is a compression bomb. */
MUST_CHECK struct error *elf_file_require_sound(const struct elf_file *file);

/* Fails if a section is a compression bomb. elf_file_section takes such a one for empty. */
MUST_CHECK struct error *elf_file_check_compression(const struct elf_file *file);

/* Whether nobody has written to the file since it was opened. */
bool elf_file_is_unchanged(const struct elf_file *file);

/* NULL if there is no such section. */
Elf_Scn *elf_file_find_section(const struct elf_file *file, const char *name, GElf_Shdr *header);

/* A section's contents, decompressed. False if it has none. A .debug_X may be a .zdebug_X. */
bool elf_file_section(const struct elf_file *file, const char *name, struct elf_bytes *contents);

/* The same, or an empty cursor. */
struct cursor elf_file_section_cursor(const struct elf_file *file, const char *name);

/* A section's contents, decompressed, in the file's byte order whatever its type; or none. */
struct elf_bytes elf_file_raw_section(const struct elf_file *file, Elf_Scn *section);

/* A cursor over part of the file, in the file's byte order. */
static inline struct cursor elf_file_cursor(const struct elf_file *file,
                                            const struct elf_bytes *part)
{
    return cursor_over(part->bytes, part->size, file->header.e_ident[EI_DATA] == ELFDATA2MSB);
}

/* The first segment of a PT_* type, or NULL. */
const GElf_Phdr *elf_file_find_segment(const struct elf_file *file, uint32_t type);

/* The value of the first dynamic entry with a DT_* tag, or 0. */
uint64_t elf_file_dynamic_value(const struct elf_file *file, uint64_t wanted);

/* The loaded segment whose bytes in the file include the address, or NULL. */
const GElf_Phdr *elf_file_segment_at(const struct elf_file *file, uint64_t link_address);

/* Up to `size` loaded bytes, as far as their segment goes. False if there are none. */
bool elf_file_loaded(const struct elf_file *file, uint64_t link_address, size_t size,
                     struct elf_bytes *contents);

/* The same for a few bytes, into the caller's buffer. Returns how many. */
size_t elf_file_peek(const struct elf_file *file, uint64_t link_address, void *out, size_t size);

/* The whole file mapped, for sparse reading of large parts; NULL if it has changed. Ask again
 * before each use: touching the mapping of a truncated file is fatal. */
const uint8_t *elf_file_map(struct elf_file *file);
