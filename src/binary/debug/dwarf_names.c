#include "binary/debug/dwarf_names.h"

#include <dwarf.h>

#include "base/search.h"
#include "binary/debug/demangle.h"
#include "binary/debug/dwarf_links.h"

enum { DEEPEST_SCOPE = 64, LONGEST_PART = 64 << 10, LARGEST_TEXT = 128 << 20 };

/* An entry does not point at its parent, so that is found from above, by bisecting children. */
struct dwarf_child {
    uint64_t position;
    Dwarf_Die entry;
};

struct dwarf_family {
    size_t first, count; /* in `children` */
};

static struct dwarf_family family_of(struct dwarf_names *names, Dwarf_Die *parent)
{
    uint32_t number =
        map_intern(&names->family_by_parent, (uintptr_t)parent->addr, names->families.count);
    if (number == names->families.count) {
        size_t first = names->children.count;
        Dwarf_Die child;
        for (int end = dwarf_child(parent, &child); !end; end = dwarf_siblingof(&child, &child))
            vector_push(&names->children, (struct dwarf_child){(uintptr_t)child.addr, child});
        vector_push(&names->families, (struct dwarf_family){first, names->children.count - first});
    }
    return names->families.items[number];
}

/* The nearest entry around this one that can lend it a name. */
static bool find_scope(struct dwarf_names *names, Dwarf_Die *entry, Dwarf_Die *scope)
{
    bool found = false;
    Dwarf_Die parent;
    if (!dwarf_diecu(entry, &parent, NULL, NULL))
        return false;
    for (int depth = 0; depth < DEEPEST_SCOPE; depth++) {
        struct dwarf_family family = family_of(names, &parent);
        if (!family.count)
            break;
        const struct dwarf_child *children = &names->children.items[family.first];
        size_t count = count_at_most(children, family.count, position, (uintptr_t)entry->addr);
        if (!count)
            break;
        parent = children[count - 1].entry;
        if (parent.addr == entry->addr)
            return found;
        if (dwarf_tag(&parent) != DW_TAG_lexical_block) {
            *scope = parent;
            found = true;
        }
    }
    return false;
}

/* In C, a linkage name is an alias that the programmer did not call, so only mangled ones count. */
static char *demangled_name(Dwarf_Die *entry)
{
    const char *symbol = dwarf_links_text(entry, DW_AT_linkage_name)
                             ?: dwarf_links_text(entry, DW_AT_MIPS_linkage_name);
    return symbol && symbol[0] == '_' && symbol[1] && strchr("ZRD", symbol[1]) ? demangle(symbol)
                                                                               : NULL;
}

static const char *own_name(Dwarf_Die *entry)
{
    const char *name = dwarf_links_text(entry, DW_AT_name);
    if (name && *name)
        return name;
    switch (dwarf_tag(entry)) {
    case DW_TAG_namespace:
        return "(anonymous namespace)";
    case DW_TAG_class_type:
    case DW_TAG_structure_type:
    case DW_TAG_union_type:
        return "{unnamed type}";
    default:
        return NULL;
    }
}

static const char *name_of(struct dwarf_names *names, Dwarf_Die *entry, int scopes_left);

static char *compose(struct dwarf_names *names, Dwarf_Die *entry, int scopes_left)
{
    char *demangled = demangled_name(entry);
    if (demangled)
        return demangled;
    const char *own = own_name(entry), *outer = NULL;
    Dwarf_Die declaration = dwarf_links_declaration(*entry), scope;
    if (!own)
        return NULL;
    if (scopes_left && find_scope(names, &declaration, &scope))
        outer = name_of(names, &scope, scopes_left - 1);
    return xformat("%.*s%s%.*s", LONGEST_PART, outer ?: "", outer ? "::" : "", LONGEST_PART, own);
}

static const char *name_of(struct dwarf_names *names, Dwarf_Die *entry, int scopes_left)
{
    uint32_t number = map_intern(&names->name_by_entry, (uintptr_t)entry->addr, names->names.count);
    if (number == names->names.count) {
        vector_push(&names->names, NULL);
        AUTO_FREE char *name =
            names->text_size > LARGEST_TEXT ? NULL : compose(names, entry, scopes_left);
        names->text_size += name ? strlen(name) : 0;
        names->names.items[number] = name ? arena_text(&names->text, name, strlen(name)) : NULL;
    }
    return names->names.items[number];
}

const char *dwarf_names_get(struct dwarf_names *names, Dwarf_Die *function, bool is_scoped)
{
    Dwarf_Die origin = *function;
    dwarf_links_follow(&origin, DW_AT_abstract_origin); /* which all the inlined copies share */
    return name_of(names, &origin, is_scoped ? DEEPEST_SCOPE : 0);
}

struct error *dwarf_names_check(const struct dwarf_names *names)
{
    if (names->text_size > LARGEST_TEXT)
        return error_new("its names take more than %d MiB", LARGEST_TEXT >> 20);
    return NULL;
}

void dwarf_names_deinit(struct dwarf_names *names)
{
    map_deinit(&names->name_by_entry);
    map_deinit(&names->family_by_parent);
    vector_deinit(&names->names);
    vector_deinit(&names->families);
    vector_deinit(&names->children);
    arena_deinit(&names->text);
    names->text_size = 0;
}
