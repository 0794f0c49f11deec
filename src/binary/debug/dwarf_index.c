#include "binary/debug/dwarf_index.h"

#include "binary/debug/debug_file.h"
#include "binary/debug/debuginfod.h"
#include "binary/debug/dwarf_file.h"
#include "binary/debug/dwarf_ranges.h"
#include "binary/debug/dwarf_unit.h"
#include "binary/debug/split_file.h"

/* A unit takes a few times its size in memory. Past both of these, all are closed. */
enum { OPEN_UNITS = 8, OPEN_UNIT_BYTES = 8 * 1024 * 1024 };

struct dwarf_index {
    const struct elf_file *file;
    struct elf_file *alternate_file;
    const struct namer_listener *listener;
    bool has_failed, has_noted_split_file;

    struct dwarf_ranges unit_ranges; /* owned by offsets in .debug_info */
    bool has_all_units;              /* also those that .debug_aranges leaves out */
    uint64_t last_expected_unit;     /* UINT64_MAX if any may be needed */
    bool has_expectations;

    struct dwarf_file dwarf, alternate;
    VECTOR(struct dwarf_unit *) units;
    struct map unit_by_offset;
    uint64_t unit_bytes;
    struct dwarf_names names;
    struct place_list found;
};

static uint64_t code_start(const struct elf_file *file)
{
    uint64_t start = UINT64_MAX;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
        if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_EXECINSTR))
            start = MIN(start, header.sh_addr);
    return start;
}

/* One unit's part of .debug_aranges. libdw's reader would need all of .debug_info first. */
static void read_address_ranges(struct cursor *section, struct dwarf_ranges *ranges)
{
    const uint8_t *start = section->at;
    size_t offset_size;
    struct cursor set = dwarf_file_split_unit(section, &offset_size);
    uint16_t version = cursor_u16(&set);
    uint64_t unit = cursor_unsigned(&set, offset_size);
    size_t word = cursor_u8(&set), segment_size = cursor_u8(&set);
    if (version != 2 || (word != 4 && word != 8) || segment_size || set.failed)
        return;
    cursor_take(&set, -(size_t)(set.at - start) % (2 * word));
    while (cursor_left(&set) >= 2 * word) {
        uint64_t address = cursor_unsigned(&set, word), size = cursor_unsigned(&set, word);
        dwarf_ranges_add(ranges, (struct dwarf_range){address, address + size, unit});
    }
}

struct dwarf_index *dwarf_index_open(const struct elf_file *file,
                                     const struct namer_listener *listener)
{
    struct dwarf_index *index = xcalloc(1, sizeof *index);
    index->file = file;
    index->listener = listener;
    index->unit_ranges.code_start = code_start(file);
    struct cursor section = elf_file_section_cursor(file, ".debug_aranges");
    while (cursor_left(&section))
        read_address_ranges(&section, &index->unit_ranges);
    dwarf_ranges_sort(&index->unit_ranges);
    return index;
}

static void close_units(struct dwarf_index *index)
{
    VECTOR_EACH(unit, &index->units)
        dwarf_unit_close(*unit);
    vector_deinit(&index->units);
    map_deinit(&index->unit_by_offset);
    dwarf_names_deinit(&index->names);
    index->unit_bytes = 0;
}

void dwarf_index_close(struct dwarf_index *index)
{
    if (!index)
        return;
    close_units(index);
    dwarf_file_close(&index->dwarf);
    dwarf_file_close(&index->alternate);
    elf_file_close(index->alternate_file);
    vector_deinit(&index->unit_ranges.list);
    vector_deinit(&index->found.places);
    free(index);
}

void dwarf_index_expect(struct dwarf_index *index, uint64_t link_address)
{
    const struct dwarf_range *range = dwarf_ranges_find(&index->unit_ranges, link_address);
    index->last_expected_unit = MAX(index->last_expected_unit, range ? range->owner : UINT64_MAX);
    index->has_expectations = true;
}

/* How much of .debug_info the expected addresses need. */
static uint64_t expected_size(const struct dwarf_index *index)
{
    uint64_t next_unit = UINT64_MAX;
    VECTOR_EACH(range, &index->unit_ranges.list)
        if (index->has_expectations && range->owner > index->last_expected_unit)
            next_unit = MIN(next_unit, range->owner);
    return next_unit;
}

static bool succeeded(const struct dwarf_index *index, struct error *error)
{
    bool success = !error;
    if (error)
        namer_note(index->listener, "%s", error->message);
    error_free(error);
    return success;
}

static void open_alternate(struct dwarf_index *index)
{
    struct debug_alternate link;
    if (!debug_file_needs_alternate(index->file, &link))
        return;
    index->alternate_file = debug_file_open_alternate(index->file, &link, index->listener)
                                ?: debuginfod_fetch(link.build_id, link.path, index->listener);
    if (index->alternate_file)
        succeeded(index, dwarf_file_open(&index->alternate, index->alternate_file, UINT64_MAX));
    else
        namer_note(index->listener, "inlined functions are left out: %s needs %s",
                   index->file->path, link.path);
}

static bool open_dwarf(struct dwarf_index *index, uint64_t info_size)
{
    close_units(index);
    dwarf_file_close(&index->dwarf);
    index->has_failed = !succeeded(index, dwarf_file_open(&index->dwarf, index->file, info_size));
    if (!index->has_failed)
        dwarf_setalt(index->dwarf.dwarf, index->alternate.dwarf);
    return !index->has_failed;
}

static bool make_room(struct dwarf_index *index)
{
    if (index->units.count < OPEN_UNITS || index->unit_bytes < OPEN_UNIT_BYTES)
        return true;
    close_units(index);
    index->has_failed = !dwarf_file_restart(&index->dwarf);
    if (!index->has_failed)
        dwarf_setalt(index->dwarf.dwarf, index->alternate.dwarf);
    return !index->has_failed;
}

/* Gives the root of the unit at an offset, and the offset of the next unit. */
static bool read_root(const struct dwarf_index *index, Dwarf_Off offset, Dwarf_Die *root,
                      Dwarf_Off *next)
{
    size_t header_size;
    return dwarf_nextcu(index->dwarf.dwarf, offset, next, &header_size, NULL, NULL, NULL) == 0 &&
           *next > offset && dwarf_offdie(index->dwarf.dwarf, offset + header_size, root);
}

/* Clang writes no .debug_aranges, so the units themselves must say what they cover. */
static void add_unlisted_units(struct dwarf_index *index)
{
    AUTO(map_deinit) struct map listed = {0};
    VECTOR_EACH(range, &index->unit_ranges.list)
        map_set(&listed, range->owner, true);
    Dwarf_Die root;
    for (Dwarf_Off offset = 0, next; read_root(index, offset, &root, &next); offset = next)
        if (map_get(&listed, offset) == MAP_ABSENT)
            dwarf_ranges_add_entry(&index->unit_ranges, &root, offset);
    dwarf_ranges_sort(&index->unit_ranges);
    index->has_all_units = true;
}

static void note_missing_split_file(struct dwarf_index *index, const struct dwarf_unit_needs *needs)
{
    if (index->has_noted_split_file)
        return;
    index->has_noted_split_file = true;
    AUTO_FREE char *what = split_file_explain(index->file, needs->split_name, needs->compiled_in);
    namer_note(index->listener, "inlined functions are left out: %s needs %s", index->file->path,
               what);
}

/* Leaves the unit alone if there is none at the offset. */
static struct error *open_unit(struct dwarf_index *index, Dwarf_Off offset,
                               struct dwarf_unit **unit)
{
    Dwarf_Die root;
    Dwarf_Off next;
    if (!make_room(index) || !read_root(index, offset, &root, &next))
        return NULL;
    struct dwarf_unit_needs needs = dwarf_unit_needs_of(&root);
    TRY(dwarf_file_afford_lines(&index->dwarf, needs.lines_offset));
    if (needs.split_name)
        TRY(split_file_check(index->file, needs.split_name, needs.compiled_in));
    *unit = dwarf_unit_open(&root, index->unit_ranges.code_start);
    map_set(&index->unit_by_offset, offset, index->units.count);
    vector_push(&index->units, *unit);
    index->unit_bytes += next - offset + dwarf_unit_split_size(*unit);
    if (needs.split_name && dwarf_unit_lacks_functions(*unit))
        note_missing_split_file(index, &needs);
    return NULL;
}

/* Leaves the unit alone if none covers the address. */
static struct error *find_unit(struct dwarf_index *index, uint64_t link_address,
                               struct dwarf_unit **unit)
{
    const struct dwarf_range *range = dwarf_ranges_find(&index->unit_ranges, link_address);
    if (!range && !index->has_all_units && !index->dwarf.is_partial) {
        add_unlisted_units(index);
        range = dwarf_ranges_find(&index->unit_ranges, link_address);
    }
    if (!range)
        return dwarf_ranges_check(&index->unit_ranges);
    uint32_t number = map_get(&index->unit_by_offset, range->owner);
    if (number == MAP_ABSENT)
        return open_unit(index, range->owner, unit);
    *unit = index->units.items[number];
    return NULL;
}

/* As `malloc` is of `__libc_malloc` or `tc_malloc`. */
static bool is_public_name(const char *symbol, const char *function)
{
    size_t length = strlen(symbol), whole = strlen(function);
    return *function == '_' || (whole > length && function[whole - length - 1] == '_' &&
                                strcmp(function + whole - length, symbol) == 0);
}

/* Symbols share code if they are aliases, or if identical functions were folded into one. Then the
 * lines and inlined calls are those of one twin, whose name they must have. A linker that folds
 * leaves the ranges of the others discarded or repeated; a compiler leaves no sign. */
static const char *outer_name(struct dwarf_index *index, struct dwarf_unit *unit,
                              uint64_t link_address, struct symbol_name symbol)
{
    bool has_calls = false;
    const char *own = symbol.is_shared
                          ? dwarf_unit_function(unit, &index->names, link_address, &has_calls)
                          : NULL;
    bool may_be_folded = index->unit_ranges.discarded_end || index->unit_ranges.has_repeats;
    return own && (may_be_folded || (has_calls && !is_public_name(symbol.function, own)))
               ? own
               : symbol.function;
}

/* Returns whether there is nothing more to find. A file that is past a limit is given up. */
static bool search(struct dwarf_index *index, uint64_t link_address, struct symbol_name symbol)
{
    struct dwarf_unit *unit = NULL;
    struct error *error = find_unit(index, link_address, &unit);
    if (unit)
        error = dwarf_unit_locate(unit, &index->names, link_address,
                                  outer_name(index, unit, link_address, symbol), &index->found);
    index->has_failed |= !succeeded(
        index, error_wrap(error, "not using the debug information in %s", index->file->path));
    if (!unit || index->has_failed)
        index->found.places.count = 0;
    return index->has_failed || !index->dwarf.is_partial || (unit && !index->found.lacks_names);
}

static bool is_ready(struct dwarf_index *index)
{
    if (index->has_failed || !elf_file_is_unchanged(index->file) ||
        (index->alternate_file && !elf_file_is_unchanged(index->alternate_file)))
        return false;
    if (index->dwarf.dwarf)
        return true;
    open_alternate(index);
    return open_dwarf(index, expected_size(index));
}

size_t dwarf_index_locate(struct dwarf_index *index, uint64_t link_address,
                          struct symbol_name symbol, const struct place **places)
{
    if (!is_ready(index))
        return 0;
    if (!search(index, link_address, symbol)) {
        if (!open_dwarf(index, UINT64_MAX))
            return 0;
        search(index, link_address, symbol);
    }
    *places = index->found.places.items;
    return index->found.places.count && (*places)->function ? index->found.places.count : 0;
}
