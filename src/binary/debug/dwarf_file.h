/* A file's DWARF as libdw sees it: only the sections that names need, inflated here because that is
 * much faster. libdw cannot see the link to an alternate file, so it never looks for one. */
#pragma once

#include <elfutils/libdw.h>

#include "binary/elf/elf_file.h"

/* A zeroed one is closed. */
struct dwarf_file {
    Dwarf *dwarf;
    Elf *elf;        /* a mapping: use it only while the file is unchanged */
    bool is_partial; /* the end of .debug_info is left out */
    Elf_Scn *lines;  /* or NULL */
    VECTOR(void *) buffers;
};

bool dwarf_file_is_in(const struct elf_file *file);

/* At least the first `info_size` bytes of .debug_info will be there. */
MUST_CHECK struct error *dwarf_file_open(struct dwarf_file *opened, const struct elf_file *file,
                                         uint64_t info_size);

/* Fails if libdw might run out of memory over the line table at that offset. */
MUST_CHECK struct error *dwarf_file_afford_lines(const struct dwarf_file *opened, uint64_t offset);

/* Steps over one of the units that most sections consist of, and gives what follows its length. */
struct cursor dwarf_file_split_unit(struct cursor *section, size_t *offset_size);

/* Frees all that libdw has built, which it never does by itself, and makes a new `dwarf`. */
bool dwarf_file_restart(struct dwarf_file *opened);

void dwarf_file_close(struct dwarf_file *opened);
