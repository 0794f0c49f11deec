/* Watches stdio where it reads and writes its buffers, so that getc and printf cost no more. */
#pragma once

#include <stdbool.h>

/* Returns false if that cannot be done. */
bool streams_start(void);
