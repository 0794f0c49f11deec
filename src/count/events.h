/* The metrics of a count. */
#pragma once

#include "channel/counts.h"
#include "profile/writer.h"

enum { COUNT_NO_METRIC = UINT16_MAX };

struct count_metrics {
    uint16_t of_events[COUNT_EVENTS]; /* COUNT_NO_METRIC for those that are not simulated */
};

/* The first two are `instructions` and `calls`. The rest have Callgrind's names. */
struct count_metrics count_metrics_write(struct profile_writer *writer,
                                         const struct count_settings *settings);
