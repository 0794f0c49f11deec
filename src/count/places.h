/* Turns the counters of stretches into what each instruction has cost. */
#pragma once

#include "count/tree.h"

struct count_places {
    const struct counts *shared;
    const struct count_settings *settings;
    const struct count_metrics *metrics;
    struct count_functions *functions;
    struct log *log;
    VECTOR(uint64_t) sums;      /* each frame's events, since the last flush */
    VECTOR(uint32_t) unflushed; /* the frames that have any */
};

void count_places_deinit(struct count_places *places);

/* The counters go with the stretches of these chunks. */
void count_places_add(struct count_places *places, const struct chunk_list *chunks,
                      const uint64_t *counters);

/* Writes the sums, as those of the thread or of PROFILE_ALL_THREADS. */
void count_places_flush(struct count_places *places, uint32_t profile_thread);
