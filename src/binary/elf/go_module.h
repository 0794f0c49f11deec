/* Finds the tables of the Go runtime in a file. No section need name them, but the runtime keeps a
 * record of where they are, its `moduledata`, and stripping leaves that. */
#pragma once

#include "binary/elf/elf_file.h"

/* Without a table, all but `is_sought` is zero. */
struct go_module {
    bool is_sought;
    struct elf_bytes table;        /* of functions: the `pclntab` */
    uint64_t text_start, text_end; /* of Go's own code, which other code may precede */
    uint64_t function_data;        /* the base of the functions' offsets to data; 0 if unknown */
};

/* It is sought once, and belongs to the file. */
const struct go_module *go_module_of(const struct elf_file *file);
