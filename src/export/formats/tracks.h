/* What the filters pass, laid out for a viewer that shows one track at a time. */
#pragma once

#include "analysis/select/selection.h"

/* One thread's samples of one metric. */
struct track {
    const struct profile_thread *thread; /* under its last name */
    uint16_t metric;
    uint64_t weight;
    VECTOR(const struct profile_sample *) samples; /* by time */
    /* The thread's timeline, in the track of its calls: by start, callers before their callees. */
    VECTOR(const struct profile_call *) calls;
};

struct tracks {
    VECTOR(struct track) all; /* those of the selected metric first; none is empty */
    size_t heaviest;          /* of those */
};

void tracks_init(struct tracks *tracks, const struct selection *selection);
void tracks_deinit(struct tracks *tracks);

/* When each of a track's calls must end for a viewer that knows only nested calls: one that is
 * outlived by a later one, as among coroutines, lasts as long as that. The caller frees it. */
uint64_t *track_nested_ends(const struct track *track);
