/* What a recording counts beside its samples, by interposition on the C library. */
#pragma once

#include "channel/ledger.h"
#include "profile/profile.h"

enum { WATCH_DEFAULT_HEAP_INTERVAL = 4096, WATCH_MAX_METRICS = 14 };

/* A zeroed one watches nothing. */
struct watch_plan {
    enum ledger_topic topics[LEDGER_TOPICS]; /* in the order of their metrics */
    size_t count;
    uint32_t heap_interval; /* as in the ledger */
};

/* Which of an entry's figures a metric shows. The first three only grow, and the next two also
 * fall. */
enum watch_figure {
    WATCH_COUNT,
    WATCH_BYTES,
    WATCH_WAIT,
    WATCH_LIVE_BYTES,
    WATCH_LIVE_COUNT,
    WATCH_PEAK_BYTES,
    WATCH_FIGURES
};

struct watch_metric {
    enum ledger_kind kind;
    enum watch_figure figure;
    struct profile_metric metric;
};

/* They come first in the profile. */
struct watch_metrics {
    const struct watch_metric *all[WATCH_MAX_METRICS];
    size_t count;
};

/* The sums over all stacks. */
struct watch_totals {
    uint64_t of[LEDGER_KINDS][WATCH_FIGURES];
    uint64_t heap_count; /* of programs that allocated, each with a peak of its own */
    const char *warning; /* for the user, or NULL */
};

bool watch_plan_has(const struct watch_plan *plan, enum ledger_topic topic);

/* Does nothing if the plan has it. */
void watch_plan_add(struct watch_plan *plan, enum ledger_topic topic);

/* A bit for each. */
uint32_t watch_plan_topics(const struct watch_plan *plan);

struct watch_metrics watch_plan_metrics(const struct watch_plan *plan);

/* One of those, as the profile has it. */
struct profile_metric watch_plan_describe(const struct watch_plan *plan,
                                          const struct watch_metric *watched);

/* The option that asked for the first topic, such as "--heap". */
const char *watch_plan_option(const struct watch_plan *plan);
