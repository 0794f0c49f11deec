/* Times the functions that have no exit hook, by sampling: each sample's period goes to the context
 * that its stack shows. */
#pragma once

#include "sample/perf/sampler.h"
#include "trace/paths.h"
#include "trace/tree.h"

/* Not a round number, so that it does not keep step with the program's timers. */
enum { TRACE_SAMPLE_PERIOD_NS = 1001001 };

/* A zeroed one is closed, and does nothing. */
struct trace_sampler {
    struct trace_tree *tree;
    struct source source;
    bool has_started, sees_kernel;
    struct pipeline *pipeline;
    struct trace_paths paths;
    struct map threads;    /* the channel's latest, by tid */
    uint32_t thread_count; /* of the channel's that are known */
    VECTOR(struct trace_tally) tallies;
    struct map tally_numbers; /* by the channel's node and tid */
    uint64_t samples[TRACE_VERDICTS];
};

/* Follows the process from its next exec, but takes no sample until a file that needs it is loaded.
 * The sampler must not move. */
MUST_CHECK struct error *trace_sampler_open(struct trace_sampler *sampler, struct trace_tree *tree,
                                            pid_t pid);
void trace_sampler_deinit(struct trace_sampler *sampler);

/* Starts sampling, in all threads and processes. */
void trace_sampler_start(struct trace_sampler *sampler);

/* Places the samples so far. */
void trace_sampler_catch_up(struct trace_sampler *sampler);

/* Places the last ones, and closes the sampler. Its figures stay. */
void trace_sampler_stop(struct trace_sampler *sampler);

/* Hands the times to the tree. */
void trace_sampler_write(struct trace_sampler *sampler);
