/* The events of a file in Callgrind's format, and their costs. Each part of a file lists its own.
 */
#pragma once

#include "import/transcript.h"
#include "import/units.h"

enum { CALLGRIND_MOST_EVENTS = 64 };

struct callgrind_event {
    const char *name;
    struct import_unit unit;
    VECTOR(uint64_t) costs; /* by site, in the metric's unit; perhaps fewer */
    uint64_t self_total;
};

/* Set the transcript, and zero the rest. */
struct callgrind_events {
    struct transcript *transcript;
    VECTOR(struct callgrind_event) all; /* as the metrics are numbered */
    VECTOR(uint16_t) columns;           /* the numbers of those that the part in hand has */
    struct map descriptions;            /* their positions below, by the address of a name */
    VECTOR(const char *) long_names;
};

void callgrind_events_deinit(struct callgrind_events *events);

/* Takes what follows "event:". */
void callgrind_events_describe(struct callgrind_events *events, char *text);

/* Takes what follows "events:". */
MUST_CHECK struct error *callgrind_events_list(struct callgrind_events *events, char *text);

/* Takes the costs at the end of a line. */
MUST_CHECK struct error *callgrind_events_add(struct callgrind_events *events, uint32_t site,
                                              bool is_call, const char *text);
