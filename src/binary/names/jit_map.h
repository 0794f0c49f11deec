/* The perf-PID.map in which a runtime lists the code that it generates: "START SIZE NAME" on each
 * line, the numbers in hexadecimal. */
#pragma once

#include <sys/types.h>

#include "binary/names/symbols.h"

/* Fills an empty table. Where entries overlap, the later one holds; other lines are skipped. Anyone
 * can write to the folder of such maps, so this one must be a regular file of this user, of root,
 * or of `owner`, as whom the runtime runs. On failure, the table names nothing. */
MUST_CHECK struct error *jit_map_read(struct symbol_table *table, const char *path, uid_t owner);
