/* Samples a process and its descendants from outside, with perf events.
 *
 * A thread that does nothing else empties the kernel's rings into a queue, so that they do not
 * overflow while the recorder reads a large binary. */
#pragma once

#include "sample/perf/feeds.h"

struct sampler;

/* Notices start at the process's next exec, or at once if it is running. */
MUST_CHECK struct error *sampler_open(pid_t pid, const struct perf_plan *plan,
                                      struct sampler **opened);

/* Accepts NULL. */
void sampler_close(struct sampler *sampler);

struct perf_feeds *sampler_feeds(struct sampler *sampler);

/* Delivers every event up to this moment. For one thread at a time. */
void sampler_deliver(struct sampler *sampler, const struct event_handler *handler);

/* The same sampler, for a recorder. Closing the source closes it. */
struct source sampler_source(struct sampler *sampler);
