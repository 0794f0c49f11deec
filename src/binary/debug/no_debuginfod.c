/* Stands for debuginfod.c in a build without libdebuginfod. */
#include "binary/debug/debuginfod.h"

#include <stdatomic.h>

#include "base/memory.h"
#include "base/optional.h"

void (*debuginfod_warning)(const char *format, ...);

bool debuginfod_is_in_use(void)
{
    return false;
}

struct elf_file *debuginfod_fetch(const char *build_id, const char *path,
                                  const struct namer_listener *listener)
{
    static atomic_bool has_told;
    const char *servers = getenv("DEBUGINFOD_URLS") ?: "";
    bool is_wanted = *servers && *build_id && listener && !listener->is_offline;
    if (!is_wanted || atomic_exchange(&has_told, true))
        return NULL;
    struct error *error = optional_left_out(OPTIONAL_DEBUGINFOD);
    namer_note(listener, "no debug file for %s from debuginfod: %s", path, error->message);
    error_free(error);
    return NULL;
}
