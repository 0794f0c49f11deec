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

/* The readable segment that has this byte of the file, or NULL. */
const ElfW(Phdr) * loaded_file_segment(const struct loaded_file *loaded, uint64_t link_address);
