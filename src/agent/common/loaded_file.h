/* An object that is loaded in this process, seen as the file that it came from. */
#pragma once

#include <link.h>

#include "runtime/exports.h"

struct loaded_file {
    struct runtime_file file; /* it finds only what is exported */
    const struct dl_phdr_info *object;
    struct exports exports;
};

/* The result must not move, or outlive the object. */
void loaded_file_init(struct loaded_file *loaded, const struct dl_phdr_info *object);

/* In the object that exports `from` under the name, has the loader find `to` from now on; or, if
 * that is NULL, pass the object over. */
void loaded_file_redirect(const char *name, const void *from, const void *to);
