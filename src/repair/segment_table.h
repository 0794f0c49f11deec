/* Makes room for a longer table of segments where the old one is. That is the only place where
 * every strip tool leaves it intact.
 *
 * What follows the table is most often notes, the interpreter's name and the loader's tables. Only
 * headers point at those, so they can move to a new segment. Notes stay in front if they can: the
 * kernel and core dumps look for a build ID in the first page. */
#pragma once

#include "binary/elf/elf_headers.h"

/* Edits the headers and the file's bytes so that the table can hold all the `headers` have, and one
 * segment more. What has to leave is appended to `moved`, the start of the segment `destination`.
 * False if there is no way. */
bool segment_table_grow(struct elf_headers *headers, struct buffer *file,
                        const Elf64_Phdr *destination, struct buffer *moved);
