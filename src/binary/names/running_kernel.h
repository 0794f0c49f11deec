/* The kernel that we run on: which boot this is, and a quick copy of its list of symbols. */
#pragma once

#include <stdio.h>

#define RUNNING_KERNEL_LIST "/proc/kallsyms"

/* Empty if it is not known. The caller frees it. */
char *running_kernel_boot_id(void);

/* The list, up to the first module. The kernel takes longer to write it than all else in a short
 * recording, and it holds until the next boot, so it is kept in the user's cache folder. NULL if it
 * cannot be kept, or hides its addresses. */
FILE *running_kernel_open_copy(void);
