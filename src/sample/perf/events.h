/* The kernel's events that follow threads, and write to the rings. A thread gets one for each
 * counter on each CPU, and one for notices; threads and processes that it then starts inherit them
 * all. For a cgroup or the machine, each CPU gets that set once.
 *
 * If threads may be held, each perf event of captures has a twin that wakes a reader at every
 * sample, and reports switches. That has a cost, so after the start it is on only where it is
 * needed. */
#pragma once

#include "base/map.h"
#include "linux/scope.h"
#include "sample/counter.h"
#include "sample/perf/rings.h"
#include "sample/source.h"

/* When captures start. */
enum perf_start { PERF_START_AT_EXEC, PERF_START_ON_REQUEST };

struct perf_plan {
    const struct counters *counters;
    uint64_t period_ns;
    enum perf_start start;
    bool is_running; /* the process is past its exec, so notices start at once */
    bool may_hold;
    const pid_t *only_threads; /* of a running process, up to a 0; NULL for all */
    const struct scope *scope; /* in the place of one process; or NULL */
};

struct perf_events {
    struct perf_plan plan;
    struct perf_rings rings;
    bool sees_kernel;
    size_t waking_count; /* the counters that have twins */
    bool is_enabled, is_waking;
    bool may_miss_threads; /* they started faster than they could be given events */
    int cgroup_fd;         /* while its events are being opened */
    /* A CPU's clock also counts its idle time, so the machine's work is read from /proc. */
    uint64_t busy_ns, busy_at_enabling_ns;
    VECTOR(struct perf_descriptor) all;
    struct map numbers; /* in `all`, by the kernel's ID */

    /* Whether a thread may have both inherited perf events and its own. Then only the first to be
     * heard from counts, for each metric on each CPU. */
    bool may_repeat;
    struct map first_heard;
    uint64_t repeated[COUNTERS_MAX]; /* what the counters read for the others */
};

/* Follows nothing yet. The plan's counters must outlive the perf events. */
MUST_CHECK struct error *perf_events_init(struct perf_events *events, const struct perf_plan *plan);
void perf_events_deinit(struct perf_events *events);

/* The error's code is ESRCH if the thread has ended. */
MUST_CHECK struct error *perf_events_add(struct perf_events *events, pid_t tid);

/* Instead, for a scope that is sampled on each CPU. */
MUST_CHECK struct error *perf_events_add_cpus(struct perf_events *events);

/* Starts or stops the captures. Notices go on. */
void perf_events_enable(struct perf_events *events, bool is_enabled);

/* Has the twins give way, or take over again. A thread that is being born can miss that, and be
 * left with both twins or none, so it is to be repeated a little later. */
void perf_events_set_waking(struct perf_events *events, bool is_waking);

/* Where an event came from. */
struct perf_label {
    int cpu;
    bool is_evidence; /* it was asked for only to prove holds */
};

/* Gives a capture from the perf event with that ID its metric and weight. False if the event is to
 * be ignored. */
bool perf_events_label(struct perf_events *events, uint64_t id, struct event *event,
                       struct perf_label *label);

struct source_counts perf_events_count(const struct perf_events *events);
