/* A profile in memory that takes samples from others of the same recording. It gets only the
 * stacks and threads that those samples need, and each of them once. */
#pragma once

#include "profile/profile.h"

struct numbering {
    VECTOR(uint32_t) by_old; /* one more than the number here; 0 until it is needed */
    struct map by_content;
};

struct gathering {
    struct profile profile;
    const struct profile *from;
    struct numbering binaries, frames, nodes, processes, threads, endings;
    struct map sources;
    size_t sources_seen;
    VECTOR(uint32_t) path;
};

void gathering_init(struct gathering *gathering);

/* Accepts a zeroed one. */
void gathering_deinit(struct gathering *gathering);

/* From now on, samples are of this profile. It may grow, but must keep the items that it has. */
void gathering_take_from(struct gathering *gathering, const struct profile *from);

/* For when it has dropped its nodes from that number on after all. */
void gathering_forget_nodes(struct gathering *gathering, size_t first);

/* The sample, with the numbers that it has here. It is not added. */
struct profile_sample gathering_sample(struct gathering *gathering, struct profile_sample sample);
uint32_t gathering_thread(struct gathering *gathering, uint32_t old);

/* After the samples: takes the origin, the metrics and the notes, and what else is now known of the
 * processes and the binaries. The digests of other binaries' sources are taken only if more samples
 * are to come. */
void gathering_describe(struct gathering *gathering, bool expects_more);
