/* Entries share CIEs, rows share rules, and an index can list anything many times, so a small table
 * can stand for a vast listing. Whoever is about to go through all of a table measures it first.
 *
 * A unit of effort is a row, one of its rules, or a byte of instructions or of an expression. */
#pragma once

#include "cfi/packed.h"
#include "cfi/table.h"

enum {
    EFFORT_FREE = 1 << 20, /* what any table may take, however small */
    EFFORT_PER_CFI_BYTE = 16,
    EFFORT_PER_PACKED_BYTE = 256,
};

/* The table fills the gaps of `earlier_count` others, and an FDE is run again for each piece that
 * they leave of it. `stored_size` is what the table takes in its file. */
bool effort_suits_cfi(const struct cfi_table *table, const struct cfi_table *const *earlier,
                      size_t earlier_count, uint64_t stored_size);

bool effort_suits_packed(const struct packed_table *table);
