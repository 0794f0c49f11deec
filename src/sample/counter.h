/* The events that a recording samples, each of which is a metric of its profile. Here they are
 * called counters, since an event is what a source delivers. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "profile/metric.h"

enum { COUNTERS_MAX = 16, COUNTER_NAME_SIZE = 256 };

enum counter_kind {
    COUNTER_SAMPLES, /* CPU time, in periods */
    COUNTER_CLOCK,   /* CPU time, in nanoseconds */
    COUNTER_WALL,    /* all time, which the recorder works out from `samples` and from switches */
    COUNTER_SOFTWARE,
    COUNTER_SCHEDULER, /* a software event that happens only in the kernel */
    COUNTER_CYCLES,    /* a hardware event that keeps pace with CPU time */
    COUNTER_HARDWARE,
};

struct counter {
    char name[COUNTER_NAME_SIZE]; /* of its metric */
    enum counter_kind kind;
    uint32_t type; /* these are as in perf_event_attr */
    uint64_t config, config1, config2;
    bool skips_user, skips_kernel;
    uint64_t period; /* events to a sample; 0 to keep to the recording's rate */
};

/* In the order of their metrics. */
struct counters {
    struct counter all[COUNTERS_MAX];
    size_t count;
};

/* Only `samples`, as in a recording that names no event. */
extern const struct counters counters_default;

/* Adds one event as a user types it, such as " Cycles:u" or "page-faults/period=1/", unless it is
 * there already. The error's code is ENOENT if the name is unknown. */
MUST_CHECK struct error *counters_add(struct counters *counters, const char *text);

/* Puts `wall` first, and adds the `samples` that it needs. */
MUST_CHECK struct error *counters_add_wall(struct counters *counters);

/* The number of the first of that kind, or -1. */
int counters_find(const struct counters *counters, enum counter_kind kind);

/* Whether threads may be held for the samples of that metric. */
bool counters_allow_holds(const struct counters *counters, size_t metric);

/* It borrows the counter's name. */
struct profile_metric counter_metric(const struct counter *counter);

/* Offers every name that counters_add knows. The names last for good. */
void counter_each_name(void (*offer)(void *context, const char *name), void *context);

static inline bool counter_is_clock(const struct counter *counter)
{
    return counter->kind == COUNTER_SAMPLES || counter->kind == COUNTER_CLOCK;
}

static inline bool counter_is_hardware(const struct counter *counter)
{
    return counter->kind == COUNTER_CYCLES || counter->kind == COUNTER_HARDWARE;
}

/* A disabled event that samples the counter about once in `period_ns`, unless it has a period. */
struct perf_event_attr counter_attr(const struct counter *counter, uint64_t period_ns,
                                    bool with_kernel);

/* Fails, with the cause and what there is instead, if this user cannot sample it here. */
MUST_CHECK struct error *counter_check(const struct counter *counter);

/* Lists the common events, of the hardware or of the kernel, that this user can sample here. The
 * caller frees the text. */
char *counter_usable_names(bool of_hardware);
