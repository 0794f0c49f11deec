/* The stubs through which a file calls the functions that are bound at load time. */
#pragma once

#include "binary/names/symbols.h"

/* Zeroed but for its file, which must outlive it, it is ready. It reads only what it needs. */
struct plt {
    const struct elf_file *file;
    bool is_read;
    VECTOR(struct plt_entry) entries;
};

/* The symbol that the stub at the address leads to, or NULL. `symbols` are the file's own. */
const char *plt_target(struct plt *plt, const struct symbol_table *symbols, uint64_t link_address);

void plt_deinit(struct plt *plt);
