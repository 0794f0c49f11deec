#include "base/optional.h"

#include <stdbool.h>
#include <stddef.h>

#include "base/build_options.h"

static const struct {
    bool is_built;
    const char *name, *option, *user;
    const char *file, *other_file; /* none for a library that the program is linked with */
} libraries[OPTIONALS] = {
    [OPTIONAL_CAPSTONE] = {HAS_CAPSTONE, "Capstone", "capstone",
                           "showing aarch64 and s390x instructions", CAPSTONE_FILE},
    [OPTIONAL_CURL] = {HAS_CURL, "libcurl", "curl", "pushing", "libcurl.so.4",
                       "libcurl-gnutls.so.4"},
    [OPTIONAL_DEBUGINFOD] = {HAS_DEBUGINFOD, "libdebuginfod", "debuginfod", "fetching debug files",
                             "libdebuginfod.so.1"},
    [OPTIONAL_NCURSES] = {HAS_NCURSES, "ncurses", "ncurses", "the view in the terminal"},
    [OPTIONAL_PFM] = {HAS_PFM, "libpfm4", "pfm", "naming the processor's own events",
                      "libpfm.so.4"},
};

struct error *optional_left_out(enum optional which)
{
    const __typeof__(*libraries) *library = &libraries[which];
    return error_advise(
        error_new("%s needs %s, and backstay was built without it", library->user, library->name),
        "install the headers of %s, and build with -D%s=enabled", library->name, library->option);
}

struct error *optional_load(enum optional which, void **handle)
{
    const __typeof__(*libraries) *library = &libraries[which];
    if (!library->is_built)
        return optional_left_out(which);
    *handle = *handle ?: dlopen(library->file, RTLD_LAZY);
    if (!*handle && library->other_file)
        *handle = dlopen(library->other_file, RTLD_LAZY);
    if (*handle)
        return NULL;
    return error_advise(error_new("%s needs %s: %s", library->user, library->name, dlerror()),
                        "install %s", library->name);
}
