#include "profile/metric.h"

#include "base/clock.h"
#include "base/macros.h"

#include <linux/perf_event.h>
#include <stddef.h>

const struct profile_metric metric_samples = {"samples", .quantity = QUANTITY_CPU_PERIODS};
const struct profile_metric metric_wall = {"wall", UNIT_NANOSECONDS, .times = TIMES_SPAN,
                                           .quantity = QUANTITY_WALL_TIME};
const struct profile_metric metric_calls = {"calls", .method = METHOD_EXACT, .times = TIMES_NONE,
                                            .quantity = QUANTITY_CALLS, .counts_work = true};
const struct profile_metric metric_call_time = {
    "time", UNIT_NANOSECONDS, METHOD_SUMMED, .times = TIMES_NONE, .quantity = QUANTITY_CALL_TIME};

const char *const metric_unit_names[UNIT_KINDS] = {
    [UNIT_COUNT] = "count",
    [UNIT_NANOSECONDS] = "nanoseconds",
    [UNIT_BYTES] = "bytes",
};

const char *const metric_method_names[METHOD_KINDS] = {
    [METHOD_SAMPLED] = "sampled",
    [METHOD_SUMMED] = "summed",
    [METHOD_EXACT] = "exact",
};

#define SOFTWARE(config) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##config
#define HARDWARE(config) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##config

/* The names are perf's. */
const struct common_event common_events[] = {
    {SOFTWARE(CPU_CLOCK), {"cpu-clock", UNIT_NANOSECONDS}},
    {SOFTWARE(TASK_CLOCK), {"task-clock", UNIT_NANOSECONDS}},
    {SOFTWARE(PAGE_FAULTS), {"page-faults", .counts_work = true}, "faults"},
    {SOFTWARE(PAGE_FAULTS_MIN), {"minor-faults", .counts_work = true}},
    {SOFTWARE(PAGE_FAULTS_MAJ), {"major-faults"}},
    {SOFTWARE(ALIGNMENT_FAULTS), {"alignment-faults"}},
    {SOFTWARE(EMULATION_FAULTS), {"emulation-faults"}},
    {SOFTWARE(CONTEXT_SWITCHES), {"context-switches"}, "cs"},
    {SOFTWARE(CPU_MIGRATIONS), {"cpu-migrations"}, "migrations"},
    {HARDWARE(CPU_CYCLES), {"cycles", .quantity = QUANTITY_CYCLES}, "cpu-cycles"},
    {HARDWARE(REF_CPU_CYCLES), {"ref-cycles"}},
    {HARDWARE(BUS_CYCLES), {"bus-cycles"}},
    {HARDWARE(INSTRUCTIONS),
     {"instructions", .quantity = QUANTITY_INSTRUCTIONS, .counts_work = true}},
    {HARDWARE(CACHE_REFERENCES), {"cache-references"}},
    {HARDWARE(CACHE_MISSES), {"cache-misses"}},
    {HARDWARE(BRANCH_INSTRUCTIONS), {"branches", .counts_work = true}, "branch-instructions"},
    {HARDWARE(BRANCH_MISSES), {"branch-misses"}},
    {HARDWARE(STALLED_CYCLES_FRONTEND), {"stalled-cycles-frontend"}},
    {HARDWARE(STALLED_CYCLES_BACKEND), {"stalled-cycles-backend"}},
    {0},
};

const struct common_event *common_event_find(uint32_t type, uint64_t config)
{
    for (const struct common_event *event = common_events; event->metric.name; event++)
        if (event->type == type && event->config == config)
            return event;
    return NULL;
}

struct profile_metric metric_of_event(const char *name, uint32_t type, uint64_t config)
{
    const struct common_event *event = common_event_find(type, config);
    struct profile_metric metric = event ? event->metric : (struct profile_metric){0};
    metric.name = name;
    return metric;
}

uint64_t metric_interval_ns(uint64_t elapsed_ns, uint64_t rest_ns)
{
    enum { READINGS_PER_ELAPSED = 20 };
    uint64_t interval_ns = MAX(elapsed_ns / READINGS_PER_ELAPSED, rest_ns);
    return MIN(MAX(interval_ns, 100 * MILLISECOND), 5 * SECOND);
}
