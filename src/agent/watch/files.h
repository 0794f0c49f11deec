/* What descriptors lead to. Safe in a signal handler. */
#pragma once

#include "agent/watch/watch.h"

/* A hash of the name, which is never 0. Keeps errno. */
uint64_t files_key(int fd);

/* A path, or words such as "pipe". Returns its size, and does not terminate it. */
size_t files_name(int fd, char name[LEDGER_FILE_SIZE]);

/* Says that a descriptor is being closed. */
void files_forget(int fd);

void files_start(void);
