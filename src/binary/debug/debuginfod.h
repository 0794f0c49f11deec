/* Debug files from the servers that the user has listed in DEBUGINFOD_URLS. */
#pragma once

#include "binary/debug/listener.h"
#include "binary/elf/elf_file.h"

/* Tells the user that a server was given up, whatever the listener does with its note. The program
 * sets it once, or leaves it NULL. */
extern PRINTF_LIKE(1) void (*debuginfod_warning)(const char *format, ...);

/* Whether there are servers, and they are still asked. That ends when a listener skips a download,
 * or they have wasted too much time. */
bool debuginfod_is_in_use(void);

/* The debug file with the build ID, which the caller closes, or NULL. `path` is for the listener.
 * Safe in any thread. */
struct elf_file *debuginfod_fetch(const char *build_id, const char *path,
                                  const struct namer_listener *listener);
