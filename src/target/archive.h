/* Where the code is found that ran in an earlier recording, maybe on another machine. Its processes
 * are gone, so nothing may be asked of /proc. */
#pragma once

#include "binary/elf/elf_file.h"
#include "target/event.h"

struct archive {
    const struct arch *arch;
    time_t started;          /* when the recording did */
    const char *kernel_list; /* a file like /proc/kallsyms; NULL if none is known to fit */

    /* Opens the very file that was mapped, or the vDSO. The error says why it cannot be had. */
    struct error *(*open)(void *context, const struct mapping *mapping, struct elf_file **opened);
    void *context;
};
