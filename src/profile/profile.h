/* A profile: a tree of calling contexts, and samples that point into it.
 * Every report and export reads only this. docs/internals/profile-format.md describes the file.
 *
 * Items refer to each other by index. Strings are whatever bytes the program had, belong to the
 * profile, and are never NULL. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "base/language.h"
#include "base/string_pool.h"
#include "profile/metric.h"
#include "unwind/ending.h"

#define PROFILE_NO_NODE     UINT32_MAX
#define PROFILE_NO_FRAME    UINT32_MAX
#define PROFILE_ALL_THREADS UINT32_MAX
#define PROFILE_WHOLE       0 /* the ending of a stack that reached its root */

/* What was recorded, and how. */
struct profile_origin {
    const char *command; /* as it would be typed */
    const char *machine;
    const char *sampler; /* only for people to read */
    uint64_t start_unix_ns;
    uint64_t period_ns; /* the CPU time for which a weight of one stands */
    bool sees_kernel;
    /* A node's frame is the entry of a function, and not where it was running. Only the call sites
     * of its children tell of places within it. */
    bool has_call_sites;
    bool is_tick_bound;   /* the kernel's tick set the rate: a sample stands for several periods */
    bool hides_breaks;    /* a stack that is not marked as broken may still be */
    bool command_is_path; /* of a file that was imported, and so has no arguments */
};

/* What the samples do not show. */
struct profile_totals {
    uint64_t duration_ns;
    uint64_t cpu_ns;       /* the CPU time really used, sampled or not */
    uint64_t kernel_ns;    /* the kernel's share of it; 0 if that is not known */
    uint64_t lost_samples; /* taken, but overwritten or dropped before they were read */
    uint64_t lost_notices; /* of mappings, forks and execs: later stacks may be wrong */
    uint64_t throttles;    /* times that the kernel paused sampling because the rate was too high */
    uint64_t holds;        /* that gave a stack, which may stand for several samples */
    uint64_t paused_ns;    /* of the duration; nothing else here includes that time */
    /* Why CPU time may be in no sample. Each is 0 if it is not known. */
    uint64_t threads;          /* that were followed, with or without a sample */
    uint64_t unfollowed_ns;    /* in the exits of processes, and in set-user-ID programs */
    uint64_t between_ticks_ns; /* by which the ticks fell short of the exact clocks */
};

/* By how much a time or a count has grown; 0 if it has fallen. */
static inline uint64_t profile_since(uint64_t then, uint64_t now)
{
    return now - MIN(then, now);
}

/* Those of the part of a recording between two readings. */
struct profile_totals profile_totals_since(const struct profile_totals *then,
                                           const struct profile_totals *now);

/* What a profile is the sum of. */
struct profile_merging {
    uint32_t runs;              /* at least 1 */
    uint64_t longest_period_ns; /* of any of them, or 0 if it was not merged */
    bool statuses_differ;       /* the profile's exit status is then the gravest of them */
};

/* The texts of which the runs in a merged profile may each have their own. */
enum profile_list {
    PROFILE_COMMANDS,
    PROFILE_MACHINES,
    PROFILE_SAMPLERS,
    PROFILE_HOOKS,
    PROFILE_LISTS
};

/* Where the time of a traced run comes from. */
enum profile_timing {
    PROFILE_TIMING_NONE,
    PROFILE_TIMING_CLOCK,   /* elapsed time, read at each entry and exit, less the hooks' cost */
    PROFILE_TIMING_SAMPLED, /* CPU time, by sampling which context is open */
    PROFILE_TIMING_MIXED,   /* the one for some functions, the other for the rest */
    PROFILE_TIMING_KINDS
};

/* The hooks that counted calls, and what they missed. All 0, and NULL, if there were none. */
struct profile_tracing {
    const char *hooks; /* the kinds that counted, such as "-pg, --patch" */
    enum profile_timing timing;
    uint64_t hook_cost_ps;   /* what the hooks add to one call, as measured; 0 if it was not */
    uint64_t unplaced_calls; /* counted at or under the frame [unplaced], for want of room */
    bool has_timeline;       /* one was asked for */
    uint64_t dropped_calls;  /* counted, but missing from the timeline */
    uint64_t slower_than_ns; /* the timeline is of the calls that took this long; or 0, of all */
};

enum profile_binary_kind {
    PROFILE_BINARY_ELF,
    PROFILE_BINARY_JIT,     /* the anonymous code of one process; the path is its jitdump or map */
    PROFILE_BINARY_KERNEL,  /* the build ID is the boot ID */
    PROFILE_BINARY_UNKNOWN, /* code whose file could not be read; addresses are file offsets */
    PROFILE_BINARY_SOURCE,  /* one file of a language that a runtime runs; addresses are hashes */
    PROFILE_BINARY_KINDS
};

struct profile_binary {
    enum profile_binary_kind kind;
    const char *path;          /* "[vdso]" and the like where there is no file */
    const char *build_id;      /* in hexadecimal, or "" */
    uint64_t modified_unix_ns; /* or 0 */
    uint64_t code_digest; /* of a file without a build ID, as binary/elf/digest.h makes it; or 0 */
    bool holds_states;    /* its frames are no code, but what a thread was doing off the CPU */
    /* What a source is written in. Any other binary that has one is part of its runtime. */
    enum language language;
};

/* A source file that the recorder found, and that was no newer than its binary. */
struct profile_source {
    uint32_t binary;
    const char *path;
    uint64_t digest;
};

/* How the walk got from a frame to its caller. */
enum profile_step {
    PROFILE_STEP_TABLE,         /* by the binary's own unwind information; also, not at all */
    PROFILE_STEP_FRAME_POINTER, /* by the frame pointer */
    PROFILE_STEP_INFERRED,      /* by a row inferred from machine code, the binary having none */
    PROFILE_STEP_CORRECTED,     /* by an inferred row, the binary's own being proven wrong */
    PROFILE_STEP_KINDS
};

/* A place in the code. For a caller, the address lies inside its call instruction. */
struct profile_frame {
    uint64_t link_address;
    uint32_t binary;
    enum profile_step step;
    uint32_t offset;                 /* from the start of its function, or 0 if that is unknown */
    uint32_t first_line, line_count; /* its names, outermost first; none until it is named */
};

/* One per name and binary. */
struct profile_function {
    const char *name;
    uint32_t binary;
};

/* All but the first line of a frame are in inlined functions. */
struct profile_line {
    uint32_t function;
    uint32_t number;  /* or 0 */
    const char *file; /* or "" */
};

/* A frame and its callers. A parent comes before its children; equal nodes may repeat. */
struct profile_node {
    uint32_t parent; /* or PROFILE_NO_NODE */
    uint32_t frame;
    /* The call instruction, which may lie in a function that is in no stack. PROFILE_NO_FRAME if
     * it is unknown, or the origin has no call sites. */
    uint32_t site;
};

/* A process from its fork to its end, with the last program that it ran. A text that is not known
 * is "", and such a number is 0. */
struct profile_process {
    uint32_t pid, parent_pid;
    const char *name;
    const char *command; /* as it would be typed */
    const char *title;   /* that it wrote over its arguments */
    const char *cgroup;  /* only in a recording of a cgroup or a machine */
    uint64_t start_ns, end_ns;
    uint64_t cpu_ns;     /* by the kernel's clock, since the recording began */
    uint64_t peak_bytes; /* resident */
    int exit_status;     /* as a shell gives it, or -1 */
    bool has_start;      /* within the recording */
    bool has_end;        /* otherwise an end that is not 0 is only when it was found gone */
    bool is_cpu_final, is_peak_final; /* otherwise it was at least that much */
    bool is_kernel_thread;
};

/* A thread under one name: a renamed thread, or one that calls exec, appears again. */
struct profile_thread {
    uint32_t pid, tid;
    const char *process_name, *name;
    uint32_t process; /* its index plus 1, or 0 if the profile does not have it */
};

struct profile_ending {
    enum ending kind;
    const char *reason; /* as its writer put it; "" for a whole stack */
};

/* Its metric says what its time and its weight mean. */
struct profile_sample {
    uint64_t time_ns; /* since the start, to the microsecond; roughly in order */
    uint64_t weight;
    uint32_t node; /* the leaf */
    uint32_t thread;
    uint16_t metric;
    uint16_t ending; /* PROFILE_WHOLE, or why the stack is broken at its outermost frame */
};

/* Part of a level that did not last, such as memory that was freed. It came at its sample's time.
 */
struct profile_past {
    struct profile_sample sample;
    uint64_t end_ns;
};

/* The memory of a process from one time on. Both figures are 0 once it has ended. */
struct profile_usage {
    uint64_t time_ns;
    uint64_t heap_bytes, resident_bytes; /* the second is 0 if it is not known */
    uint32_t thread;                     /* any of the process's */
};

/* What one instruction has cost in all contexts together. A count has these beside its samples,
 * which tell only of whole functions. Both add up to the same. */
struct profile_own_cost {
    uint64_t weight;
    uint32_t frame;
    uint32_t thread; /* or PROFILE_ALL_THREADS */
    uint16_t metric;
};

enum profile_call_end {
    PROFILE_CALL_RETURNED,
    PROFILE_CALL_UNWOUND,    /* by an exception or a jump, and ended where that landed */
    PROFILE_CALL_UNFINISHED, /* its end was not seen, so it took at least its duration */
    PROFILE_CALL_ENDS
};

/* The quick calls that a slow call led to in one context, other than through another slow call. */
struct profile_callee {
    uint64_t calls, duration_ns;
    uint32_t node;
};

/* One call on the timeline of a trace. */
struct profile_call {
    uint64_t start_ns; /* since the start of the run */
    uint64_t duration_ns;
    uint32_t node, thread;
    uint32_t first_callee;
    uint16_t callee_count;
    uint8_t end;          /* enum profile_call_end */
    bool has_all_callees; /* but for the very lightest; otherwise their sums may be too low */
};

/* So many calls of a function took at most this long: see profile/percentiles.h. */
struct profile_duration {
    uint64_t ns, calls;
    uint32_t frame; /* the function's entry */
    /* Of the function's calls that took at least what is counted: all, if the quickest is here. */
    uint64_t unfinished_calls;
};

struct profile {
    struct profile_origin origin;
    struct profile_totals totals;
    struct profile_merging merging;
    struct profile_tracing tracing;
    bool is_finished;   /* false if the file is cut short */
    int exit_status;    /* as a shell gives it; -1 if the recording ended before the program */
    const char *damage; /* why the reader stopped before the end of the file, or "" */

    VECTOR(struct profile_binary) binaries;
    VECTOR(struct profile_source) sources;
    VECTOR(struct profile_frame) frames;
    VECTOR(struct profile_function) functions;
    VECTOR(struct profile_line) lines;
    VECTOR(struct profile_node) nodes;
    VECTOR(struct profile_process) processes;
    VECTOR(struct profile_thread) threads;
    VECTOR(struct profile_metric) metrics; /* at least one; the first is the default */
    VECTOR(struct profile_sample) samples;
    VECTOR(struct profile_past) past;
    VECTOR(struct profile_usage) usage; /* by time */
    VECTOR(struct profile_own_cost) own_costs;
    VECTOR(struct profile_call) timeline; /* in no order; empty unless it was asked for */
    VECTOR(struct profile_callee) callees;
    VECTOR(struct profile_duration) durations;  /* in no order */
    VECTOR(struct profile_ending) endings;      /* the first is PROFILE_WHOLE */
    VECTOR(const char *) notes;                 /* what else the recorder wants its user to know */
    VECTOR(const char *) merged[PROFILE_LISTS]; /* each has at least one text */

    struct string_pool strings;
    struct map function_numbers;
};

void profile_init(struct profile *profile);

/* Accepts a zeroed profile. */
void profile_deinit(struct profile *profile);

/* A timeline can be far larger than all the rest. One of slow calls is always read. */
enum profile_parts { PROFILE_WITHOUT_TIMELINE, PROFILE_WITH_TIMELINE };

/* Initializes the profile, also on failure. A file that is cut short or damaged gives what comes
 * before the damage, and says so in `is_finished` and `damage`. One that is past a limit, or that
 * would not fit into memory with a report on it, is an error. No metric's weights overflow. */
MUST_CHECK struct error *profile_read(struct profile *profile, const char *path,
                                      enum profile_parts parts);

static inline const struct profile_frame *profile_node_frame(const struct profile *profile,
                                                             size_t node)
{
    return &profile->frames.items[profile->nodes.items[node].frame];
}

/* NULL if the profile does not have it. */
static inline const struct profile_process *profile_process_of(const struct profile *profile,
                                                               const struct profile_thread *thread)
{
    return thread->process ? &profile->processes.items[thread->process - 1] : NULL;
}

/* The first metric that measures this, or NULL. */
const struct profile_metric *profile_find_metric(const struct profile *profile,
                                                 enum metric_quantity quantity);

static inline bool profile_counts_calls(const struct profile *profile)
{
    return profile_find_metric(profile, QUANTITY_CALLS);
}

static inline bool profile_times_calls(const struct profile *profile)
{
    return profile_find_metric(profile, QUANTITY_CALL_TIME);
}

/* The sample's weight if it is of that quantity, or else 0. */
static inline uint64_t profile_weight_of(const struct profile *profile,
                                         const struct profile_sample *sample,
                                         enum metric_quantity quantity)
{
    return profile->metrics.items[sample->metric].quantity == quantity ? sample->weight : 0;
}

/* The CPU time for which a weight of one stands, or 0 unless it is a period of known length. */
static inline uint64_t profile_weight_ns(const struct profile *profile, size_t metric)
{
    bool counts_periods = profile->metrics.items[metric].quantity == QUANTITY_CPU_PERIODS;
    return counts_periods ? profile->origin.period_ns : 0;
}

static inline uint64_t profile_longest_period_ns(const struct profile *profile)
{
    return MAX(profile->origin.period_ns, profile->merging.longest_period_ns);
}

/* All of a list in one text, as the origin or the tracing has it for people to read. */
const char *profile_list_text(const struct profile *profile, enum profile_list list);

/* What its counter read, or else the weight of all its samples. */
uint64_t profile_metric_total(const struct profile *profile, uint16_t metric);

/* Gives a frame its next line, going inward. All lines of one frame must be added in a row. */
void profile_add_line(struct profile *profile, uint32_t frame, const char *function,
                      const char *file, uint32_t number);

/* The same, with texts by their numbers in `strings`. */
void profile_add_pooled_line(struct profile *profile, uint32_t frame, uint32_t function_name,
                             uint32_t file, uint32_t number);

/* Numbers a profile's nodes in depth-first order, so that one comparison tells whether a node lies
 * below another. */

/* A node has the number `rank`, and those below it have the numbers from there to before `end`. */
struct node_range {
    uint32_t rank, end;
};

/* By node. The caller frees it. */
struct node_range *node_ranges(const struct profile *profile);
