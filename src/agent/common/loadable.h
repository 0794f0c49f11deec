/* Whether a program that is about to be started could load the agent. If it could not, its loader
 * might print a warning, or run out of address space. */
#pragma once

#include <stdbool.h>

enum { EXEC_PATH_SIZE = 1 << 10 };

/* Adds the agent's own file to its footprint. */
void loadable_count_library(void);

/* `name` is looked up in PATH if `is_searched`, and may be NULL. Returns true when in doubt. Makes
 * only the system calls that a loader makes too, and is safe after a vfork. */
bool loadable_by(const char *library, const char *name, bool is_searched);

/* Makes the name mean the same in any folder. Returns false if there is no such program. */
bool loadable_locate(const char *name, char path[EXEC_PATH_SIZE]);
