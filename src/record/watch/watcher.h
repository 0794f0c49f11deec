/* Gives each entry of the ledger its stack. It follows the processes by the agent's own notices,
 * which are in order with its entries, whichever sampler takes the samples. */
#pragma once

#include "record/watch/ledger_reader.h"
#include "record/watch/lock_names.h"
#include "record/watch/tail_calls.h"
#include "sample/source.h"

/* What these lead to must outlive the watcher. */
struct watcher_options {
    const struct watch_plan *plan;
    const struct source *agent; /* NULL if nothing is watched */
    bool is_sampler;            /* the agent is the sampler too, whose events must be passed on */
};

/* A zeroed one does nothing. */
struct watcher {
    struct watcher_options options;
    struct ledger_reader ledger;
    struct tasks tasks; /* with the target's images */
    VECTOR(struct walk_frame) frames;
    VECTOR(struct new_entry) awaiting; /* entries whose captures are still to come */
    struct lock_names lock_names;
    struct tail_calls tail_calls;
    bool is_damaged;
};

/* Gives the log its first metric. It must outlive the watcher. */
void watcher_init(struct watcher *watcher, const struct watcher_options *options, struct log *log);

/* To be given every event of the sampler. */
void watcher_observe(struct watcher *watcher, struct event *event);

/* Takes the agent's events, and now and then writes what has been counted. Returns the time by
 * which it wants to be called again. */
uint64_t watcher_catch_up(struct watcher *watcher);

/* In a pause nothing new is counted, but freeing is still seen. */
void watcher_set_paused(struct watcher *watcher, bool is_paused);

/* Stops the agent, writes all that is left, and frees everything but the totals. */
void watcher_finish(struct watcher *watcher);
