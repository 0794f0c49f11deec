/* Looks a name up among those that a binary exports, as the loader does. It reads a few words, so
 * every binary can be asked whether it is a runtime's. No allocation. */
#pragma once

#include "runtime/reader/runtime.h"

/* The link-time addresses that a 64-bit binary's dynamic section gives; 0 for those it lacks. */
struct exports {
    uint64_t gnu_hash, hash, symbols, names;
};

/* Uses only the file's `read`. */
bool exports_find(const struct exports *exports, const struct runtime_file *file, const char *name,
                  struct runtime_symbol *symbol);

struct export_entry {
    struct runtime_symbol symbol;
    uint64_t entry_address; /* link-time, of its Elf64_Sym */
};

/* The same, and where the table says so. */
bool exports_find_entry(const struct exports *exports, const struct runtime_file *file,
                        const char *name, struct export_entry *found);
