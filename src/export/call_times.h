/* The parts of a report that tell how long single calls took. */
#pragma once

#include "export/json.h"
#include "export/prose.h"

/* The view of durations: each function's percentiles and longest call. */
void call_times_write_durations(const struct prose *prose, const struct report *report);

/* The slow calls in order, if the trace kept those. */
void call_times_write_slow(const struct prose *prose, const struct report *report);

/* The lists "durations" and "slow_calls", where the text would have those tables. */
void call_times_write_json(struct json_writer *writer, const struct report *report);

/* Roughly the bytes of the latter list. */
uint64_t call_times_json_size(const struct report *report);
