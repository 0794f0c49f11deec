/* The functions that symbol tables name, by link-time address. */
#pragma once

#include "base/arena.h"
#include "binary/elf/elf_file.h"

enum symbol_trait {
    SYMBOL_EXPORTED = 1 << 0,
    SYMBOL_WEAK = 1 << 1,
    SYMBOL_OLD_VERSION = 1 << 2,
    SYMBOL_UNSIZED = 1 << 3,  /* its end comes from its neighbours */
    SYMBOL_UNTYPED = 1 << 4,  /* not marked as a function */
    SYMBOL_RESOLVER = 1 << 5, /* it picks the function that has this name */
    SYMBOL_DATA = 1 << 6,     /* among code, where it only ends an unsized neighbour */
    SYMBOL_DYNAMIC = 1 << 7,  /* from a table that leaves out local neighbours */
    SYMBOL_VERBATIM = 1 << 8, /* from a runtime's own list, and not mangled */
};

struct symbol {
    uint64_t start, end; /* the end is exclusive */
    const char *name;    /* as the table has it: mangled, perhaps with a version */
    uint32_t traits;
    uint32_t enclosing; /* how far back the table has a symbol that covers this start, or 0 */
};

struct symbol_alias {
    uint64_t start;
    const char *name;
};

/* A zeroed table is empty. */
struct symbol_table {
    VECTOR(struct symbol) symbols;       /* by start; of several names for one start, the best */
    VECTOR(struct symbol_alias) aliases; /* by start: the other names */
    struct arena names;                  /* those that are not in a file's own bytes */
};

/* Adds the file's .symtab, .dynsym and Go functions. The file must outlive the table. */
void symbol_table_add_elf(struct symbol_table *table, const struct elf_file *file);

/* The same, together with the symbols of its debug file, which may be NULL. */
void symbol_table_add_with_debug(struct symbol_table *table, const struct elf_file *file,
                                 const struct elf_file *debug);

/* Puts symbols that the caller has pushed in order, and keeps the best of each start. An unsized
 * one is cut at the next. */
void symbol_table_settle(struct symbol_table *table);

/* The innermost symbol that covers the address, or NULL. */
const struct symbol *symbol_table_find(const struct symbol_table *table, uint64_t link_address);

/* The other names of a symbol's start, which may repeat its own. Returns their count. */
size_t symbol_table_aliases(const struct symbol_table *table, const struct symbol *symbol,
                            const struct symbol_alias **aliases);

void symbol_table_deinit(struct symbol_table *table);

/* Finds a function that the file defines, under any of its names, without building a table. */
bool symbol_lookup(const struct elf_file *file, const char *name, struct symbol *symbol);
