/* The kernel's records in a perf.data, as events that own their bytes and so can wait. */
#pragma once

#include "base/budget.h"
#include "import/perf/header.h"
#include "target/event.h"

/* How much of one event a sample stands for. */
struct perf_period {
    uint64_t attribute; /* its number */
    uint64_t period;
};

enum perf_stack { PERF_STACK_NONE, PERF_STACK_CHAIN, PERF_STACK_COPY };

/* One allocation, in this machine's byte order. */
struct perf_entry {
    struct event event; /* its time is 0 if the record has none */
    bool is_of_kernel;  /* a mapping: that of the kernel's text */
    size_t size;

    enum perf_stack stack;
    const uint64_t *user_addresses; /* unless there is a copy; the leaf first */
    size_t user_depth;
    const struct perf_period *periods; /* several if the sample read a group of events */
    size_t period_count;

    uint64_t words[];
};

/* Set the first three members, and zero the rest. */
struct perf_decoder {
    const struct perf_header *header;
    struct budget *budget;
    const struct arch *arch;
    uint64_t lost_in_all; /* by perf's count at the end, which includes what the records told */
    bool has_unlisted_mappings; /* perf ran out of time while it listed those of a process */

    struct map counter_numbers;
    VECTOR(uint64_t) last_values; /* of each counter that samples read */
};

/* Gives NULL for a record of no interest. The caller frees the entry. */
MUST_CHECK struct error *perf_entry_decode(struct perf_decoder *decoder,
                                           const struct perf_item *item,
                                           struct perf_entry **decoded);

void perf_decoder_deinit(struct perf_decoder *decoder);
