#include "repair/segment_table.h"

#include "base/cursor.h"

enum { ALIGNMENT = 8 }; /* the most that anything movable needs */

/* Sections that move together, because one segment describes them all. */
struct piece {
    uint64_t start, end; /* file offsets */
    uint64_t link_address;
    bool is_note;
    bool is_leaving;
    uint64_t new_start;
};

struct growth {
    struct elf_headers *headers;
    struct buffer *file;
    VECTOR(struct piece) pieces;
    uint64_t end; /* of the table and the notes that follow it */
};

static bool is_within(const struct buffer *file, uint64_t file_offset, uint64_t size)
{
    return file_offset <= file->size && size <= file->size - file_offset;
}

static bool is_movable(const struct growth *growth, const Elf64_Shdr *section)
{
    static const uint32_t types[] = {SHT_NOTE,       SHT_HASH,       SHT_GNU_HASH,    SHT_DYNSYM,
                                     SHT_GNU_versym, SHT_GNU_verdef, SHT_GNU_verneed, SHT_STRTAB};
    if (!(section->sh_flags & SHF_ALLOC) || section->sh_addralign > ALIGNMENT)
        return false;
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (section->sh_type == types[i])
            return true;
    VECTOR_EACH(segment, &growth->headers->segments)
        if (segment->p_type == PT_INTERP && segment->p_offset == section->sh_offset)
            return true;
    return false;
}

/* The first section with bytes at or after the offset, or NULL. */
static const Elf64_Shdr *section_from(const struct growth *growth, uint64_t file_offset)
{
    const Elf64_Shdr *first = NULL;
    VECTOR_EACH(section, &growth->headers->sections)
        if (section->sh_type != SHT_NULL && section->sh_type != SHT_NOBITS && section->sh_size &&
            section->sh_offset + section->sh_size > file_offset &&
            (!first || section->sh_offset < first->sh_offset))
            first = section;
    return first;
}

static struct piece piece_of(const struct growth *growth, const Elf64_Shdr *section)
{
    struct piece piece = {section->sh_offset, section->sh_offset + section->sh_size,
                          section->sh_addr, section->sh_type == SHT_NOTE};
    VECTOR_EACH(segment, &growth->headers->segments)
        if (segment->p_type == PT_NOTE && segment->p_offset == piece.start)
            piece.end = MAX(piece.end, segment->p_offset + segment->p_filesz);
    return piece;
}

/* Decides where each piece goes, and changes nothing. */
static bool plan(struct growth *growth, bool keeps_notes)
{
    enum { MOST_PIECES = 16 };
    const Elf64_Ehdr *header = &growth->headers->file;
    uint64_t cleared = header->e_phoff + header->e_phnum * sizeof(Elf64_Phdr);
    growth->end = header->e_phoff + (growth->headers->segments.count + 1) * sizeof(Elf64_Phdr);
    for (growth->pieces.count = 0; growth->pieces.count < MOST_PIECES;) {
        const Elf64_Shdr *section = section_from(growth, cleared);
        if (!section || section->sh_offset < cleared)
            return false;
        if (section->sh_offset >= growth->end)
            return is_within(growth->file, 0, growth->end);
        struct piece piece = piece_of(growth, section);
        if (!is_movable(growth, section) ||
            !is_within(growth->file, piece.start, piece.end - piece.start))
            return false;
        piece.is_leaving = !piece.is_note || !keeps_notes;
        if (!piece.is_leaving) {
            piece.new_start = roundup(growth->end, MAX(section->sh_addralign, 1));
            growth->end = piece.new_start + (piece.end - piece.start);
        }
        vector_push(&growth->pieces, piece);
        cleared = piece.end;
    }
    return false;
}

/* Linkers describe the property note twice, and loaders need only the specific segment. */
static void drop_second_property_segment(struct elf_headers *headers)
{
    Elf64_Phdr property = {0};
    VECTOR_EACH(segment, &headers->segments)
        if (segment->p_type == PT_GNU_PROPERTY)
            property = *segment;
    vector_keep_if(segment, &headers->segments,
                   segment->p_type != PT_NOTE || segment->p_offset != property.p_offset ||
                       segment->p_filesz != property.p_filesz);
}

static uint64_t field_at(const struct buffer *file, uint64_t file_offset, size_t size)
{
    struct cursor cursor = cursor_over(file->bytes, file->size, file->big_endian);
    cursor_take(&cursor, file_offset);
    return cursor_unsigned(&cursor, size);
}

/* How far what is at the offset moves, in the file and in memory alike. */
static uint64_t distance_at(const struct growth *growth, uint64_t file_offset)
{
    VECTOR_EACH(piece, &growth->pieces)
        if (piece->start <= file_offset && file_offset < piece->end)
            return piece->new_start - piece->start;
    return 0;
}

static uint64_t distance_of(const struct growth *growth, const Elf64_Shdr *section)
{
    return section->sh_size ? distance_at(growth, section->sh_offset) : 0;
}

static bool points_at_movable_table(uint64_t tag)
{
    return tag == DT_HASH || tag == DT_GNU_HASH || tag == DT_SYMTAB || tag == DT_STRTAB ||
           tag == DT_VERSYM || tag == DT_VERDEF || tag == DT_VERNEED;
}

static void move_dynamic_entry(struct growth *growth, uint64_t file_offset)
{
    uint64_t value = file_offset + offsetof(Elf64_Dyn, d_un);
    uint64_t address = field_at(growth->file, value, sizeof(Elf64_Addr));
    if (!points_at_movable_table(field_at(growth->file, file_offset, sizeof(Elf64_Sxword))))
        return;
    VECTOR_EACH(piece, &growth->pieces)
        if (piece->link_address == address)
            buffer_patch(growth->file, value, address + (piece->new_start - piece->start),
                         sizeof(Elf64_Addr));
}

static void move_symbol(struct growth *growth, uint64_t file_offset)
{
    uint64_t value = file_offset + offsetof(Elf64_Sym, st_value);
    uint64_t address = field_at(growth->file, value, sizeof(Elf64_Addr));
    size_t index =
        field_at(growth->file, file_offset + offsetof(Elf64_Sym, st_shndx), sizeof(Elf64_Section));
    if (index == SHN_UNDEF || index >= MIN(growth->headers->sections.count, SHN_LORESERVE))
        return;
    const Elf64_Shdr *section = &growth->headers->sections.items[index];
    /* Symbols for the file's own header claim to be in the first section. */
    if (address >= section->sh_addr)
        buffer_patch(growth->file, value, address + distance_of(growth, section),
                     sizeof(Elf64_Addr));
}

/* A file has at most one table of each of these types. */
static void move_entries(struct growth *growth, uint32_t type, size_t entry_size,
                         void (*move)(struct growth *growth, uint64_t file_offset))
{
    VECTOR_EACH(table, &growth->headers->sections) {
        if (table->sh_type != type || !is_within(growth->file, table->sh_offset, table->sh_size))
            continue;
        for (size_t i = 0; i < table->sh_size / entry_size; i++)
            move(growth, table->sh_offset + i * entry_size);
        return;
    }
}

/* Edits the tables that hold addresses of moving sections, before any bytes move. */
static void move_references(struct growth *growth)
{
    move_entries(growth, SHT_DYNAMIC, sizeof(Elf64_Dyn), move_dynamic_entry);
    move_entries(growth, SHT_SYMTAB, sizeof(Elf64_Sym), move_symbol);
    move_entries(growth, SHT_DYNSYM, sizeof(Elf64_Sym), move_symbol);
}

static void move_headers(struct growth *growth)
{
    VECTOR_EACH(section, &growth->headers->sections) {
        uint64_t distance = distance_of(growth, section);
        section->sh_offset += distance;
        section->sh_addr += distance;
    }
    VECTOR_EACH(segment, &growth->headers->segments) {
        uint64_t distance = segment->p_type == PT_LOAD ? 0 : distance_at(growth, segment->p_offset);
        segment->p_offset += distance;
        segment->p_vaddr += distance;
        segment->p_paddr += distance;
    }
}

static void carry_out(struct growth *growth, const Elf64_Phdr *destination, struct buffer *moved)
{
    /* If PT_INTERP starts where a later segment does, llvm-strip gives that one its alignment. */
    buffer_integer(moved, 0, ALIGNMENT);
    uint64_t end = destination->p_offset + moved->size;
    VECTOR_EACH(piece, &growth->pieces) {
        if (piece->is_leaving) {
            piece->new_start = end;
            end += roundup(piece->end - piece->start, ALIGNMENT);
        }
    }
    move_references(growth);
    move_headers(growth);
    VECTOR_EACH(piece, &growth->pieces) {
        if (piece->is_leaving) {
            buffer_bytes(moved, growth->file->bytes + piece->start, piece->end - piece->start);
            elf_pad(moved, ALIGNMENT);
        }
    }
    /* Notes only ever move away from the table, so the last goes first. */
    for (size_t i = growth->pieces.count; i--;) {
        const struct piece *piece = &growth->pieces.items[i];
        if (!piece->is_leaving)
            memmove(growth->file->bytes + piece->new_start, growth->file->bytes + piece->start,
                    piece->end - piece->start);
    }
}

/* Whether the segment that loads the table has bytes for all that is planned. */
static bool is_loaded(const struct growth *growth)
{
    VECTOR_EACH(segment, &growth->headers->segments)
        if (segment->p_type == PT_LOAD)
            return segment->p_offset <= growth->headers->file.e_phoff &&
                   growth->end <= segment->p_offset + segment->p_filesz;
    return false;
}

bool segment_table_grow(struct elf_headers *headers, struct buffer *file,
                        const Elf64_Phdr *destination, struct buffer *moved)
{
    struct growth growth = {headers, file};
    bool has_plan = plan(&growth, true) && is_loaded(&growth);
    if (!has_plan) {
        drop_second_property_segment(headers);
        has_plan = plan(&growth, false) && is_loaded(&growth);
    }
    if (has_plan)
        carry_out(&growth, destination, moved);
    vector_deinit(&growth.pieces);
    return has_plan;
}
