/* Takes the entries of a perf.data, in the order of time, through the pipeline. */
#pragma once

#include "import/formats.h"
#include "import/perf/archive.h"
#include "import/perf/entry.h"
#include "import/perf/metrics.h"
#include "log/pipeline.h"
#include "target/target.h"

/* Turns the addresses that the kernel found by following frame pointers into a stack. All are kept
 * as they are, but the stack counts as whole only if the binaries' tables bear it out.
 * Set the images, and zero the rest. */
struct call_chains {
    struct images *images;
    VECTOR(struct walk_frame) frames;
    struct map links; /* what the tables said, by frame */
};

struct replay {
    struct import *import;
    struct perf_archive *archive;
    struct perf_metrics *metrics;
    struct pipeline pipeline;
    struct call_chains chains;

    struct profile_totals totals;
    uint64_t now_ns;
    uint64_t late_notices; /* that came after something newer */
    bool has_chains, has_kernel_frames;
};

/* The arguments must outlive the replay, which must not move. */
void replay_init(struct replay *replay, struct import *import, struct perf_archive *archive,
                 struct perf_metrics *metrics);

void replay_deinit(struct replay *replay);

/* Fails past the limits on tasks, mappings and weights. */
MUST_CHECK struct error *replay_take(struct replay *replay, struct perf_entry *entry);

/* Writes the samples, the names, the totals, and notes on what is in doubt. perf may have counted
 * more samples as lost than its rings told of. */
void replay_finish(struct replay *replay, uint64_t lost_in_all);
