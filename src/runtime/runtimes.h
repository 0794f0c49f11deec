/* The runtimes that backstay can read. Each list ends with NULL. They are apart because agents link
 * only the first. */
#pragma once

#include "runtime/reader/runtime.h"

extern const struct runtime *const interpreted_runtimes[], *const compiled_runtimes[];

/* Fills in the build, if the file is that of a runtime in the list. */
static inline bool runtimes_recognize(const struct runtime *const *list,
                                      bool is_marked(const struct runtime_file *,
                                                     const struct runtime *),
                                      const struct runtime_file *file, struct runtime_build *build)
{
    for (; *list; list++) {
        if (!is_marked(file, *list))
            continue;
        *build = (struct runtime_build){*list};
        if ((*list)->recognize(file, build))
            return true;
    }
    return false;
}
