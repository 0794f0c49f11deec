#include "sample/signal/watch_plan.h"

/* What was added since the previous sums, and how much there is at one moment. */
#define INCREASE(name, unit)                                                                       \
    name, unit, METHOD_SUMMED, .times = TIMES_INTERVAL, .counts_work = (unit) != UNIT_NANOSECONDS
#define LEVEL(name, unit, merge) name, unit, METHOD_SUMMED, merge, .counts_work = true

static const struct watch_metric all_metrics[WATCH_MAX_METRICS] = {
    {LEDGER_ALLOCATION, WATCH_BYTES, {INCREASE("alloc-bytes", UNIT_BYTES)}},
    {LEDGER_ALLOCATION, WATCH_COUNT, {INCREASE("allocs", UNIT_COUNT)}},
    {LEDGER_ALLOCATION, WATCH_PEAK_BYTES, {LEVEL("peak-bytes", UNIT_BYTES, MERGE_MAXIMUM)}},
    {LEDGER_ALLOCATION, WATCH_LIVE_BYTES, {LEVEL("leaked-bytes", UNIT_BYTES, MERGE_SUM)}},
    {LEDGER_ALLOCATION, WATCH_LIVE_COUNT, {LEVEL("leaks", UNIT_COUNT, MERGE_SUM)}},
    {LEDGER_MAPPING, WATCH_BYTES, {INCREASE("mapped-bytes", UNIT_BYTES)}},
    {LEDGER_WAIT, WATCH_WAIT, {INCREASE("lock-wait", UNIT_NANOSECONDS)}},
    {LEDGER_WAIT, WATCH_COUNT, {INCREASE("lock-calls", UNIT_COUNT)}},
    {LEDGER_BLAME, WATCH_WAIT, {INCREASE("lock-blame", UNIT_NANOSECONDS)}},
    {LEDGER_CONDITION, WATCH_WAIT, {INCREASE("condition-wait", UNIT_NANOSECONDS)}},
    {LEDGER_CONDITION, WATCH_COUNT, {INCREASE("condition-calls", UNIT_COUNT)}},
    {LEDGER_TRANSFER, WATCH_WAIT, {INCREASE("io-wait", UNIT_NANOSECONDS)}},
    {LEDGER_TRANSFER, WATCH_BYTES, {INCREASE("io-bytes", UNIT_BYTES)}},
    {LEDGER_TRANSFER, WATCH_COUNT, {INCREASE("io-calls", UNIT_COUNT)}},
};

static const struct {
    enum ledger_topic topic;
    enum metric_quantity quantity;
} kinds[LEDGER_KINDS] = {
    [LEDGER_ALLOCATION] = {LEDGER_HEAP, QUANTITY_HEAP},
    [LEDGER_MAPPING] = {LEDGER_HEAP, QUANTITY_MAPPINGS},
    [LEDGER_WAIT] = {LEDGER_LOCKS, QUANTITY_LOCKS},
    [LEDGER_BLAME] = {LEDGER_LOCKS, QUANTITY_LOCKS},
    [LEDGER_CONDITION] = {LEDGER_LOCKS, QUANTITY_LOCKS},
    [LEDGER_TRANSFER] = {LEDGER_IO, QUANTITY_IO},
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
            if (kinds[all_metrics[j].kind].topic == plan->topics[i])
                metrics.all[metrics.count++] = &all_metrics[j];
    return metrics;
}

struct profile_metric watch_plan_describe(const struct watch_plan *plan,
                                          const struct watch_metric *watched)
{
    struct profile_metric metric = watched->metric;
    metric.quantity = kinds[watched->kind].quantity;
    metric.heap_interval = watched->kind == LEDGER_ALLOCATION ? plan->heap_interval : 0;
    return metric;
}

const char *watch_plan_option(const struct watch_plan *plan)
{
    static const char *const options[LEDGER_TOPICS] = {
        [LEDGER_HEAP] = "--heap", [LEDGER_LOCKS] = "--locks", [LEDGER_IO] = "--io"};
    return options[plan->topics[0]];
}
