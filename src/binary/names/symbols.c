#include "binary/names/symbols.h"

#include "base/search.h"
#include "base/sort.h"
#include "binary/elf/elf_symbols.h"
#include "binary/elf/frame_tables.h"
#include "binary/names/go_functions.h"

/* The end of the section of code, or without sections the segment, that holds a symbol; else 0. */
static uint64_t code_end(const struct elf_file *file, const struct elf_symbol *entry)
{
    GElf_Shdr header;
    if (entry->section == SHN_UNDEF ||
        (entry->section >= SHN_LORESERVE && entry->section != SHN_XINDEX))
        return 0;
    bool has_section = entry->section != SHN_XINDEX &&
                       gelf_getshdr(elf_getscn(file->elf, entry->section), &header);
    if (has_section && entry->value - header.sh_addr < header.sh_size)
        return header.sh_flags & SHF_EXECINSTR ? header.sh_addr + header.sh_size : 0;
    /* Tools that add or remove sections leave wrong numbers in .dynsym. */
    if (has_section && entry->type != STT_FUNC && entry->type != STT_GNU_IFUNC)
        return 0;
    const GElf_Phdr *segment = elf_file_segment_at(file, entry->value);
    return segment && (segment->p_flags & PF_X) ? segment->p_vaddr + segment->p_filesz : 0;
}

/* The assembler's own marks: temporary labels, and the mapping symbols of some machines. */
static bool is_mark(const char *name)
{
    return !name[0] || name[0] == '$' || strncmp(name, ".L", 2) == 0;
}

static bool convert(const struct elf_file *file, const struct elf_symbol *entry,
                    struct symbol *symbol)
{
    static const uint32_t type_traits[STT_HIPROC + 1] = {
        [STT_NOTYPE] = SYMBOL_UNTYPED,
        [STT_OBJECT] = SYMBOL_DATA,
        [STT_GNU_IFUNC] = SYMBOL_RESOLVER,
    };
    uint32_t traits = type_traits[entry->type];
    if (!traits && entry->type != STT_FUNC)
        return false;
    uint64_t limit = code_end(file, entry);
    if (limit <= entry->value || (traits == SYMBOL_UNTYPED && is_mark(entry->name)))
        return false;
    traits |= (entry->binding != STB_LOCAL ? SYMBOL_EXPORTED : 0) |
              (entry->binding == STB_WEAK ? SYMBOL_WEAK : 0) |
              (entry->is_old_version ? SYMBOL_OLD_VERSION : 0) | (entry->size ? 0 : SYMBOL_UNSIZED);
    if (entry->size && entry->size < limit - entry->value)
        limit = entry->value + entry->size;
    *symbol = (struct symbol){entry->value, limit, entry->name, traits};
    return true;
}

static void push_table(struct symbol_table *table, const struct elf_file *file, uint32_t type)
{
    struct elf_symbols entries = elf_symbols_read(file, type);
    vector_reserve(&table->symbols, entries.count);
    for (size_t i = 0; i < entries.count; i++) {
        struct elf_symbol entry = elf_symbols_get(&entries, i);
        struct symbol symbol;
        if (!convert(file, &entry, &symbol))
            continue;
        symbol.traits |= type == SHT_DYNSYM ? SYMBOL_DYNAMIC : 0;
        vector_push(&table->symbols, symbol);
    }
}

static void push_go_functions(struct symbol_table *table, const struct elf_file *file)
{
    struct go_functions functions = go_functions_read(file);
    struct symbol symbol;
    for (size_t i = 0; i < functions.count; i++)
        if (go_functions_get(&functions, i, &symbol))
            vector_push(&table->symbols, symbol);
}

static bool is_old_version(const struct symbol *symbol)
{
    const char *version = strchr(symbol->name, '@');
    return (symbol->traits & SYMBOL_OLD_VERSION) || (version && version[1] != '@');
}

/* Lower for the alias that a programmer is likelier to have typed. Exported names come first, so
 * that a debug file, which adds only local ones, does not change the choice. */
static uint64_t obscurity(const struct symbol *symbol)
{
    enum { FIELD_BITS = 12, FIELD_MAX = (1 << FIELD_BITS) - 1 };
    uint64_t rank = (bool)(symbol->traits & SYMBOL_DATA);
    rank = rank << 1 | ((symbol->traits & SYMBOL_UNTYPED) && (symbol->traits & SYMBOL_UNSIZED));
    rank = rank << 1 | !(symbol->traits & SYMBOL_EXPORTED);
    rank = rank << 1 | (bool)(symbol->traits & SYMBOL_UNSIZED);
    rank = rank << 1 | is_old_version(symbol);
    rank = rank << 1 | !(symbol->traits & SYMBOL_RESOLVER);
    rank = rank << 1 | (strncmp(symbol->name, "__GI_", 5) == 0);   /* GNU's internal twin */
    rank = rank << 1 | (strncmp(symbol->name, "__vdso_", 7) != 0); /* the other is its caller's */
    rank = rank << FIELD_BITS | MIN(strspn(symbol->name, "_"), FIELD_MAX);
    rank = rank << 1 | (bool)(symbol->traits & SYMBOL_WEAK);
    return rank << FIELD_BITS | MIN(strcspn(symbol->name, "@"), FIELD_MAX);
}

static bool has_better_name(const struct symbol *a, const struct symbol *b)
{
    uint64_t rank_a = obscurity(a), rank_b = obscurity(b);
    if (rank_a != rank_b)
        return rank_a < rank_b;
    int order = strcasecmp(a->name, b->name);
    return order ? order < 0 : strcmp(a->name, b->name) > 0; /* lower case first */
}

/* Of two symbols with one start and two sizes, only the larger one's name fits all the code. */
static bool is_better_alias(const struct symbol *a, const struct symbol *b)
{
    if ((a->traits ^ b->traits) & SYMBOL_VERBATIM)
        return a->traits & SYMBOL_VERBATIM;
    if (!((a->traits | b->traits) & SYMBOL_UNSIZED) && a->end != b->end)
        return a->end > b->end;
    /* A full table repeats the dynamic one, and comparing all those twins' names would be slow. */
    if ((a->traits & SYMBOL_DYNAMIC) && (b->traits & SYMBOL_EXPORTED) &&
        !(b->traits & SYMBOL_DYNAMIC))
        return false;
    return has_better_name(a, b);
}

static void merge_alias(struct symbol_table *table, struct symbol *kept, const struct symbol *alias)
{
    bool replaces = is_better_alias(alias, kept);
    struct symbol loser = replaces ? *kept : *alias;
    if (replaces)
        *kept = *alias;
    if (!(kept->traits & SYMBOL_VERBATIM) && !(loser.traits & (SYMBOL_UNTYPED | SYMBOL_DATA)))
        vector_push(&table->aliases, (struct symbol_alias){loser.start, loser.name});
    if ((kept->traits & SYMBOL_UNSIZED) && !(loser.traits & SYMBOL_UNSIZED)) {
        kept->end = loser.end;
        kept->traits &= ~SYMBOL_UNSIZED;
    }
    if (kept->traits & SYMBOL_UNSIZED)
        kept->traits &= loser.traits | ~SYMBOL_DYNAMIC;
}

static void merge_aliases(struct symbol_table *table)
{
    struct symbol *kept = table->symbols.items;
    size_t count = 0;
    vector_sort_by(&table->symbols, start);
    VECTOR_EACH(symbol, &table->symbols) {
        if (count && kept[count - 1].start == symbol->start)
            merge_alias(table, &kept[count - 1], symbol);
        else
            kept[count++] = *symbol;
    }
    table->symbols.count = count;
    vector_sort_by(&table->aliases, start);
}

/* The symbol itself or the nearest around it that covers the address, or NULL. */
static struct symbol *find_outward(struct symbol *symbol, uint64_t link_address)
{
    while (symbol && link_address >= symbol->end)
        symbol = symbol->enclosing ? symbol - symbol->enclosing : NULL;
    return symbol;
}

/* Without a size, only the CFI tells a function from nameless code after it. Returns whether an FDE
 * covers the symbol. */
static bool cut_at_fde(struct symbol *symbol, const struct cfi_table *frames)
{
    struct fde fde;
    if (cfi_table_find_fde(frames, symbol->start, &fde) == CFI_OK) {
        symbol->end = MIN(symbol->end, fde.end);
        return true;
    }
    size_t next = cfi_table_after(frames, symbol->start);
    if (next < frames->count)
        symbol->end = MIN(symbol->end, cfi_table_start(frames, next));
    if (symbol->traits & SYMBOL_DYNAMIC)
        symbol->end = symbol->start + 1; /* any number of stripped functions may follow */
    return false;
}

/* Whether an unsized symbol is just a place in the function around it. */
static bool is_label(const struct symbol *symbol, const struct symbol *around, bool shares_fde)
{
    if (!around || !(symbol->traits & SYMBOL_UNTYPED))
        return false;
    if (!(around->traits & SYMBOL_UNSIZED))
        return true;
    size_t length = strlen(around->name); /* NASM calls its local labels FUNCTION.LABEL */
    return !(symbol->traits & SYMBOL_EXPORTED) &&
           (shares_fde ||
            (strncmp(symbol->name, around->name, length) == 0 && symbol->name[length] == '.'));
}

static void settle(struct symbol_table *table, const struct cfi_table *frames)
{
    merge_aliases(table);
    struct symbol *kept = table->symbols.items;
    size_t count = 0;
    VECTOR_EACH(symbol, &table->symbols) {
        struct symbol *around = count ? find_outward(&kept[count - 1], symbol->start) : NULL;
        if (symbol->traits & SYMBOL_UNSIZED) {
            if (is_label(symbol, around, cut_at_fde(symbol, frames)))
                continue;
            if (around)
                symbol->end = MIN(symbol->end, around->end);
        }
        if (around && (around->traits & SYMBOL_UNSIZED)) {
            around->end = symbol->start;
            around = find_outward(around, symbol->start);
        }
        if (symbol->traits & SYMBOL_DATA)
            continue;
        symbol->enclosing = around ? &kept[count] - around : 0;
        kept[count++] = *symbol;
    }
    table->symbols.count = count;
}

void symbol_table_settle(struct symbol_table *table)
{
    settle(table, &(struct cfi_table){0});
}

static bool has_unsized(const struct symbol_table *table)
{
    VECTOR_EACH(symbol, &table->symbols)
        if ((symbol->traits & (SYMBOL_UNSIZED | SYMBOL_DATA)) == SYMBOL_UNSIZED)
            return true;
    return false;
}

void symbol_table_add_with_debug(struct symbol_table *table, const struct elf_file *file,
                                 const struct elf_file *debug)
{
    push_table(table, file, SHT_SYMTAB);
    push_go_functions(table, file);
    if (debug)
        push_table(table, debug, SHT_SYMTAB);
    push_table(table, file, SHT_DYNSYM);
    AUTO(cfi_table_deinit) struct cfi_table frames = {0};
    if (file->arch && has_unsized(table))
        frame_table_load_eh(file, &frames);
    settle(table, &frames);
}

void symbol_table_add_elf(struct symbol_table *table, const struct elf_file *file)
{
    symbol_table_add_with_debug(table, file, NULL);
}

const struct symbol *symbol_table_find(const struct symbol_table *table, uint64_t link_address)
{
    size_t count = count_at_most(table->symbols.items, table->symbols.count, start, link_address);
    return count ? find_outward(&table->symbols.items[count - 1], link_address) : NULL;
}

size_t symbol_table_aliases(const struct symbol_table *table, const struct symbol *symbol,
                            const struct symbol_alias **aliases)
{
    size_t end = count_at_most(table->aliases.items, table->aliases.count, start, symbol->start);
    size_t first = end;
    while (first && table->aliases.items[first - 1].start == symbol->start)
        first--;
    *aliases = end ? &table->aliases.items[first] : NULL;
    return end - first;
}

void symbol_table_deinit(struct symbol_table *table)
{
    vector_deinit(&table->aliases);
    vector_deinit(&table->symbols);
    arena_deinit(&table->names);
}

static bool lookup_in(const struct elf_file *file, uint32_t type, const char *name,
                      struct symbol *symbol)
{
    struct elf_symbols entries = elf_symbols_read(file, type);
    size_t length = strlen(name);
    bool found = false;
    for (size_t i = 0; i < entries.count && (!found || is_old_version(symbol)); i++) {
        struct elf_symbol entry = elf_symbols_get(&entries, i);
        if (entry.type != STT_OBJECT && strncmp(entry.name, name, length) == 0 &&
            (!entry.name[length] || entry.name[length] == '@'))
            found |= convert(file, &entry, symbol);
    }
    if (found && (symbol->traits & SYMBOL_UNSIZED))
        symbol->end = symbol->start + 1;
    return found;
}

static bool lookup_in_go(const struct elf_file *file, const char *name, struct symbol *symbol)
{
    struct go_functions functions = go_functions_read(file);
    for (size_t i = 0; i < functions.count; i++)
        if (strcmp(go_functions_name(&functions, i), name) == 0)
            return go_functions_get(&functions, i, symbol);
    return false;
}

bool symbol_lookup(const struct elf_file *file, const char *name, struct symbol *symbol)
{
    return lookup_in(file, SHT_DYNSYM, name, symbol) || lookup_in(file, SHT_SYMTAB, name, symbol) ||
           lookup_in_go(file, name, symbol);
}
