/* The parts of a report that tell how long single calls took. */
#pragma once

#include "export/json.h"
#include "export/report/prose.h"

/* The view of durations: each function's percentiles and longest call. */
void call_times_write_durations(const struct prose *prose, const struct report *report);

/* The slow calls in order, if the trace kept those. */
void call_times_write_slow(const struct prose *prose, const struct report *report);

/* The lists "durations" and "slow_calls", where the text would have those tables. */
void call_times_write_json(struct json_writer *writer, const struct report *report);

/* Roughly the bytes of the latter list. */
uint64_t call_times_json_size(const struct report *report);

/* Tells in a JSON object how a call ended and, if it is slow, of its quick callees. */
void call_times_put_details(json_t *item, struct labels *labels, const struct profile *profile,
                            const struct profile_call *call);

/* The bytes of the names in that. */
uint64_t call_times_details_size(struct labels *labels, const struct profile *profile,
                                 const struct profile_call *call);
