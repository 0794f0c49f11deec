/* The stacks and samples that the page shows, numbered afresh so that it holds nothing else. */
#pragma once

#include "analysis/tree/labels.h"

#define PAGE_NONE 0 /* the root among the nodes, and its frame among the frames */

/* Past this many samples of one metric, those of a stack that are close in time are merged. */
enum { PAGE_MAX_SAMPLES = 2000000 };

/* A frame of the profile, or a marker: a process, a thread or the reason that a stack broke. */
struct page_frame {
    uint32_t frame;  /* or PROFILE_NO_FRAME */
    uint32_t marker; /* its label, if it is one */
};

/* A parent comes before its children. */
struct page_node {
    uint32_t parent, frame, site;
};

struct page_sample {
    uint64_t time_us, weight;
    uint32_t node, thread;
    union {
        uint64_t end_us;    /* of part of a level that did not last; or 0 */
        uint64_t length_us; /* of a sum: how long before its time it began */
    };
};

struct page_metric {
    VECTOR(struct page_sample) samples;
    bool has_sums;
    uint64_t tick_us; /* to which their times are rounded down */
};

struct page_stacks {
    const struct profile *profile;
    struct labels labels;
    VECTOR(struct page_frame) frames;
    VECTOR(struct page_node) nodes;
    VECTOR(struct page_metric) metrics; /* all of the profile's */
    uint32_t *frame_numbers;            /* by frame of the profile; PAGE_NONE if it is not shown */
    uint32_t *function_labels;          /* likewise by function */
};

/* Takes the samples of every metric. */
void page_stacks_init(struct page_stacks *stacks, const struct profile *profile, bool shows_tasks);

void page_stacks_deinit(struct page_stacks *stacks);
