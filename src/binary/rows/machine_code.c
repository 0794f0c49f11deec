#include "binary/rows/machine_code.h"

#include "base/sort.h"

/* As much of a segment as the file really has. */
static struct code_bytes segment_bytes(const struct elf_file *file, const GElf_Phdr *segment)
{
    uint64_t file_size = file->status.st_size;
    uint64_t offset = MIN(segment->p_offset, file_size);
    uint64_t size = MIN(MIN(segment->p_filesz, file_size - offset), UINT64_MAX - segment->p_vaddr);
    return (struct code_bytes){segment->p_vaddr, segment->p_vaddr + size,
                               (const uint8_t *)file->mapping + offset};
}

static void add_text(struct code *code, uint64_t start, uint64_t size)
{
    struct cursor bytes = code_cursor(code, start);
    size = MIN(size, cursor_left(&bytes));
    if (size)
        vector_push(&code->text, (struct code_bytes){start, start + size, bytes.at});
}

static bool is_stubs(const char *name)
{
    return strcmp(name, ".iplt") == 0 || strcmp(name, ".plt") == 0 ||
           strncmp(name, ".plt.", 5) == 0;
}

/* The start files are all of .init and .fini, and the first entry of each array of functions. */
static void add_start_file(struct code *code, const GElf_Shdr *header, const char *name)
{
    struct cursor first = code_cursor(code, header->sh_addr);
    if (strcmp(name, ".init") == 0 || strcmp(name, ".fini") == 0)
        vector_push(&code->start_files, header->sh_addr);
    else if (header->sh_type == SHT_FINI_ARRAY && header->sh_size)
        vector_push(&code->start_files, cursor_u64(&first));
}

static void add_sections(const struct elf_file *file, struct code *code)
{
    size_t names;
    if (elf_getshdrstrndx(file->elf, &names) != 0)
        return;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(file->elf, names, header.sh_name) : NULL;
        if (!name || !(header.sh_flags & SHF_ALLOC) || header.sh_type == SHT_NOBITS)
            continue;
        if (header.sh_flags & SHF_EXECINSTR)
            add_text(code, header.sh_addr, header.sh_size);
        if (is_stubs(name))
            vector_push(&code->stubs,
                        (struct range){header.sh_addr, header.sh_addr + header.sh_size});
        add_start_file(code, &header, name);
    }
}

static void drop_overlapping_text(struct code *code)
{
    vector_sort_by(&code->text, start);
    size_t count = 0;
    VECTOR_EACH(part, &code->text)
        if (!count || part->start >= code->text.items[count - 1].end)
            code->text.items[count++] = *part;
    code->text.count = count;
}

static void add_bytes(const struct elf_file *file, struct code *code)
{
    VECTOR_EACH(segment, &file->segments)
        if (segment->p_type == PT_LOAD)
            vector_push(&code->loaded, segment_bytes(file, segment));
    add_sections(file, code);
    if (!code->text.count)
        VECTOR_EACH(segment, &file->segments)
            if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X))
                add_text(code, segment->p_vaddr, segment->p_filesz);
    drop_overlapping_text(code);
}

static void add_symbols(const struct symbol_table *symbols, struct code *code)
{
    vector_reserve(&code->symbols, symbols->symbols.count);
    VECTOR_EACH(symbol, &symbols->symbols) {
        bool is_only_start = (symbol->traits & SYMBOL_UNSIZED) && symbol->end == symbol->start + 1;
        if (code->symbols.count)
            vector_last(&code->symbols)->end = MIN(vector_last(&code->symbols)->end, symbol->start);
        vector_push(&code->symbols,
                    (struct range){symbol->start, is_only_start ? symbol->start : symbol->end});
    }
}

static bool is_readable(void *file)
{
    return elf_file_map(file);
}

static struct cursor section_cursor(const struct elf_file *file, const char *name)
{
    GElf_Shdr header;
    struct code_bytes table = {0};
    if (elf_file_find_section(file, name, &header))
        table = segment_bytes(
            file, &(GElf_Phdr){.p_offset = header.sh_offset, .p_filesz = header.sh_size});
    return cursor_over(table.bytes, table.end, file->arch->big_endian);
}

/* 0 if the file has none there. */
static uint64_t word_at(const struct elf_file *file, uint64_t address)
{
    VECTOR_EACH(segment, &file->segments) {
        struct code_bytes part = segment_bytes(file, segment);
        if (segment->p_type != PT_LOAD || address < part.start || address >= part.end)
            continue;
        struct cursor word = cursor_over(part.bytes + (address - part.start), part.end - address,
                                         file->arch->big_endian);
        return cursor_u64(&word);
    }
    return 0;
}

/* An even entry is the place of a pointer. An odd one has a bit for each of the next 63 words. */
static void list_packed_pointers(const struct elf_file *file,
                                 void (*add)(void *list, uint64_t address), void *list)
{
    struct cursor cursor = section_cursor(file, ".relr.dyn");
    for (uint64_t place = 0; cursor_left(&cursor) >= ARCH_WORD_SIZE;) {
        uint64_t entry = cursor_u64(&cursor);
        bool is_bitmap = entry & 1;
        place = is_bitmap ? place : entry;
        for (uint64_t left = is_bitmap ? entry >> 1 : 1; left; left &= left - 1)
            add(list, word_at(file, place + (uint64_t)__builtin_ctzll(left) * ARCH_WORD_SIZE));
        place += (uint64_t)(is_bitmap ? 63 : 1) * ARCH_WORD_SIZE;
    }
}

/* A relocation without a symbol gives its addend, moved with the file. */
static void list_pointers(void *owner, void (*add)(void *list, uint64_t address), void *list)
{
    struct cursor cursor = section_cursor(owner, ".rela.dyn");
    while (cursor_left(&cursor) >= sizeof(Elf64_Rela)) {
        cursor_u64(&cursor); /* the place */
        uint64_t info = cursor_u64(&cursor), addend = cursor_u64(&cursor);
        if (GELF_R_SYM(info) == STN_UNDEF)
            add(list, addend);
    }
    list_packed_pointers(owner, add, list);
}

struct error *machine_code_load(struct elf_file *file, const struct symbol_table *symbols,
                                const struct cfi_table *eh_frame,
                                const struct cfi_table *debug_frame, struct code *code)
{
    *code = (struct code){
        .arch = file->arch,
        .decoder = decoder_for(file->arch),
        .entry_point = file->header.e_entry,
        .is_fixed = file->header.e_type == ET_EXEC,
        .tables = {eh_frame, debug_frame},
        .is_readable = is_readable,
        .list_pointers = list_pointers,
        .owner = file,
    };
    if (!code->decoder)
        return error_new("cannot read the code of %s: %s", file->path, decoder_absence(file->arch));
    if (!elf_file_map(file))
        return error_new("cannot map %s: it has changed, or its file system forbids it",
                         file->path);
    add_bytes(file, code);
    add_symbols(symbols, code);
    return NULL;
}
