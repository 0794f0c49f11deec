/* Lines and inlined calls from the Go runtime's own tables, for a program without DWARF. */
#pragma once

#include "binary/debug/place.h"
#include "binary/names/go_functions.h"

/* A zeroed one finds nothing. */
struct go_lines {
    const struct elf_file *file;
    struct go_functions table;
    VECTOR(struct place) places;
};

/* The file must outlive it. */
void go_lines_init(struct go_lines *lines, const struct elf_file *file);

/* As namer_locate, for an address within the symbol. Finds nothing if that is not a function of the
 * table, or if its entry is corrupt. */
size_t go_lines_locate(struct go_lines *lines, const struct symbol *symbol, uint64_t link_address,
                       const struct place **places);

void go_lines_deinit(struct go_lines *lines);
