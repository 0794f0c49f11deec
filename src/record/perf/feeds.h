/* The kernel's events that follow threads, and feed the rings. A thread gets one for each counter
 * on each CPU, and one for notices; threads and processes that it then starts inherit them all. */
#pragma once

#include "base/map.h"
#include "record/counter.h"
#include "record/perf/rings.h"
#include "record/source.h"

/* When captures start. */
enum perf_start { PERF_START_AT_EXEC, PERF_START_ON_REQUEST };

struct perf_plan {
    const struct counters *counters;
    uint64_t period_ns;
    enum perf_start start;
    bool is_running; /* the process is past its exec, so notices start at once */
};

struct perf_feeds {
    struct perf_plan plan;
    struct perf_rings rings;
    bool sees_kernel;
    VECTOR(struct perf_feed) all;
    struct map numbers; /* in `all`, by the kernel's ID */

    /* Whether a thread may have both inherited feeds and its own. Then only the first to be heard
     * from counts, for each metric on each CPU. */
    bool may_repeat;
    struct map first_heard;
    uint64_t repeated[COUNTERS_MAX]; /* what the counters read for the others */
};

/* Follows nothing yet. The plan's counters must outlive the feeds. */
MUST_CHECK struct error *perf_feeds_init(struct perf_feeds *feeds, const struct perf_plan *plan);
void perf_feeds_deinit(struct perf_feeds *feeds);

/* The error's code is ESRCH if the thread has ended. */
MUST_CHECK struct error *perf_feeds_add(struct perf_feeds *feeds, pid_t tid);

/* Starts or stops the captures. Notices go on. */
void perf_feeds_enable(const struct perf_feeds *feeds, bool is_enabled);

/* Gives a capture from the feed with that ID its metric and weight. False if the event is to be
 * ignored. */
bool perf_feeds_label(struct perf_feeds *feeds, uint64_t id, struct event *event);

struct source_counts perf_feeds_count(const struct perf_feeds *feeds);
