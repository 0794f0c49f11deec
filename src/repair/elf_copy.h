/* Writes a copy of an executable or a shared library with new unwind tables.
 *
 * No code or data moves. One read-only segment follows all the others, with what had to make way
 * for its header, the .eh_frame and the .eh_frame_hdr. Its addresses and file offsets differ by as
 * much as those of the first segment, because older loaders and profilers count on that. */
#pragma once

#include "binary/elf/elf_headers.h"
#include "cfi/writer.h"

struct elf_copy {
    struct cfi_writer writer; /* for the caller to fill */

    const struct elf_file *file;
    struct elf_headers headers;
    struct buffer original, tail;
    uint32_t segment_type; /* of the header that leads to what is added */
    Elf64_Phdr segment;    /* the new one, with which the tail starts */
    bool has_moved_table;  /* the table of segments is in the tail too, where strip breaks it */
};

/* The file must outlive the copy. Release it also after a failure. */
MUST_CHECK struct error *elf_copy_init(struct elf_copy *copy, struct elf_file *file);
void elf_copy_deinit(struct elf_copy *copy);

/* Empties the range of an FDE in the old .eh_frame. A static executable registers that table at
 * start-up, and its unwinder looks there first. */
void elf_copy_empty_fde(struct elf_copy *copy, const struct fde *fde);

/* Finishes the writer and writes the copy. The stream must be able to seek. */
MUST_CHECK struct error *elf_copy_write(struct elf_copy *copy, FILE *stream);

/* These two add one section of another kind instead, with a program header of its own type. */
MUST_CHECK struct error *elf_copy_init_for(struct elf_copy *copy, struct elf_file *file,
                                           uint32_t segment_type);
MUST_CHECK struct error *elf_copy_write_section(struct elf_copy *copy, const char *name,
                                                const struct buffer *contents, FILE *stream);
