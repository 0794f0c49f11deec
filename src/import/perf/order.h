/* Puts entries in the order of time, in bounded memory. perf empties each CPU's ring in turn and
 * then marks the end of a round: after that, nothing comes that is older than the round before. A
 * zeroed order is empty. */
#pragma once

#include "import/perf/entry.h"

struct perf_order {
    VECTOR(struct perf_waiting) waiting;
    size_t size;            /* of those entries */
    size_t taken, due;      /* of the first ones, which are sorted */
    uint64_t newest_ns;     /* so far */
    uint64_t last_round_ns; /* the same, at the end of the last round */
};

/* Takes the entry. If too many wait, the older half become due: take those after each call. */
void perf_order_add(struct perf_order *order, struct perf_entry *entry);

void perf_order_end_round(struct perf_order *order);

/* Makes all entries due. */
void perf_order_end(struct perf_order *order);

/* The oldest entry that is due, or NULL. The caller frees it. */
struct perf_entry *perf_order_take(struct perf_order *order);

void perf_order_deinit(struct perf_order *order);
