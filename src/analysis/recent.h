/* The latest part of a recording that goes on, as a profile. What is older is forgotten, so its
 * memory follows the length of that part. Memory that is still live counts however old it is. */
#pragma once

#include "analysis/gathering.h"
#include "profile/stream.h"

struct recent {
    /* Its times count from the start of the recording, but its totals from `start_ns`. */
    struct gathering gathering;
    uint64_t start_ns;
    uint64_t length_ns;
    uint64_t tidied_ns; /* the start, when the stacks that no sample has were last dropped */
    struct levels live;
    VECTOR(struct recent_mark) marks; /* the first is at the start */
};

void recent_init(struct recent *recent, uint64_t length_ns);

/* Accepts a zeroed one. */
void recent_deinit(struct recent *recent);

/* Initializes a copy, which takes no more samples. */
void recent_copy(struct recent *copy, const struct recent *recent);

/* Takes the part that a stream has just read. `is_first` is for the first part of each stream. */
void recent_add(struct recent *recent, const struct profile_stream *stream, bool is_first);

/* Starts again from now. */
void recent_clear(struct recent *recent);

/* NULL until something has been added. It changes with each call above. */
static inline const struct profile *recent_profile(const struct recent *recent)
{
    return recent->gathering.profile.metrics.count ? &recent->gathering.profile : NULL;
}

/* Writes it as merge_write does, as a recording that began at its start. The status is -1 for a
 * program that runs on. */
MUST_CHECK struct error *recent_write(const struct recent *recent, int exit_status,
                                      const char *path);
