/* The kernel that we run on: which boot this is, and a quick copy of its list of symbols. */
#pragma once

#include "base/buffer.h"

#define RUNNING_KERNEL_LIST "/proc/kallsyms"

/* If set, a copy that has yet to be made is kept only in memory, until the exit. */
extern bool running_kernel_avoids_disk;

/* Empty if it is not known. The caller frees it. */
char *running_kernel_boot_id(void);

/* Appends, for each address in rising order, the list's lines for the last symbols at or before it,
 * and the line after them. The kernel takes longer to write the list than all else in a short
 * recording, and it holds until the next boot, so it is kept in the user's cache folder, up to the
 * first module. Appends nothing if it cannot be kept, or hides its addresses. */
void running_kernel_excerpt(const uint64_t *wanted, size_t wanted_count, struct buffer *excerpt);
