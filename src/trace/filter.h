/* Which functions a trace keeps. The others' time goes to the nearest caller that is kept. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vector.h"

/* Shell patterns. */
struct trace_patterns {
    VECTOR(const char *) only, skipped;
};

/* A zeroed filter keeps everything. */
struct trace_filter {
    struct trace_patterns functions;
    struct trace_patterns libraries; /* for the base name, or with a slash for the path */
    uint32_t depth;                  /* the most frames that a stack keeps; 0 for all */
};

void trace_filter_deinit(struct trace_filter *filter);

bool trace_filter_has_patterns(const struct trace_filter *filter);
bool trace_filter_keeps(const struct trace_filter *filter, const char *function, const char *path);
