/* A core as a target's system. It finds the binaries that ran, and never others in their place. */
#pragma once

#include "base/id_map.h"
#include "snapshot/core_file.h"
#include "target/system.h"

struct core_system {
    struct system system;
    const struct core_file *core;
    const char *const *sysroots;
    struct map heads; /* the position in the core's files of each one's start, by its mapping's */
    ID_MAP(struct elf_file *)
    binaries; /* that were read from, by that position; NULL if not found */
};

/* Binaries are looked for under the sysroots, whose list ends with NULL, and then where they were.
 * The arguments must outlive the system, which must not move. */
void core_system_init(struct core_system *system, const struct core_file *core,
                      const char *const *sysroots);
void core_system_deinit(struct core_system *system);
