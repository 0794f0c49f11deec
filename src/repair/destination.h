/* Where the commands write what they make from a file. It is never that file itself.
 * An output starts zeroed, and is released also after a failure. */
#pragma once

#include "base/output.h"
#include "binary/elf/elf_file.h"

/* For a copy of the file, which gets its permissions and cannot be written as a stream. */
MUST_CHECK struct error *destination_open_copy(struct output *output, const char *path,
                                               const struct elf_file *file);

/* For a packed table, which may go anywhere but to a terminal. */
MUST_CHECK struct error *destination_open_table(struct output *output, const char *path,
                                                const struct elf_file *file);
