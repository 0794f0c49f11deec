/* Makes a file's packed table, and measures it beside the other formats. */
#pragma once

#include "base/buffer.h"
#include "binary/rows/row_sources.h"

struct pack {
    struct buffer table;
    size_t row_counts[ROW_CORRECTED + 1]; /* by origin */
    size_t sframe_size, unsayable_rows;   /* if the same rows were written as SFrame */
};

/* With `infers`, rows from the code fill the gaps of the file's tables, and replace the rows that
 * they prove wrong. Release the pack also after a failure. */
MUST_CHECK struct error *pack_make(struct pack *pack, struct row_sources *sources, bool infers);
void pack_deinit(struct pack *pack);

/* Writes a copy of a linked file with the table in it. */
MUST_CHECK struct error *pack_embed(const struct pack *pack, struct elf_file *file, FILE *stream,
                                    bool *can_be_stripped);
