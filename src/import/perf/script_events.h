/* The metrics for the events in the text of `perf script`. They are those that its perf.data would
 * give (see metrics.h), as far as the text has periods. */
#pragma once

#include "import/perf/script_line.h"
#include "import/transcript.h"

/* Set the transcript, and zero the rest. */
struct script_events {
    struct transcript *transcript;
    struct string_pool spellings;    /* as in the text */
    VECTOR(uint32_t) by_spelling;    /* the numbers of their events */
    struct string_pool identities;   /* the same for all kinds of core */
    VECTOR(struct script_event) all; /* by identity */
    bool has_samples;                /* the metric of that name, */
    uint16_t samples;                /* which has this number */
};

void script_events_deinit(struct script_events *events);

/* Adds a sample that lacks only its metric and its weight. */
MUST_CHECK struct error *script_events_add(struct script_events *events,
                                           const struct script_heading *heading,
                                           struct profile_sample sample);

/* Settles the names, and which metric is preferred. */
void script_events_finish(struct script_events *events);
