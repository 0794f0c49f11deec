#include "binary/names/plt.h"

#include "base/search.h"
#include "base/sort.h"
#include "binary/elf/elf_symbols.h"

struct plt_entry {
    uint64_t start;
    struct plt_stub stub;
};

static void read_entries(struct plt *plt)
{
    static const char *const sections[] = {".plt", ".plt.got", ".plt.sec", ".plt.bnd", ".iplt"};
    if (!arch_knows_code(plt->file->arch))
        return;
    for (size_t i = 0; i < COUNT_OF(sections); i++) {
        struct elf_bytes code;
        if (!elf_file_section(plt->file, sections[i], &code))
            continue;
        for (size_t at = 0; at < code.size; at += vector_last(&plt->entries)->stub.size) {
            struct plt_entry entry = {.start = code.link_address + at};
            entry.stub =
                plt->file->arch->read_plt_stub(code.bytes + at, code.size - at, entry.start);
            vector_push(&plt->entries, entry);
        }
    }
    vector_sort_by(&plt->entries, start);
}

static Elf_Data *relocations(const struct elf_file *file, const char *name)
{
    GElf_Shdr header;
    return elf_getdata(elf_file_find_section(file, name, &header), NULL);
}

static bool find_relocation(const struct elf_file *file, const struct plt_stub *stub,
                            GElf_Rela *found)
{
    /* The last can be very long, and has those with symbols at its end. */
    static const char *const sections[] = {".rela.plt", ".rela.iplt", ".rela.dyn"};
    if (stub->kind == PLT_BY_INDEX)
        return gelf_getrela(relocations(file, sections[0]), stub->target, found);
    for (size_t i = 0; i < COUNT_OF(sections); i++) {
        Elf_Data *data = relocations(file, sections[i]);
        for (size_t index = data ? data->d_size / sizeof(Elf64_Rela) : 0; index--;)
            if (gelf_getrela(data, index, found) && found->r_offset == stub->target)
                return true;
    }
    return false;
}

const char *plt_target(struct plt *plt, const struct symbol_table *symbols, uint64_t link_address)
{
    if (!plt->is_read && plt->file->arch)
        read_entries(plt);
    plt->is_read = true;
    size_t count = count_at_most(plt->entries.items, plt->entries.count, start, link_address);
    const struct plt_entry *entry = count ? &plt->entries.items[count - 1] : NULL;
    GElf_Rela relocation;
    if (!entry || link_address - entry->start >= entry->stub.size ||
        entry->stub.kind == PLT_OTHER || !find_relocation(plt->file, &entry->stub, &relocation))
        return NULL;
    if (GELF_R_SYM(relocation.r_info)) {
        struct elf_symbols dynamic = elf_symbols_read(plt->file, SHT_DYNSYM);
        const char *name = elf_symbols_get(&dynamic, GELF_R_SYM(relocation.r_info)).name;
        return *name ? name : NULL;
    }
    /* The file's own indirect function: the addend is its resolver, which bears its name. */
    const struct symbol *resolver = symbol_table_find(symbols, relocation.r_addend);
    return resolver && resolver->start == (uint64_t)relocation.r_addend ? resolver->name : NULL;
}

void plt_deinit(struct plt *plt)
{
    vector_deinit(&plt->entries);
}
