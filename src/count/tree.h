/* Writes the calling contexts of the program's threads, and what they have counted. */
#pragma once

#include "count/events.h"
#include "count/functions.h"

struct count_totals {
    uint64_t events[COUNT_EVENTS];
    uint64_t calls, unplaced_calls;
    size_t context_count;
};

struct count_tree {
    const struct counts *shared;
    const struct count_settings *settings;
    const struct count_metrics *metrics;
    struct count_functions *functions;
    struct log *log;
    struct count_totals totals;

    VECTOR(struct written_context) contexts; /* by number */
    VECTOR(uint64_t) taken;                  /* each context's calls and events so far; or empty */
    VECTOR(uint32_t) function_frames;        /* one more than the frame, or 0 */
    struct map site_frames;
    VECTOR(uint32_t) path;
};

/* One reading of a thread. */
struct count_reading {
    uint32_t profile_thread; /* or MAP_ABSENT to write nothing */
    bool is_last;            /* otherwise the next one gives only what is new */
};

void count_tree_deinit(struct count_tree *tree);

void count_tree_take(struct count_tree *tree, uint32_t last_chunk, const struct fast_state *fast,
                     struct count_reading reading);

/* The chunks of a list that is linked from its end, in order; as far as the list is sound. */
struct chunk_list {
    VECTOR(uint32_t) all;
};

void chunk_list_init(struct chunk_list *list, uint32_t last, const uint32_t *earlier, size_t limit);
