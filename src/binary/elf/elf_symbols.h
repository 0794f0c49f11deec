/* The entries of one ELF symbol table, of either class and byte order. It points into the file's
 * bytes. A table that is missing or corrupt has no entries. */
#pragma once

#include "binary/elf/elf_file.h"

struct elf_symbols {
    const struct elf_file *file;
    size_t count;
    struct elf_bytes entries, names, versions;
};

struct elf_symbol {
    const char *name;
    uint64_t value, size;
    uint16_t section;
    uint8_t type, binding;
    bool is_old_version; /* known only in SHT_DYNSYM */
};

/* `type` is SHT_SYMTAB or SHT_DYNSYM. The latter needs no section headers. */
struct elf_symbols elf_symbols_read(const struct elf_file *file, uint32_t type);

/* Past the end, a symbol with no name. */
struct elf_symbol elf_symbols_get(const struct elf_symbols *symbols, size_t index);
