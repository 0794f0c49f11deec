/* The frames that a snapshot shows of each thread. */
#pragma once

#include "analysis/select/folding.h"
#include "snapshot/snapshot.h"

/* As snapshot_list_frames, without those that are folded away. Returns whether there were any. The
 * folding is of the snapshot's profile. */
bool snapshot_list_shown(const struct snapshot *snapshot, const struct folding *folding,
                         const struct snapshot_thread *thread, snapshot_frames *frames);
