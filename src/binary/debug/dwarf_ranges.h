/* Ranges of code, each with the number of whatever describes it. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>

#include "base/error.h"
#include "base/vector.h"

struct dwarf_range {
    uint64_t start, end;
    uint64_t owner;
};

enum { DWARF_MOST_RANGES = 1 << 23 };

/* A linker leaves the descriptions of the code that it discards, at addresses from about 0 up. Only
 * their start tells them from the real code that they may overlap. */
struct dwarf_ranges {
    uint64_t code_start;    /* ranges that start below this are discarded code, and left out */
    uint64_t discarded_end; /* how far those reach */
    bool has_repeats;       /* sorting has left out a range that lay within another */
    size_t offered_count;   /* past DWARF_MOST_RANGES, the list is of no use */
    VECTOR(struct dwarf_range) list;
};

void dwarf_ranges_add(struct dwarf_ranges *ranges, struct dwarf_range range);

/* Adds an entry's ranges, and returns whether there were any. */
bool dwarf_ranges_add_entry(struct dwarf_ranges *ranges, Dwarf_Die *entry, uint64_t owner);

/* Fails if there were too many: entries can share a list, so a small file can have any number. */
MUST_CHECK struct error *dwarf_ranges_check(const struct dwarf_ranges *ranges);

void dwarf_ranges_sort(struct dwarf_ranges *ranges);

/* In sorted ranges. NULL if none covers the address. */
const struct dwarf_range *dwarf_ranges_find(const struct dwarf_ranges *ranges,
                                            uint64_t link_address);
