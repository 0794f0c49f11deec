/* A source of events, as the recorder sees it: the kernel's sampler, the agent's, or a file. */
#pragma once

#include "profile/profile.h"
#include "sample/counter.h"
#include "sample/hold/plan.h"
#include "target/event.h"

/* What a source knows beside its events. Losses are all so far, whether or not events told of them.
 */
struct source_counts {
    uint64_t cpu_ns; /* of all followed threads, living and dead, in user mode and in the kernel */
    uint64_t lost_captures, lost_notices;
    struct profile_counting counters[COUNTERS_MAX]; /* by metric, if it has counters */
    uint64_t between_ticks_ns;                      /* as in a profile's totals */
};

/* Each function takes the context, and is for one thread at a time. */
struct source {
    const char *name; /* as profiles give their sampler */
    bool sees_kernel;
    bool is_tick_bound;  /* as in a profile's origin */
    bool cuts_stacks;    /* its copies end early, and the rest is only in the live thread */
    bool misses_threads; /* its count of CPU time may lack whole threads */
    bool samples_cpus;   /* so it may tell of any process, with no notice of its start */
    int fd;              /* readable when there are events to deliver */

    /* Delivers every event up to this moment. */
    void (*deliver)(void *context, const struct event_handler *handler);
    struct source_counts (*count)(void *context);
    /* May be NULL: the recorder drops the captures of a pause anyway. */
    void (*set_paused)(void *context, bool is_paused);
    /* The first is NULL if it cannot hold threads, and the second if it has no use for plans. Both
     * may be called while an event is handled. It may hold the first few samples unasked. A NULL
     * plan is for a thread that has ended. */
    void (*set_holding)(void *context, bool is_holding);
    void (*set_plan)(void *context, pid_t tid, const struct hold_plan *plan);
    /* Likewise: what to glimpse in each hold of a process's threads. NULL is for nothing. */
    void (*set_glimpses)(void *context, pid_t pid, const struct glimpse_plan *plan);
    /* Takes no more captures. Those already taken can still be delivered. */
    void (*stop)(void *context);
    /* May be NULL. Why it never got into the program, which the caller frees; or NULL if it did. */
    char *(*explain_absence)(void *context);
    void (*close)(void *context);
    void *context;
};

/* Accepts a zeroed source, and leaves one. */
static inline void source_close(struct source *source)
{
    if (source->close)
        source->close(source->context);
    *source = (struct source){0};
}
