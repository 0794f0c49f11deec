/* Samples processes and their descendants, a cgroup or the machine from outside, with perf events.
 *
 * A thread that does nothing else empties the kernel's rings into a queue, so that they do not
 * overflow while the recorder reads a large binary. */
#pragma once

#include "sample/perf/events.h"

/* Notices start at the process's next exec, or at once if the plan is for what is running. */
MUST_CHECK struct error *perf_sampler_open(pid_t pid, const struct perf_plan *plan,
                                           struct source *source);
