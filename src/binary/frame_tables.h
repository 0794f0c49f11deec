/* Finds the call frame information in an ELF file, whose machine must be known.
 * A table points into the file's bytes. Where the file has none, the table is left empty. */
#pragma once

#include "binary/elf_file.h"
#include "cfi/table.h"

/* Needs neither .eh_frame_hdr nor section headers. */
void frame_table_load_eh(const struct elf_file *file, struct cfi_table *table);

void frame_table_load_debug(const struct elf_file *file, struct cfi_table *table);
