#include "binary/elf/object.h"

#include <inttypes.h>

#include "base/search.h"
#include "binary/elf/elf_headers.h"

/* Every address fits in 31 bits, as code that is not position-independent needs, and none is a
 * number that code is likely to hold for another reason. */
enum {
    IMAGE_START = 0x2b5d0000,
    IMAGE_LIMIT = 1 << 30,
    OUTSIDE = IMAGE_START + IMAGE_LIMIT, /* zeroed data and the global offset table */
    SECTION_GAP = 16,                    /* keeps the end of one apart from the start of the next */
    LARGEST_ALIGNMENT = 64,
};

/* The segments, in order; the last is for what is not loaded. */
static const uint32_t segment_flags[] = {PF_R | PF_X, PF_R, PF_R | PF_W, 0};

struct linked_symbol {
    uint64_t address;
    const char *name;
};

/* A copy of a table of strings, which lasts as long as the layout. */
struct names {
    const char *text;
    size_t size;
};

struct linker {
    const struct elf_file *object;
    struct object_layout *layout;
    struct elf_headers headers;
    struct names section_names;
    struct buffer image;
    VECTOR(struct linked_symbol) symbols; /* by number */
};

static void linker_deinit(struct linker *linker)
{
    elf_headers_deinit(&linker->headers);
    buffer_deinit(&linker->image);
    vector_deinit(&linker->symbols);
}

static struct names keep_names(struct linker *linker, size_t section_index)
{
    Elf_Data *data = elf_rawdata(elf_getscn(linker->object->elf, section_index), NULL);
    if (!data || !data->d_buf)
        return (struct names){0};
    return (struct names){arena_text(&linker->layout->names, data->d_buf, data->d_size),
                          data->d_size};
}

static const char *name_at(struct names names, size_t offset)
{
    return offset < names.size ? names.text + offset : "";
}

static uint32_t flags_of(const Elf64_Shdr *section)
{
    if (!(section->sh_flags & SHF_ALLOC))
        return 0;
    if (section->sh_flags & SHF_EXECINSTR)
        return PF_R | PF_X;
    return section->sh_flags & SHF_WRITE ? PF_R | PF_W : PF_R;
}

static bool has_contents(const Elf64_Shdr *section)
{
    return section->sh_type != SHT_NULL && section->sh_type != SHT_NOBITS &&
           section->sh_type != SHT_RELA;
}

static struct error *place_section(struct linker *linker, size_t index)
{
    Elf64_Shdr *section = &linker->headers.sections.items[index];
    Elf_Scn *source = elf_getscn(linker->object->elf, index);
    if (section->sh_flags & SHF_COMPRESSED && elf_compress(source, 0, 0) >= 0)
        section->sh_flags &= ~(uint64_t)SHF_COMPRESSED;
    Elf_Data *data = elf_rawdata(source, NULL);
    if (!data || (data->d_size && !data->d_buf))
        return error_new("its section %zu is truncated or corrupt", index);
    if (linker->image.size + data->d_size > IMAGE_LIMIT)
        return error_new("it is over the limit of 1 GiB for an object file");
    elf_pad(&linker->image, LARGEST_ALIGNMENT);
    section->sh_offset = linker->image.size;
    section->sh_size = data->d_size;
    section->sh_addr = flags_of(section) ? IMAGE_START + section->sh_offset : 0;
    buffer_bytes(&linker->image, data->d_buf, data->d_size);
    memset(buffer_extend(&linker->image, SECTION_GAP), 0, SECTION_GAP);
    if (flags_of(section))
        vector_push(&linker->layout->sections,
                    (struct object_section){section->sh_addr, section->sh_addr + section->sh_size,
                                            name_at(linker->section_names, section->sh_name)});
    return NULL;
}

static struct error *place_sections(struct linker *linker, uint32_t flags)
{
    size_t start = linker->image.size;
    for (size_t i = 1; i < linker->headers.sections.count; i++) {
        const Elf64_Shdr *section = &linker->headers.sections.items[i];
        if (has_contents(section) && flags_of(section) == flags)
            TRY(place_section(linker, i));
    }
    size_t size = linker->image.size - start;
    if (flags && size)
        vector_push(&linker->headers.segments, (Elf64_Phdr){.p_type = PT_LOAD,
                                                            .p_flags = flags,
                                                            .p_offset = start,
                                                            .p_vaddr = IMAGE_START + start,
                                                            .p_filesz = size,
                                                            .p_memsz = size});
    return NULL;
}

/* The section's data and header, by type: an object has one table of symbols. */
static Elf_Data *find_data(struct linker *linker, uint32_t type, const Elf64_Shdr **header)
{
    for (size_t i = 1; i < linker->headers.sections.count; i++) {
        *header = &linker->headers.sections.items[i];
        if ((*header)->sh_type == type)
            return elf_getdata(elf_getscn(linker->object->elf, i), NULL);
    }
    return NULL;
}

/* The section with contents that defines the symbol, or NULL. */
static const Elf64_Shdr *home_of(const struct linker *linker, const GElf_Sym *symbol,
                                 Elf32_Word large_index)
{
    size_t index = symbol->st_shndx == SHN_XINDEX     ? large_index
                   : symbol->st_shndx < SHN_LORESERVE ? symbol->st_shndx
                                                      : SHN_UNDEF;
    if (index >= linker->headers.sections.count)
        return NULL;
    const Elf64_Shdr *section = &linker->headers.sections.items[index];
    return section->sh_type == SHT_NULL ? NULL : section;
}

static void place_symbols(struct linker *linker)
{
    const Elf64_Shdr *table = NULL;
    Elf_Data *large_indices = find_data(linker, SHT_SYMTAB_SHNDX, &table);
    Elf_Data *data = find_data(linker, SHT_SYMTAB, &table);
    if (!data)
        return;
    struct names names = keep_names(linker, table->sh_link);
    GElf_Sym symbol;
    Elf32_Word large_index;
    for (size_t i = 0; gelf_getsymshndx(data, large_indices, i, &symbol, &large_index); i++) {
        const Elf64_Shdr *home = home_of(linker, &symbol, large_index);
        if (home && has_contents(home))
            symbol.st_value += home->sh_addr;
        else if (home)
            symbol.st_value += OUTSIDE;
        else if (i && symbol.st_shndx != SHN_ABS) /* within reach of short branches */
            symbol.st_value = IMAGE_START - i * ARCH_WORD_SIZE;
        const char *name = home && GELF_ST_TYPE(symbol.st_info) == STT_SECTION
                               ? name_at(linker->section_names, home->sh_name)
                               : name_at(names, symbol.st_name);
        vector_push(&linker->symbols, (struct linked_symbol){symbol.st_value, name});
        if ((i + 1) * sizeof symbol <= table->sh_size)
            elf_headers_encode(&linker->headers, ELF_T_SYM, &symbol, sizeof symbol,
                               linker->image.bytes + table->sh_offset + i * sizeof symbol);
    }
}

static struct error *relocate(struct linker *linker, const Elf64_Shdr *target,
                              const GElf_Rela *entry)
{
    size_t number = GELF_R_SYM(entry->r_info);
    if (number >= linker->symbols.count || entry->r_offset > target->sh_size)
        return error_new("one of its relocations is corrupt");
    const struct linked_symbol *symbol = &linker->symbols.items[number];
    struct relocation relocation = {
        .type = GELF_R_TYPE(entry->r_info),
        .addend = entry->r_addend,
        .place = target->sh_addr + entry->r_offset,
        .symbol = symbol->address,
        .table = OUTSIDE,
        .slot = OUTSIDE + number * ARCH_WORD_SIZE,
        .field = linker->image.bytes + target->sh_offset + entry->r_offset,
        .room = target->sh_size - entry->r_offset,
    };
    const char *modifier = linker->object->arch->relocate(&relocation);
    if (!modifier)
        return error_advise(
            error_new("backstay cannot apply its relocation of type %" PRIu32 "", relocation.type),
            "use the linked file instead");
    if (target->sh_flags & SHF_EXECINSTR)
        vector_push(&linker->layout->references,
                    (struct object_reference){relocation.place, symbol->name, symbol->address,
                                              entry->r_addend, modifier});
    return NULL;
}

static struct error *relocate_section(struct linker *linker, size_t index)
{
    Elf64_Shdr *section = &linker->headers.sections.items[index];
    Elf_Data *data = elf_getdata(elf_getscn(linker->object->elf, index), NULL);
    if (!data || section->sh_info >= linker->headers.sections.count)
        return error_new("its section %zu is truncated or corrupt", index);
    const Elf64_Shdr *target = &linker->headers.sections.items[section->sh_info];
    GElf_Rela entry;
    if (section->sh_info && has_contents(target))
        for (size_t i = 0; gelf_getrela(data, i, &entry); i++)
            TRY(relocate(linker, target, &entry));
    *section = (Elf64_Shdr){.sh_type = SHT_NULL};
    return NULL;
}

static int compare_references(const void *left, const void *right)
{
    const struct object_reference *a = left, *b = right;
    return COMPARE(a->link_address, b->link_address);
}

/* Each section gets its own copy, so overlapping ones could take any amount of memory. */
static struct error *require_disjoint_sections(const struct linker *linker)
{
    uint64_t left = linker->object->status.st_size;
    VECTOR_EACH(section, &linker->headers.sections) {
        if (section->sh_type == SHT_NULL || section->sh_type == SHT_NOBITS)
            continue;
        if (section->sh_size > left)
            return error_new(
                "its sections are truncated or corrupt: they are larger than the file");
        left -= section->sh_size;
    }
    return NULL;
}

static struct error *link_image(struct linker *linker)
{
    struct elf_headers *headers = &linker->headers;
    TRY(elf_headers_read(linker->object->elf, headers));
    TRY(require_disjoint_sections(linker));
    linker->section_names = keep_names(linker, headers->names_index);
    headers->segments.count = 0;
    size_t headers_size = sizeof(Elf64_Ehdr) + COUNT_OF(segment_flags) * sizeof(Elf64_Phdr);
    memset(buffer_extend(&linker->image, headers_size), 0, headers_size);
    for (size_t i = 0; i < COUNT_OF(segment_flags); i++)
        TRY(place_sections(linker, segment_flags[i]));
    place_symbols(linker);
    for (size_t i = 1; i < headers->sections.count; i++)
        if (headers->sections.items[i].sh_type == SHT_RELA)
            TRY(relocate_section(linker, i));
    vector_sort(&linker->layout->references, compare_references);

    headers->file.e_type = ET_EXEC;
    elf_headers_append_sections(headers, &linker->image, 0);
    if (headers->segments.count)
        elf_headers_store_segments(headers, linker->image.bytes + sizeof(Elf64_Ehdr),
                                   sizeof(Elf64_Ehdr));
    elf_headers_encode(headers, ELF_T_EHDR, &headers->file, sizeof headers->file,
                       linker->image.bytes);
    return NULL;
}

struct error *object_link(const struct elf_file *object, struct elf_file **linked,
                          struct object_layout *layout)
{
    *layout = (struct object_layout){.is_object = true};
    AUTO(linker_deinit) struct linker linker = {.object = object, .layout = layout};
    TRY(error_wrap(link_image(&linker), "cannot read %s", object->path));
    return elf_file_from_memory(linker.image.bytes, linker.image.size, object->path, linked);
}

struct object_place object_place(const struct object_layout *layout, uint64_t link_address)
{
    size_t count =
        count_at_most(layout->sections.items, layout->sections.count, start, link_address);
    if (!count || link_address > layout->sections.items[count - 1].end)
        return (struct object_place){.address = link_address};
    const struct object_section *section = &layout->sections.items[count - 1];
    return (struct object_place){section->name, link_address - section->start};
}

const struct object_reference *object_reference(const struct object_layout *layout, uint64_t field)
{
    const struct object_reference *references = layout->references.items;
    size_t count = count_at_most(references, layout->references.count, link_address, field);
    return count && references[count - 1].link_address == field ? &references[count - 1] : NULL;
}

void object_layout_deinit(struct object_layout *layout)
{
    vector_deinit(&layout->sections);
    vector_deinit(&layout->references);
    arena_deinit(&layout->names);
}
