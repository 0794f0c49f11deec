/* One compilation unit: its functions, the calls inlined into them, and its lines. Functions are
 * indexed once, and a function's calls when an address first falls in it. */
#pragma once

#include "binary/debug/dwarf_names.h"
#include "binary/debug/place.h"

struct dwarf_unit;

struct place_list {
    VECTOR(struct place) places;
    bool lacks_names; /* some inlined calls were left out for that reason */
};

/* What libdw will read for a unit, beside its entries. */
struct dwarf_unit_needs {
    uint64_t lines_offset;
    const char *split_name;  /* or NULL */
    const char *compiled_in; /* a folder, or "" */
};

struct dwarf_unit_needs dwarf_unit_needs_of(Dwarf_Die *root);

/* For `code_start`, see dwarf_ranges.h. */
struct dwarf_unit *dwarf_unit_open(Dwarf_Die *root, uint64_t code_start);

void dwarf_unit_close(struct dwarf_unit *unit);

/* The size of the split file that the unit has opened, or 0. */
size_t dwarf_unit_split_size(const struct dwarf_unit *unit);

/* Whether they are in a split file that could not be used. */
bool dwarf_unit_lacks_functions(const struct dwarf_unit *unit);

/* What the unit calls the function at an address, or NULL; and whether calls are inlined in it. */
const char *dwarf_unit_function(struct dwarf_unit *unit, struct dwarf_names *names,
                                uint64_t link_address, bool *has_calls);

/* Replaces the list with the places of an address, of which there is at least one. The outermost
 * function is called `function`, or if that is NULL what the unit calls it, which may be NULL.
 * Fails if the unit is past a limit, and the list is then of no use. */
MUST_CHECK struct error *dwarf_unit_locate(struct dwarf_unit *unit, struct dwarf_names *names,
                                           uint64_t link_address, const char *function,
                                           struct place_list *list);
