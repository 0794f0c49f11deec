#include "count/events.h"

struct count_metrics count_metrics_write(struct profile_writer *writer,
                                         const struct count_settings *settings)
{
    static const char *const names[COUNT_EVENTS] = {"instructions", "Dr",   "Dw",   "I1mr", "D1mr",
                                                    "D1mw",         "ILmr", "DLmr", "DLmw", "Bc",
                                                    "Bcm",          "Bi",   "Bim"};
    struct profile_metric metric = {names[COUNT_INSTRUCTIONS], .method = METHOD_EXACT,
                                    .times = TIMES_NONE, .quantity = QUANTITY_INSTRUCTIONS,
                                    .counts_work = true};
    struct count_metrics metrics = {{profile_write_metric(writer, &metric)}};
    profile_write_metric(writer, &metric_calls);
    metric.quantity = QUANTITY_OTHER;
    for (enum count_event event = COUNT_READS; event < COUNT_EVENTS; event++) {
        bool is_simulated =
            event < COUNT_BRANCHES ? settings->simulates_caches : settings->simulates_branches;
        metric.name = names[event];
        metrics.of_events[event] =
            is_simulated ? profile_write_metric(writer, &metric) : COUNT_NO_METRIC;
    }
    return metrics;
}
