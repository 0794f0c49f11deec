/* The files of -gsplit-dwarf: a unit's .dwo file, or the .dwp package of all units. libdw opens
 * them by itself, so these functions look where it does. */
#pragma once

#include "binary/elf/elf_file.h"

/* `name` is that of the .dwo file, and `compiled_in` a folder or "". Fails if libdw would find a
 * pipe, a device or a compression bomb. */
MUST_CHECK struct error *split_file_check(const struct elf_file *file, const char *name,
                                          const char *compiled_in);

/* Why libdw has not found the unit. Completes "FILE needs ...". The caller frees it. */
char *split_file_explain(const struct elf_file *file, const char *name, const char *compiled_in);
