/* The functions of a running kernel and its modules. */
#pragma once

#include "binary/names/symbols.h"

/* Fills an empty table from a file like /proc/kallsyms, unless that hides its addresses. The kernel
 * is slow to write it, so given some addresses, in rising order, the table is good for those alone.
 * Returns false if a copy made it needless to read the file. */
bool kernel_symbols_read(struct symbol_table *table, const char *path, const uint64_t *wanted,
                         size_t wanted_count);
