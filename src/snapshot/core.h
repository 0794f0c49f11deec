/* A snapshot of the process that left a core. */
#pragma once

#include "snapshot/snapshot.h"

/* The sysroots are as in core_system.h. The snapshot starts zeroed, and is to be deinitialized also
 * on failure. */
MUST_CHECK struct error *snapshot_of_core(struct snapshot *snapshot, const char *path,
                                          const char *const *sysroots,
                                          struct namer_listener listener);
