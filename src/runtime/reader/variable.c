#include "runtime/reader/variable.h"

#include <elf.h>

enum { MOST_RELOCATIONS = 1 << 20 };

static bool defines(const struct runtime_file *file, uint64_t entry_address, uint64_t link_address)
{
    Elf64_Sym entry;
    return file->read(file, entry_address, &entry, sizeof entry) == sizeof entry &&
           entry.st_shndx != SHN_UNDEF && entry.st_value == link_address;
}

/* The lowest word that the loader sets to the variable's address. That is one which stays so, since
 * linkers put those before the program's own data. Relocations without a symbol come first. */
static uint64_t find_pointer(const struct runtime_file *file, uint64_t link_address)
{
    Elf64_Rela entry;
    uint64_t table = file->dynamic_value(file, DT_RELA), lowest = 0;
    uint64_t symbols = file->dynamic_value(file, DT_SYMTAB);
    uint64_t count = MIN(file->dynamic_value(file, DT_RELASZ) / sizeof entry, MOST_RELOCATIONS);
    for (uint64_t i = file->dynamic_value(file, DT_RELACOUNT); i < count; i++) {
        if (file->read(file, table + i * sizeof entry, &entry, sizeof entry) < sizeof entry)
            break;
        if (!entry.r_addend && (!lowest || entry.r_offset < lowest) &&
            defines(file, symbols + ELF64_R_SYM(entry.r_info) * sizeof(Elf64_Sym), link_address))
            lowest = entry.r_offset;
    }
    return lowest;
}

struct runtime_variable runtime_variable_find(const struct runtime_file *file, const char *name)
{
    struct runtime_symbol symbol;
    if (!file->find_symbol(file, name, &symbol))
        return (struct runtime_variable){0};
    return (struct runtime_variable){
        symbol.link_address, file->dynamic_value ? find_pointer(file, symbol.link_address) : 0};
}
