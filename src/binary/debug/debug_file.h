/* Finds the files that hold an ELF file's debug information. The caller closes what is returned;
 * NULL means that there is none. A stale file is passed over, and the listener, which may be NULL,
 * is told. Nothing here uses the network. */
#pragma once

#include "binary/debug/listener.h"
#include "binary/elf/elf_file.h"

/* The separate debug file, by build ID or by .gnu_debuglink. */
struct elf_file *debug_file_open(const struct elf_file *file,
                                 const struct namer_listener *listener);

/* The file into which dwz moved what several debug files share. */
struct debug_alternate {
    const char *path;          /* in the file's bytes */
    char build_id[2 * 64 + 1]; /* or the checksum that stands for one in DWARF 5 */
};

/* False if the file's DWARF needs no other. */
bool debug_file_needs_alternate(const struct elf_file *file, struct debug_alternate *alternate);

struct elf_file *debug_file_open_alternate(const struct elf_file *file,
                                           const struct debug_alternate *alternate,
                                           const struct namer_listener *listener);

/* MiniDebugInfo: the symbols that are packed into the file's .gnu_debugdata. */
struct elf_file *debug_file_open_embedded(const struct elf_file *file,
                                          const struct namer_listener *listener);
