/* A metric says what its weights are. Code asks it that, and never goes by its name.
 * The values of these enums are in the file: add new ones at the end. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum metric_unit { UNIT_COUNT, UNIT_NANOSECONDS, UNIT_BYTES, UNIT_KINDS };

/* How the weights were obtained. */
enum metric_method {
    METHOD_SAMPLED, /* at intervals, so the number of samples tells their precision */
    METHOD_SUMMED,  /* over calls, by interposition or by hooks; they vary from run to run */
    METHOD_EXACT,   /* by counting every event: any difference is real */
    METHOD_KINDS
};

/* What the metric of several runs is. */
enum metric_merge {
    MERGE_SUM,
    MERGE_MAXIMUM, /* that of the run with the highest total */
    MERGE_KINDS
};

/* What the time of a sample means. */
enum metric_times {
    TIMES_MOMENT,   /* it was taken then */
    TIMES_SPAN,     /* it starts then, and lasts as long as its weight */
    TIMES_INTERVAL, /* it is a sum over what ended since the thread's previous sums */
    TIMES_NONE,     /* it is a sum over the whole run, and its time is 0 */
    TIMES_KINDS
};

/* What is measured, where that matters for more than the unit. */
enum metric_quantity {
    QUANTITY_OTHER,
    QUANTITY_CPU_PERIODS, /* CPU time, in the periods of the profile's origin */
    QUANTITY_WALL_TIME,   /* threads' time on and off the CPU */
    QUANTITY_CALLS,       /* to the innermost function of the stack */
    QUANTITY_CALL_TIME,   /* the self time of those calls */
    QUANTITY_INSTRUCTIONS,
    QUANTITY_CYCLES,
    QUANTITY_HEAP, /* these three as far as the C library's functions show them */
    QUANTITY_LOCKS,
    QUANTITY_IO,
    QUANTITY_MAPPINGS, /* likewise */
    QUANTITY_KINDS
};

/* What the counter behind a metric read, sampled or not. All 0 for a metric without one. */
struct profile_counting {
    uint64_t count;
    uint64_t wanted_ns;  /* the CPU time of the recording */
    uint64_t counted_ns; /* less than that, if it had to take turns with other counters */
};

/* Zeroed but for its name, it is a sampled count of events. */
struct profile_metric {
    const char *name; /* as --metric takes it */
    enum metric_unit unit;
    enum metric_method method;
    enum metric_merge merge;
    enum metric_times times;
    enum metric_quantity quantity;
    bool counts_work;              /* so it does not grow when the machine is slow, as time does */
    bool skips_user, skips_kernel; /* its counter was told to leave out that mode */
    uint32_t heap_interval; /* bytes for each sampled block; 1 if all count; 0 for other metrics */
    /* profile_read has scaled the count, and the weights of the samples, up to the wanted time. */
    struct profile_counting counting;
};

/* `samples`, `wall`, and the two metrics of a trace. */
extern const struct profile_metric metric_samples, metric_wall, metric_calls, metric_call_time;

/* As messages and JSON spell them. */
extern const char *const metric_unit_names[UNIT_KINDS];
extern const char *const metric_method_names[METHOD_KINDS];

/* Whether it is a number of calls, or the time of those calls. */
static inline bool metric_is_of_calls(const struct profile_metric *metric)
{
    return metric->quantity == QUANTITY_CALLS || metric->quantity == QUANTITY_CALL_TIME;
}

/* Whether it is what was live, of which a profile's past has what did not last. */
static inline bool metric_is_level(const struct profile_metric *metric)
{
    return metric->quantity == QUANTITY_HEAP && metric->times == TIMES_MOMENT &&
           metric->merge == MERGE_SUM;
}

/* Whether its counter missed more of the time than two clocks could differ by. */
static inline bool metric_is_multiplexed(const struct profile_metric *metric)
{
    const struct profile_counting *counting = &metric->counting;
    return counting->counted_ns < counting->wanted_ns - counting->wanted_ns / 100;
}

/* An event of perf_event_open that has a usual name. */
struct common_event {
    uint32_t type; /* these two are as in perf_event_attr */
    uint64_t config;
    struct profile_metric metric;
    const char *alias; /* or NULL */
};

/* The last has no name. */
extern const struct common_event common_events[];

/* NULL if the event is not a common one. */
const struct common_event *common_event_find(uint32_t type, uint64_t config);

/* The metric for the samples of any event. It borrows the name. */
struct profile_metric metric_of_event(const char *name, uint32_t type, uint64_t config);

/* How long a recorder waits between two readings of the sums of TIMES_INTERVAL, that long after its
 * start, if it would like to rest for `rest_ns`. Each reading makes a sample of every sum that has
 * changed, so a long run is read less often. */
uint64_t metric_interval_ns(uint64_t elapsed_ns, uint64_t rest_ns);
