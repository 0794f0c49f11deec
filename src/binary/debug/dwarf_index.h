/* Finds the lines and inlined calls of an address in one file's DWARF. Only the units that
 * addresses fall in are read. */
#pragma once

#include "binary/debug/listener.h"
#include "binary/debug/place.h"
#include "binary/elf/elf_file.h"

struct dwarf_index;

/* The file and the listener must outlive the index. */
struct dwarf_index *dwarf_index_open(const struct elf_file *file,
                                     const struct namer_listener *listener);

/* Accepts NULL. */
void dwarf_index_close(struct dwarf_index *index);

/* As namer_expect. */
void dwarf_index_expect(struct dwarf_index *index, uint64_t link_address);

/* As namer_locate. The outermost function has the symbol's name, unless that is of its twin. */
size_t dwarf_index_locate(struct dwarf_index *index, uint64_t link_address,
                          struct symbol_name symbol, const struct place **places);
