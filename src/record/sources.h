/* Chooses a session's sampler by its options and by what this machine allows, and opens it. */
#pragma once

#include "record/session.h"

struct sources {
    struct source sampler;
    struct source agent; /* if one watches, and the sampler is not that */
    uint64_t period_ns;
    VECTOR(char *) notes; /* for the profile: an unusual period, and what is left out */
};

/* The default rate for sampling each of that many CPUs. */
unsigned sources_hertz_for_cpus(unsigned cpu_count);

/* Also has the supervisor make the program's process, which waits, or attach to the running one.
 * The sources start zeroed, and are to be closed also on failure. */
MUST_CHECK struct error *sources_open(struct sources *sources,
                                      const struct session_options *options,
                                      struct supervisor *supervisor);

/* Where a watcher finds what the plan asks for. */
struct watcher_options sources_watching(const struct sources *sources,
                                        const struct watch_plan *plan);

/* Leaves them zeroed. */
void sources_close(struct sources *sources);
