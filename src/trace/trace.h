/* One traced run of a program, from its start to the finished file. */
#pragma once

#include "launch/supervisor.h"
#include "trace/tree.h"

struct trace_options {
    char *const *argv;
    struct guarded_file *profile;
    enum channel_mode mode;
    uint64_t slower_than_ns; /* with CHANNEL_TIMES: keeps the calls that take this long */
    uint32_t most_contexts;
    bool patches; /* files that were not built for it */
    struct trace_filter filter;
    struct trace_planner planner;
    struct run_observer observer;
};

struct trace_result {
    int status; /* as in a session_result */
    uint64_t duration_ns;
    struct trace_totals totals;
    struct profile_tracing tracing;
};

/* Whatever goes wrong once the program runs, it is still waited for. The calling process's signals,
 * limits and environment stay changed. */
MUST_CHECK struct error *trace_run(const struct trace_options *options,
                                   struct trace_result *result);
