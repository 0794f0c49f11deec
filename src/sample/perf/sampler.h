/* Samples a process and its descendants from outside, with perf events.
 *
 * A thread that does nothing else empties the kernel's rings into a queue, so that they do not
 * overflow while the recorder reads a large binary. */
#pragma once

#include "sample/perf/events.h"

/* Notices start at the process's next exec, or at once if it is running. */
MUST_CHECK struct error *perf_sampler_open(pid_t pid, const struct perf_plan *plan,
                                           struct source *source);
