/* A snapshot of a live process, which is neither traced nor woken. */
#pragma once

#include "snapshot/snapshot.h"

/* The snapshot starts zeroed, and is to be deinitialized also on failure. */
MUST_CHECK struct error *snapshot_of_process(struct snapshot *snapshot, pid_t pid,
                                             struct namer_listener listener);
