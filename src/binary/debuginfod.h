/* Debug files from the servers that the user has listed in DEBUGINFOD_URLS. */
#pragma once

#include "binary/namer.h"

/* The debug file with the build ID, which the caller closes, or NULL. Without servers, and after
 * the listener has once skipped a download or no server has answered, it does nothing. `path` is
 * for the listener. */
struct elf_file *debuginfod_fetch(const char *build_id, const char *path,
                                  const struct namer_listener *listener);
