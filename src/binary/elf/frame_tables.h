/* Finds the call frame information in an ELF file, whose machine must be known.
 * A table points into the file's bytes. Where the file has none, the table is left empty. */
#pragma once

#include "binary/elf/elf_file.h"
#include "cfi/table.h"

/* Needs neither .eh_frame_hdr nor section headers. */
void frame_table_load_eh(const struct elf_file *file, struct cfi_table *table);

void frame_table_load_debug(const struct elf_file *file, struct cfi_table *table);

/* For whoever is about to go through all the rows of tables, each of which fills the gaps of those
 * before it. Fails if that would take far longer than their sizes suggest. */
MUST_CHECK struct error *frame_tables_admit(const struct elf_file *file,
                                            struct cfi_table *const *tables, size_t count);
