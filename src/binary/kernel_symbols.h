/* The functions of a running kernel and its modules. */
#pragma once

#include "binary/symbols.h"

/* Fills an empty table from a file like /proc/kallsyms, unless that hides its addresses. The kernel
 * is slow to write it, so reading stops once the addresses from `lowest` to `highest` are named. */
void kernel_symbols_read(struct symbol_table *table, const char *path, uint64_t lowest,
                         uint64_t highest);
