#include "binary/elf/elf_symbols.h"

static bool is_wide(const struct elf_file *file)
{
    return file->header.e_ident[EI_CLASS] == ELFCLASS64;
}

static size_t entry_size(const struct elf_file *file)
{
    return is_wide(file) ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

static struct cursor cursor_at(const struct elf_file *file, const struct elf_bytes *part,
                               size_t offset)
{
    struct cursor cursor = elf_file_cursor(file, part);
    cursor_take(&cursor, offset);
    return cursor;
}

static void read_sections(struct elf_symbols *symbols, uint32_t type)
{
    Elf *elf = symbols->file->elf;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header))
            continue;
        if (header.sh_type == type) {
            symbols->entries = elf_file_raw_section(symbols->file, section);
            symbols->names = elf_file_raw_section(symbols->file, elf_getscn(elf, header.sh_link));
        } else if (header.sh_type == SHT_GNU_versym && type == SHT_DYNSYM) {
            symbols->versions = elf_file_raw_section(symbols->file, section);
        }
    }
}

/* Nothing states the size of the dynamic symbols, but the next of the loader's tables ends them. */
static void read_segments(struct elf_symbols *symbols)
{
    static const uint64_t neighbours[] = {DT_STRTAB, DT_VERSYM, DT_HASH, DT_GNU_HASH};
    const struct elf_file *file = symbols->file;
    uint64_t start = elf_file_dynamic_value(file, DT_SYMTAB), end = UINT64_MAX;
    for (size_t i = 0; i < COUNT_OF(neighbours); i++) {
        uint64_t address = elf_file_dynamic_value(file, neighbours[i]);
        if (address > start)
            end = MIN(end, address);
    }
    if (!start || end == UINT64_MAX ||
        !elf_file_loaded(file, start, end - start, &symbols->entries))
        return;
    elf_file_loaded(file, elf_file_dynamic_value(file, DT_STRTAB),
                    elf_file_dynamic_value(file, DT_STRSZ), &symbols->names);
    uint64_t versions = elf_file_dynamic_value(file, DT_VERSYM);
    if (versions)
        elf_file_loaded(file, versions, (end - start) / entry_size(file) * sizeof(GElf_Versym),
                        &symbols->versions);
}

struct elf_symbols elf_symbols_read(const struct elf_file *file, uint32_t type)
{
    struct elf_symbols symbols = {.file = file};
    if (elf_nextscn(file->elf, NULL))
        read_sections(&symbols, type);
    else if (type == SHT_DYNSYM)
        read_segments(&symbols);
    while (symbols.names.size && symbols.names.bytes[symbols.names.size - 1])
        symbols.names.size--; /* now every name ends within the table */
    symbols.count = symbols.entries.size / entry_size(file);
    return symbols;
}

struct elf_symbol elf_symbols_get(const struct elf_symbols *symbols, size_t index)
{
    enum { VERSION_HIDDEN = 0x8000 };
    const struct elf_file *file = symbols->file;
    struct cursor entry = cursor_at(file, &symbols->entries, index * entry_size(file));
    struct cursor version = cursor_at(file, &symbols->versions, index * sizeof(GElf_Versym));
    struct elf_symbol symbol = {.name = "",
                                .is_old_version = cursor_u16(&version) & VERSION_HIDDEN};
    uint32_t name = cursor_u32(&entry);
    if (!entry.failed && name < symbols->names.size)
        symbol.name = (const char *)symbols->names.bytes + name;
    if (!is_wide(file)) {
        symbol.value = cursor_u32(&entry);
        symbol.size = cursor_u32(&entry);
    }
    uint8_t info = cursor_u8(&entry);
    symbol.type = GELF_ST_TYPE(info);
    symbol.binding = GELF_ST_BIND(info);
    cursor_u8(&entry); /* visibility */
    symbol.section = cursor_u16(&entry);
    if (is_wide(file)) {
        symbol.value = cursor_u64(&entry);
        symbol.size = cursor_u64(&entry);
    }
    return symbol;
}
