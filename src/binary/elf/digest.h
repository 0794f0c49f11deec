/* Tells whether a file is still what it was, where no build ID does. A digest is a size and a
 * CRC-32: it notices accidents, not forgeries. 0 means that there is none. */
#pragma once

#include "base/buffer.h"
#include "binary/elf/elf_file.h"

enum { DIGEST_MAX_SOURCE_MIB = 64 };

/* Of the executable segments, so stripping a file does not change it. */
uint64_t digest_code(const struct elf_file *file);

/* Leaves out carriage returns, so a checkout with other line ends does not change it. */
uint64_t digest_source(const struct buffer *contents);

/* Reads a source file, which must be a regular one, into an empty buffer. */
MUST_CHECK struct error *digest_read_source(const char *path, struct buffer *contents,
                                            uint64_t *modified_unix_ns);

uint64_t digest_modified_unix_ns(const struct stat *status);
