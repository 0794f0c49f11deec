#include "record/watch/lock_names.h"

#include <inttypes.h>

#include "base/hash.h"
#include "base/text.h"
#include "binary/debug/debug_file.h"
#include "binary/debug/demangle.h"
#include "binary/elf/elf_symbols.h"

/* Without a symbol, the name is the file's and the range is empty. */
struct found_symbol {
    uint32_t image;
    uint64_t start, size;
    const char *name;
};

static const struct elf_file *file_of(const struct address_space *space, uint32_t image)
{
    struct binary *binary = images_get(space->images, image)->binary;
    return binary ? binary_file(binary) : NULL;
}

/* Regions hold only code, so data is in one of the files that they show. */
static const struct code_region *region_of(const struct address_space *space, uint64_t address)
{
    VECTOR_EACH(region, &space->regions) {
        const struct elf_file *file = file_of(space, region->image);
        for (size_t i = 0; file && i < file->segments.count; i++) {
            const GElf_Phdr *segment = &file->segments.items[i];
            if (segment->p_type == PT_LOAD &&
                address - region->load_bias - segment->p_vaddr < segment->p_memsz)
                return region;
        }
    }
    return NULL;
}

static bool find_in_table(const struct elf_file *file, uint32_t type, uint64_t link_address,
                          struct elf_symbol *symbol)
{
    struct elf_symbols symbols = elf_symbols_read(file, type);
    for (size_t i = 0; i < symbols.count; i++) {
        *symbol = elf_symbols_get(&symbols, i);
        if ((symbol->type == STT_OBJECT || symbol->type == STT_FUNC) &&
            symbol->section != SHN_UNDEF && link_address - symbol->value < symbol->size)
            return true;
    }
    return false;
}

/* A namer knows no data, and opening one would hold up the recording. */
static struct found_symbol search(struct lock_names *names, const struct elf_file *file,
                                  uint32_t image, uint64_t link_address)
{
    struct elf_symbol symbol;
    bool is_found = find_in_table(file, SHT_SYMTAB, link_address, &symbol) ||
                    find_in_table(file, SHT_DYNSYM, link_address, &symbol);
    AUTO_ELF_FILE struct elf_file *debug = is_found ? NULL : debug_file_open(file, NULL);
    if (!is_found && !(debug && find_in_table(debug, SHT_SYMTAB, link_address, &symbol)))
        return (struct found_symbol){
            image, .name = string_pool_keep(&names->texts, text_base_name(file->path))};
    AUTO_FREE char *name = demangle(symbol.name);
    return (struct found_symbol){image, symbol.value, symbol.size,
                                 string_pool_keep(&names->texts, name)};
}

/* An array of locks takes one search. */
static const struct found_symbol *find(struct lock_names *names, const struct elf_file *file,
                                       uint32_t image, uint64_t link_address)
{
    uint64_t key = hash_mix(hash_mix(0, image), link_address);
    uint32_t number = map_get(&names->numbers, key);
    if (number != MAP_ABSENT)
        return &names->found.items[number];
    const struct found_symbol *last = names->found.count ? vector_last(&names->found) : NULL;
    if (!last || last->image != image || link_address - last->start >= last->size)
        vector_push(&names->found, search(names, file, image, link_address));
    map_set(&names->numbers, key, names->found.count - 1);
    return vector_last(&names->found);
}

char *lock_names_label(struct lock_names *names, const struct address_space *space,
                       const char *noun, struct ledger_lock lock)
{
    bool is_allocated = lock.place == LEDGER_LOCK_ALLOCATED;
    uint64_t address = lock.address - is_allocated;
    const struct code_region *region =
        lock.place == LEDGER_LOCK_ELSEWHERE ? NULL : region_of(space, address);
    if (!region)
        return xformat("[unnamed %s]", noun);
    uint64_t link_address = address - region->load_bias;
    const struct found_symbol *symbol =
        find(names, file_of(space, region->image), region->image, link_address);
    const char *how = is_allocated ? " allocated at" : "";
    if (link_address == symbol->start)
        return xformat("[%s%s %s]", noun, how, symbol->name);
    return xformat("[%s%s %s+0x%" PRIx64 "]", noun, how, symbol->name,
                   link_address - symbol->start);
}

void lock_names_deinit(struct lock_names *names)
{
    map_deinit(&names->numbers);
    vector_deinit(&names->found);
    string_pool_deinit(&names->texts);
}
