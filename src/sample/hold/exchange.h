/* What the readers and the recorder's thread share: plans go one way, and reports the other. The
 * lock is held only for moments, since a reader that waits for it lets its thread run on. */
#pragma once

#include <pthread.h>

#include "base/id_map.h"
#include "sample/hold/copy.h"
#include "sample/hold/pace.h"
#include "target/event.h"

/* What readers need to know of a thread. */
struct hold_subject {
    pid_t tid;
    struct hold_plan plan;
    struct hold_mappings mappings;
    struct hold_pace pace;
    struct glimpse_hints hints;
};

/* What a reader did about one sample. */
struct hold_report {
    pid_t pid, tid;
    uint64_t sample_ns, woken_ns;
    uint64_t began_ns, ended_ns;  /* the copy */
    enum hold_outcome outcome;    /* as far as the reader can tell, so never HOLD_VOUCHED */
    bool is_top_changed;          /* the copy differs from the kernel's near the stack pointer */
    struct hold_copy copy;        /* has pieces but no bytes if it was not made */
    struct glimpse_bytes glimpse; /* whose bytes are the report's */
};

typedef VECTOR(struct hold_report) hold_reports;

struct hold_exchange {
    pthread_mutex_t lock;
    ID_MAP(struct hold_subject) subjects;
    ID_MAP(struct glimpse_plan) glimpses; /* by process */
    hold_reports reports;
    VECTOR(struct hold_copy) spares; /* for their bytes, whose pages are already there */
    size_t lent_size, spare_size;
};

void hold_exchange_init(struct hold_exchange *exchange);
void hold_exchange_deinit(struct hold_exchange *exchange);

/* For a reader. */

struct hold_subject hold_exchange_subject(struct hold_exchange *exchange, pid_t tid);

/* The plan is empty if the process has no interpreter. */
void hold_exchange_glimpses(struct hold_exchange *exchange, pid_t pid, struct glimpse_plan *plan);

/* Gives the copy room for its pieces, unless the recorder is too far behind. Returns how many
 * bytes of earlier copies it has yet to give back. */
size_t hold_exchange_borrow(struct hold_exchange *exchange, struct hold_copy *copy);

/* Sets the report's end, so that reports are in the order of time. Keeps all of the subject but its
 * plan. */
void hold_exchange_post(struct hold_exchange *exchange, struct hold_report *report,
                        const struct hold_subject *subject);

/* For the recorder's thread. */

/* Forgets the thread if the plan is NULL. */
void hold_exchange_set_plan(struct hold_exchange *exchange, pid_t tid,
                            const struct hold_plan *plan);

/* Likewise for a process. */
void hold_exchange_set_glimpses(struct hold_exchange *exchange, pid_t pid,
                                const struct glimpse_plan *plan);

/* Appends the reports so far. Each is to be given back. */
void hold_exchange_collect(struct hold_exchange *exchange, hold_reports *reports);
void hold_exchange_give_back(struct hold_exchange *exchange, const struct hold_report *report);

/* Frees the room that no copy is using. */
void hold_exchange_shrink(struct hold_exchange *exchange);
