/* Turns the channel's histograms into each function's percentiles and longest call. */
#pragma once

#include "trace/timeline.h"

/* A call that never returned counts as unfinished, with its time until its thread's last sign of
 * life. If that is slow, and the timeline is of slow calls, it is written there too. */
void trace_durations_write(struct trace_timeline *timeline, double tick_ns);
