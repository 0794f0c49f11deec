#include "binary/debug/dwarf_unit.h"

#include <dwarf.h>
#include <gelf.h>

#include "binary/debug/dwarf_links.h"
#include "binary/debug/dwarf_ranges.h"

enum { DEEPEST_ENTRY = 4096 };

struct function {
    Dwarf_Die entry;
    bool is_indexed;
    size_t first_range, range_count; /* in `call_ranges` */
};

struct dwarf_unit {
    Dwarf_Die root; /* has the lines */
    Dwarf_Die tree; /* has the functions: the root, or that of a split file; zeroed if missing */
    bool has_scoped_names;
    bool is_searched_fully;
    bool is_too_deep;
    VECTOR(struct function) functions;
    VECTOR(Dwarf_Die) calls;
    struct dwarf_ranges function_ranges, call_ranges;
    VECTOR(const char *) paths; /* by file number; NULL until needed */
    struct arena text;
};

/* Looks at an entry, and says whether to look at its children too. */
typedef bool visitor(struct dwarf_unit *unit, Dwarf_Die *entry);

/* Visits the entries below a parent. Returns the null entry that ends its children, if known: going
 * on from there spares libdw a second pass over them in search of the parent's sibling. */
static uint8_t *walk(struct dwarf_unit *unit, Dwarf_Die *parent, visitor *visit, int depth)
{
    Dwarf_Die entry, next;
    if (dwarf_child(parent, &entry) != 0)
        return NULL;
    unit->is_too_deep |= depth >= DEEPEST_ENTRY;
    for (; !unit->is_too_deep; entry = next) {
        uint8_t *end = visit(unit, &entry) ? walk(unit, &entry, visit, depth + 1) : NULL;
        if (unit->is_too_deep)
            break;
        if (!end) {
            int status = dwarf_siblingof(&entry, &next);
            if (status != 0)
                return status > 0 ? next.addr : NULL;
        } else if (!dwarf_die_addr_die(dwarf_cu_getdwarf(entry.cu), end + 1, &next) ||
                   next.cu != entry.cu) {
            return NULL;
        } else if (end[1] == 0) {
            return end + 1;
        }
    }
    return NULL;
}

/* Compilers define nearly all functions outside types and other functions, which are most of a
 * unit, so the first search stays out of those. */
static bool visit_function(struct dwarf_unit *unit, Dwarf_Die *entry)
{
    int tag = dwarf_tag(entry);
    if (tag == DW_TAG_subprogram &&
        dwarf_ranges_add_entry(&unit->function_ranges, entry, unit->functions.count))
        vector_push(&unit->functions, (struct function){*entry});
    return tag == DW_TAG_namespace || tag == DW_TAG_module || unit->is_searched_fully;
}

static void index_functions(struct dwarf_unit *unit)
{
    unit->functions.count = unit->function_ranges.list.count = 0;
    if (unit->tree.addr)
        walk(unit, &unit->tree, visit_function, 0);
    dwarf_ranges_sort(&unit->function_ranges);
}

static bool visit_call(struct dwarf_unit *unit, Dwarf_Die *entry)
{
    int tag = dwarf_tag(entry);
    if (tag != DW_TAG_inlined_subroutine)
        return tag == DW_TAG_lexical_block || tag == DW_TAG_try_block ||
               tag == DW_TAG_catch_block || tag == DW_TAG_with_stmt;
    if (dwarf_ranges_add_entry(&unit->call_ranges, entry, unit->calls.count))
        vector_push(&unit->calls, *entry);
    return true;
}

static struct function *find_function(struct dwarf_unit *unit, uint64_t link_address)
{
    const struct dwarf_range *range = dwarf_ranges_find(&unit->function_ranges, link_address);
    if (!range && !unit->is_searched_fully) {
        unit->is_searched_fully = true;
        index_functions(unit);
        range = dwarf_ranges_find(&unit->function_ranges, link_address);
    }
    if (!range)
        return NULL;
    struct function *function = &unit->functions.items[range->owner];
    if (!function->is_indexed) {
        function->is_indexed = true;
        function->first_range = unit->call_ranges.list.count;
        walk(unit, &function->entry, visit_call, 0);
        function->range_count = unit->call_ranges.list.count - function->first_range;
    }
    return function;
}

static bool has_scoped_names(int language)
{
    enum { C_PLUS_PLUS_17 = 0x2a, C_PLUS_PLUS_20 = 0x2b };
    static const int languages[] = {
        DW_LANG_C_plus_plus, DW_LANG_C_plus_plus_03, DW_LANG_C_plus_plus_11, DW_LANG_C_plus_plus_14,
        C_PLUS_PLUS_17,      C_PLUS_PLUS_20,         DW_LANG_ObjC_plus_plus, DW_LANG_Rust,
    };
    for (size_t i = 0; i < COUNT_OF(languages); i++)
        if (language == languages[i])
            return true;
    return false;
}

struct dwarf_unit *dwarf_unit_open(Dwarf_Die *root, uint64_t code_start)
{
    struct dwarf_unit *unit = xcalloc(1, sizeof *unit);
    uint8_t type = 0;
    dwarf_cu_info(root->cu, NULL, &type, NULL, &unit->tree, NULL, NULL, NULL);
    unit->root = *root;
    if (type != DW_UT_skeleton)
        unit->tree = *root;
    unit->has_scoped_names = unit->tree.addr && has_scoped_names(dwarf_srclang(&unit->tree));
    unit->function_ranges.code_start = unit->call_ranges.code_start = code_start;
    index_functions(unit);
    return unit;
}

void dwarf_unit_close(struct dwarf_unit *unit)
{
    vector_deinit(&unit->functions);
    vector_deinit(&unit->calls);
    vector_deinit(&unit->function_ranges.list);
    vector_deinit(&unit->call_ranges.list);
    vector_deinit(&unit->paths);
    arena_deinit(&unit->text);
    free(unit);
}

static const char *text_of(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr(entry, name, &attribute));
}

/* 0 if it is missing. */
static Dwarf_Word number_of(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    return dwarf_formudata(dwarf_links_attribute(entry, name, &attribute), &number) ? 0 : number;
}

static bool is_package(Elf *elf)
{
    size_t names = 0;
    elf_getshdrstrndx(elf, &names);
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; gelf_getshdr(section = elf_nextscn(elf, section), &header);)
        if (strcmp(elf_strptr(elf, names, header.sh_name) ?: "", ".debug_cu_index") == 0)
            return true;
    return false;
}

/* All units share a package, so each counts only its own entries there. */
size_t dwarf_unit_split_size(const struct dwarf_unit *unit)
{
    Dwarf_Die tree = unit->tree;
    if (!tree.addr || tree.cu == unit->root.cu)
        return 0;
    Dwarf *split = dwarf_cu_getdwarf(tree.cu);
    Dwarf_Off start = dwarf_dieoffset(&tree) - dwarf_cuoffset(&tree), end;
    if (is_package(dwarf_getelf(split)) &&
        dwarf_nextcu(split, start, &end, NULL, NULL, NULL, NULL) == 0)
        return end - start;
    size_t size = 0;
    elf_rawfile(dwarf_getelf(split), &size);
    return size;
}

struct dwarf_unit_needs dwarf_unit_needs_of(Dwarf_Die *root)
{
    return (struct dwarf_unit_needs){
        .lines_offset = number_of(root, DW_AT_stmt_list),
        .split_name = text_of(root, DW_AT_dwo_name) ?: text_of(root, DW_AT_GNU_dwo_name),
        .compiled_in = text_of(root, DW_AT_comp_dir) ?: "",
    };
}

bool dwarf_unit_lacks_functions(const struct dwarf_unit *unit)
{
    return !unit->tree.addr;
}

/* The path of a source file, from the root if the compiler's folder is known. */
static const char *path_of(struct dwarf_unit *unit, size_t number)
{
    Dwarf_Files *files;
    size_t count;
    if (dwarf_getsrcfiles(&unit->root, &files, &count) != 0 || number >= count)
        return "";
    while (unit->paths.count <= number)
        vector_push(&unit->paths, NULL);
    if (!unit->paths.items[number]) {
        const char *path = dwarf_filesrc(files, number, NULL, NULL) ?: "";
        const char *folder = text_of(&unit->root, DW_AT_comp_dir);
        if (*path && *path != '/' && folder && *folder == '/') {
            AUTO_FREE char *whole = xformat("%s/%s", folder, path);
            path = arena_text(&unit->text, whole, strlen(whole));
        }
        unit->paths.items[number] = path;
    }
    return unit->paths.items[number];
}

static void set_line(struct dwarf_unit *unit, uint64_t link_address, struct place *place)
{
    /* libdw merges the lines of discarded functions with those of the code that they overlap. */
    if (link_address <= unit->function_ranges.discarded_end)
        return;
    Dwarf_Line *line = dwarf_getsrc_die(&unit->root, link_address);
    Dwarf_Files *files;
    size_t file;
    int number;
    if (dwarf_lineno(line, &number) == 0 && dwarf_line_file(line, &files, &file) == 0) {
        place->file = path_of(unit, file);
        place->line = number;
    }
}

/* GCC splits a function, and may inline the part back. That looks like a call of the function by
 * itself, made where it is declared. */
static bool is_own_part(Dwarf_Die *call, Dwarf_Die *caller)
{
    Dwarf_Word line = number_of(call, DW_AT_call_line);
    return line && line == number_of(call, DW_AT_decl_line) &&
           number_of(call, DW_AT_call_column) == number_of(call, DW_AT_decl_column) &&
           dwarf_links_text(call, DW_AT_name) == dwarf_links_text(caller, DW_AT_name);
}

/* Before DWARF 5, the file 0 means none. Since then it is the unit's own, so none is no attribute.
 */
static const char *file_of_call(struct dwarf_unit *unit, Dwarf_Die *call)
{
    Dwarf_Half version = 0;
    dwarf_cu_info(call->cu, &version, NULL, NULL, NULL, NULL, NULL, NULL);
    Dwarf_Word number = number_of(call, DW_AT_call_file);
    bool is_known = number || (version >= 5 && dwarf_hasattr(call, DW_AT_call_file));
    return is_known ? path_of(unit, number) : "";
}

/* A call comes before those within it, so the calls that cover an address come outermost first. */
static void add_calls(struct dwarf_unit *unit, struct dwarf_names *names, struct function *function,
                      uint64_t link_address, struct place_list *list)
{
    Dwarf_Die *caller = &function->entry;
    for (size_t i = 0; i < function->range_count && !list->lacks_names; i++) {
        const struct dwarf_range *range = &unit->call_ranges.list.items[function->first_range + i];
        if (link_address - range->start >= range->end - range->start)
            continue;
        Dwarf_Die *call = &unit->calls.items[range->owner];
        if (call == caller || is_own_part(call, caller))
            continue;
        unit->is_too_deep |= list->places.count > DEEPEST_ENTRY;
        if (unit->is_too_deep)
            return;
        struct place *site = vector_last(&list->places);
        site->line = number_of(call, DW_AT_call_line);
        site->file = site->line ? file_of_call(unit, call) : "";
        const char *name = dwarf_names_get(names, call, unit->has_scoped_names);
        if (name)
            vector_push(&list->places, (struct place){name, ""});
        list->lacks_names = !name;
        caller = call;
    }
}

const char *dwarf_unit_function(struct dwarf_unit *unit, struct dwarf_names *names,
                                uint64_t link_address, bool *has_calls)
{
    struct function *found = find_function(unit, link_address);
    *has_calls = found && found->range_count;
    return found ? dwarf_names_get(names, &found->entry, unit->has_scoped_names) : NULL;
}

struct error *dwarf_unit_locate(struct dwarf_unit *unit, struct dwarf_names *names,
                                uint64_t link_address, const char *function,
                                struct place_list *list)
{
    struct function *found = find_function(unit, link_address);
    if (found && !function)
        function = dwarf_names_get(names, &found->entry, unit->has_scoped_names);
    list->places.count = 0;
    list->lacks_names = found && !function;
    vector_push(&list->places, (struct place){function, ""});
    if (found)
        add_calls(unit, names, found, link_address, list);
    if (!list->lacks_names)
        set_line(unit, link_address, vector_last(&list->places));
    if (unit->is_too_deep)
        return error_new("its inlined calls or scopes nest more than %d deep", DEEPEST_ENTRY);
    return dwarf_ranges_check(&unit->function_ranges) ?: dwarf_ranges_check(&unit->call_ranges) ?: dwarf_names_check(names);
}
