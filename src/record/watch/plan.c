#include "record/watch/plan.h"

static const struct watch_metric all_metrics[WATCH_MAX_METRICS] = {
    {LEDGER_HEAP, WATCH_BYTES, {"alloc-bytes", "bytes"}},
    {LEDGER_HEAP, WATCH_COUNT, {"allocs", "count"}},
    {LEDGER_HEAP, WATCH_PEAK_BYTES, {"peak-bytes", "bytes"}},
    {LEDGER_HEAP, WATCH_LIVE_BYTES, {"leaked-bytes", "bytes"}},
    {LEDGER_HEAP, WATCH_LIVE_COUNT, {"leaks", "count"}},
    {LEDGER_LOCKS, WATCH_WAIT, {"lock-wait", "nanoseconds"}},
    {LEDGER_LOCKS, WATCH_COUNT, {"lock-calls", "count"}},
    {LEDGER_IO, WATCH_WAIT, {"io-wait", "nanoseconds"}},
    {LEDGER_IO, WATCH_BYTES, {"io-bytes", "bytes"}},
    {LEDGER_IO, WATCH_COUNT, {"io-calls", "count"}},
};

uint32_t watch_plan_topics(const struct watch_plan *plan)
{
    uint32_t topics = 0;
    for (size_t i = 0; i < plan->count; i++)
        topics |= 1U << plan->topics[i];
    return topics;
}

bool watch_plan_has(const struct watch_plan *plan, enum ledger_topic topic)
{
    return watch_plan_topics(plan) >> topic & 1;
}

void watch_plan_add(struct watch_plan *plan, enum ledger_topic topic)
{
    if (!watch_plan_has(plan, topic))
        plan->topics[plan->count++] = topic;
}

struct watch_metrics watch_plan_metrics(const struct watch_plan *plan)
{
    struct watch_metrics metrics = {0};
    for (size_t i = 0; i < plan->count; i++)
        for (size_t j = 0; j < COUNT_OF(all_metrics); j++)
            if (all_metrics[j].topic == plan->topics[i])
                metrics.all[metrics.count++] = &all_metrics[j];
    return metrics;
}

const char *watch_plan_option(const struct watch_plan *plan)
{
    static const char *const options[LEDGER_TOPICS] = {
        [LEDGER_HEAP] = "--heap", [LEDGER_LOCKS] = "--locks", [LEDGER_IO] = "--io"};
    return options[plan->topics[0]];
}
