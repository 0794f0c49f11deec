/* Takes apart an event's name as perf writes it, such as "cycles:u" or "cpu_atom/cycles/P". */
#pragma once

#include "profile/metric.h"

enum { PERF_EVENT_NAME_SIZE = 256 }; /* longer parts are cut */

struct perf_event_name {
    /* The kind of core that counts it, or "". Events that differ only in this are one event of a
     * hybrid CPU. A raw code means something else to each kind, so there it stays in the name. */
    char core[PERF_EVENT_NAME_SIZE];
    char name[PERF_EVENT_NAME_SIZE];      /* the usual one, if it has several */
    char terms[PERF_EVENT_NAME_SIZE];     /* such as "period=1000" */
    char modifiers[PERF_EVENT_NAME_SIZE]; /* such as "upp" */
    const struct common_event *common;    /* or NULL */
};

struct perf_event_name perf_event_name_split(const char *text);
