/* Picks from the kernel's list of symbols, which has megabytes, the lines that some addresses need.
 */
#pragma once

#include <stdio.h>

#include "base/buffer.h"

/* Appends, for each address, the lines of the last symbols at or before it, and the line after
 * them. The rest of the file and the addresses must be in rising order. */
void kernel_excerpt(FILE *list, const uint64_t *wanted, size_t wanted_count,
                    struct buffer *excerpt);
