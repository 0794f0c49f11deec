/* Gives each entry of the ledger its stack. It follows the processes by the agent's own notices,
 * which are in order with its entries, whichever sampler takes the samples. */
#pragma once

#include "record/watch/books.h"
#include "sample/source.h"

/* What these lead to must outlive the watcher. */
struct watcher_options {
    const struct watch_plan *plan;
    struct ledger *ledger;      /* NULL if nothing is watched */
    const struct source *agent; /* NULL if it is the sampler too, whose events must be passed on */
};

/* A zeroed one does nothing. */
struct watcher {
    const struct watch_plan *plan;
    const struct source *agent;
    struct books books;
    struct tasks tasks;
    struct unwinder *unwinder;
    VECTOR(struct walk_frame) frames;
    VECTOR(struct opening) openings; /* entries whose captures are still to come */
    struct string_pool labels;
    VECTOR(uint32_t) label_frames; /* by the number of the label */
    uint32_t label_binary;
    bool is_damaged, has_heard_of_damage;
};

/* Gives the log its first metric. That and the unwinder must outlive the watcher. */
void watcher_init(struct watcher *watcher, const struct watcher_options *options,
                  struct sample_log *log, struct unwinder *unwinder);

/* To be given every event of the sampler. */
void watcher_overhear(struct watcher *watcher, struct event *event);

/* Takes the agent's events, and now and then writes what has been counted. Returns the time by
 * which it wants to be called again. */
uint64_t watcher_catch_up(struct watcher *watcher);

/* In a pause nothing new is counted, but freeing is still seen. */
void watcher_set_paused(struct watcher *watcher, bool is_paused);

/* Stops the agent, writes all that is left, and frees everything but the totals. */
void watcher_finish(struct watcher *watcher);
