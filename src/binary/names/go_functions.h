/* The table of functions that the Go runtime needs for itself, and that stripping therefore leaves.
 * The formats of Go 1.18 and later are known. */
#pragma once

#include "base/cursor.h"
#include "binary/names/symbols.h"

struct go_functions {
    size_t count; /* 0 for a file without such a table */
    struct cursor names, values, functions;
    uint64_t text_start;
    uint8_t instruction_unit;
};

struct go_functions go_functions_read(const struct elf_file *file);

/* "" if the entry is corrupt. */
const char *go_functions_name(const struct go_functions *table, size_t index);

/* False if the entry is corrupt or describes no code. */
bool go_functions_get(const struct go_functions *table, size_t index, struct symbol *symbol);
