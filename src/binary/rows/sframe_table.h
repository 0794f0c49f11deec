/* A file's SFrame section, translated into DWARF CFI so that whatever walks by CFI or checks it
 * serves SFrame too. */
#pragma once

#include "base/buffer.h"
#include "binary/elf/elf_file.h"
#include "cfi/table.h"

/* Must not move once it is in use. A zeroed one is empty. */
struct sframe_table {
    struct cfi_table table;
    struct buffer frames;
};

/* False if the file has no SFrame. */
bool sframe_table_bytes(const struct elf_file *file, struct elf_bytes *contents);

/* The table has what could be read, also after a failure; no section is no failure. With
 * `is_for_walk`, preserved registers that SFrame is silent about are undefined, not unchanged. */
MUST_CHECK struct error *sframe_table_load(const struct elf_file *file, bool is_for_walk,
                                           struct sframe_table *table);

/* The same for a section by itself, of which no more than `most_rows` are read. */
MUST_CHECK struct error *sframe_table_translate(const struct arch *arch,
                                                const struct elf_bytes *contents,
                                                uint64_t most_rows, bool is_for_walk,
                                                struct sframe_table *table);

void sframe_table_deinit(struct sframe_table *table);
