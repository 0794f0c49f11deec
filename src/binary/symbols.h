/* The functions that symbol tables name, by link-time address. */
#pragma once

#include "base/arena.h"
#include "binary/elf_file.h"

struct symbol {
    uint64_t start, end; /* the end is exclusive */
    const char *name;    /* as the table has it: mangled, perhaps with a version */
};

/* A zeroed table is empty. */
struct symbol_table {
    VECTOR(struct symbol) symbols; /* by start; of several names for one start, the best */
    struct arena names;            /* those that are not in a file's own bytes */
};

/* Adds the file's .symtab and .dynsym. The file must outlive the table. */
void symbol_table_add_elf(struct symbol_table *table, const struct elf_file *file);

/* The symbol that covers the address, or NULL. */
const struct symbol *symbol_table_find(const struct symbol_table *table, uint64_t link_address);

void symbol_table_deinit(struct symbol_table *table);

/* Finds a function that the file defines, under any of its names, without building a table. */
bool symbol_lookup(const struct elf_file *file, const char *name, struct symbol *symbol);
