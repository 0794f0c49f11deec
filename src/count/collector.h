/* Answers the engine while the program runs, and turns what its threads have counted into a
 * profile. */
#pragma once

#include "count/channel.h"
#include "count/places.h"

/* What one of the profile's threads stands for. A dump ends a part of its process. */
struct count_part {
    uint32_t pid, parent_pid;
    uint32_t thread_number, number; /* both from 1 */
    char *label;                    /* that the dump had, or NULL if the part lasted to the end */
};

struct count_parts {
    VECTOR(struct count_part) all; /* by the profile's threads */
};

void count_parts_deinit(struct count_parts *parts);

/* A zeroed one may be given to count_collector_deinit. */
struct count_collector {
    struct count_channel *channel;
    const struct count_settings *settings;
    bool separates_threads; /* also in what each instruction has cost */
    struct system system;
    struct pipeline pipeline;
    struct count_metrics metrics;
    struct count_functions functions;
    struct count_tree tree;
    struct count_places places;
    struct count_parts parts;

    ID_MAP(struct taken_counters) taken; /* by position, for threads that have been read before */
    struct map dumps;                    /* how many each process has made */
    struct map early_processes;          /* of which a thread was written when it ended */
    uint64_t next_sweep_ns;
    size_t thread_count, running_count; /* the latter had not ended when the program did */
    bool has_zeroed_too_late;
};

/* It must not move, and all that it is given must outlive it. */
void count_collector_init(struct count_collector *collector, struct count_channel *channel,
                          const struct count_settings *settings, struct toggles *toggles,
                          struct profile_writer *writer, struct namer_listener listener);
void count_collector_deinit(struct count_collector *collector);

/* Answers the threads that wait, and makes room for new ones. */
void count_collector_serve(struct count_collector *collector);

/* Writes all counts. Naming their frames is left to the caller. */
void count_collector_finish(struct count_collector *collector);
