/* The full names of the functions that DWARF describes, each worked out once. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>

#include "base/arena.h"
#include "base/error.h"
#include "base/map.h"
#include "base/vector.h"

/* A zeroed one is empty. It refers to the entries that it was given. */
struct dwarf_names {
    struct map name_by_entry, family_by_parent;
    VECTOR(const char *) names;
    VECTOR(struct dwarf_family) families;
    VECTOR(struct dwarf_child) children;
    struct arena text;
    size_t text_size;
};

/* The name of a subprogram or an inlined call, or NULL. Without a mangled name to go by, it is that
 * of the declaration, after those of the scopes around it if `is_scoped`. */
const char *dwarf_names_get(struct dwarf_names *names, Dwarf_Die *function, bool is_scoped);

/* Fails if names were left out because they take too much memory. */
MUST_CHECK struct error *dwarf_names_check(const struct dwarf_names *names);

void dwarf_names_deinit(struct dwarf_names *names);
