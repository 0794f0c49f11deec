#include "trace/caveats.h"

#include <inttypes.h>

#include "channel/damage.h"
#include "trace/advice.h"

enum { FEW_SAMPLES = 5 };

PRINTF_LIKE(2) static void warn(struct trace_collector *collector, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvformat(format, arguments);
    va_end(arguments);
    profile_write_note(collector->pipeline.log.writer, text);
    collector->options->observer.warning(text);
}

static void warn_of_abandoned(struct trace_collector *collector, struct walk_frame function)
{
    struct binary *binary = trace_objects_image(&collector->objects, function.image)->binary;
    const struct place *places = &(struct place){"one without a name"};
    if (binary)
        binary_locate(binary, function.link_address, &places);
    warn(collector,
         "an exception or a jump left inlined functions, such as %s, without their exit hooks, so "
         "the time and calls around them are in doubt; build with -fno-inline, or with "
         "clang's -finstrument-functions-after-inlining",
         places->function);
}

static void warn_of_untraced_files(struct trace_collector *collector)
{
    for (uint32_t i = 1; i <= collector->summary.program_count; i++) {
        char program[CHANNEL_PATH_SIZE] = "";
        memcpy(program, collector->reader.channel->programs[i], sizeof program - 1);
        const char *obstacle = trace_advice_obstacle(program);
        if (obstacle)
            warn(collector, "%s was started but not traced: %s", program, obstacle);
    }
    VECTOR_EACH(answer, &collector->objects.answers) {
        const struct image *image = trace_objects_image(&collector->objects, answer->image);
        if (answer->stops_clock)
            warn(collector,
                 "%s makes a system call of its own that may forbid the processor's clock, as "
                 "seccomp's strict mode does; once a process has loaded it, calls are counted but "
                 "not timed, and none is kept as slow",
                 image->path);
        if (answer->size && answer->was_opened &&
            !trace_advice_has_start_up_code(binary_file(image->binary)))
            warn(collector,
                 "%s has no start-up code, so it was patched late and calls may be missing; link "
                 "it without -nostartfiles and -nostdlib, or name it in LD_PRELOAD",
                 image->path);
    }
}

static void write_sampling_caveats(struct trace_collector *collector)
{
    const struct trace_sampler *sampler = &collector->sampler;
    const uint64_t *samples = sampler->samples;
    uint64_t lost = collector->pipeline.losses.in_rings + collector->pipeline.losses.dropped;
    uint64_t total = lost;
    for (size_t verdict = 0; verdict < TRACE_VERDICTS; verdict++)
        total += samples[verdict];
    uint64_t missing = samples[TRACE_BROKEN] + samples[TRACE_UNMATCHED] + lost;
    AUTO_FREE char *account =
        xformat("of %" PRIu64 " samples, the times leave out %" PRIu64 " in hooks, %" PRIu64
                " outside traced functions, %" PRIu64 " with broken stacks, %" PRIu64
                " that match no context, and %" PRIu64 " that were lost",
                total, samples[TRACE_IN_HOOKS], samples[TRACE_OUTSIDE], samples[TRACE_BROKEN],
                samples[TRACE_UNMATCHED], lost);
    if (missing > MAX(total / 100, FEW_SAMPLES))
        warn(collector, "%s", account);
    else
        profile_write_note(collector->pipeline.log.writer, account);
    if (!sampler->sees_kernel)
        profile_write_note(collector->pipeline.log.writer,
                           "sampled times leave out the kernel, which this user may not sample");
}

static void explain_untimed_calls(struct trace_collector *collector,
                                  const struct trace_totals *totals)
{
    uint64_t calls = trace_totals_untimed_calls(totals);
    if (collector->options->mode == CHANNEL_COUNTS || !calls)
        return;
    if (collector->sampler.has_started) {
        write_sampling_caveats(collector);
        return;
    }
    if (totals->timed_calls)
        warn(collector,
             "calls without an exit hook: %" PRIu64 "; their time counts as their callers'", calls);
    AUTO_FREE char *obstacle =
        collector->sampler_error ? error_text(collector->sampler_error) : NULL;
    if (obstacle)
        warn(collector,
             "functions without exit hooks have no times, since they cannot be sampled: %s",
             obstacle);
    else if (!totals->timed_calls)
        warn(collector,
             "the program was not sampled: it is static, or shows no sign of the hooks that "
             "were called; for times, use 'backstay record'");
}

/* Returns whether a whole program or library may be missing. */
static bool warn_of_shortages(struct trace_collector *collector)
{
    const struct trace_summary *summary = &collector->summary;
    if (summary->cramped_count)
        warn(collector,
             "programs that were not traced, for want of address space: %" PRIu32 "; raise 'ulimit "
             "-v' to %" PRIu64 " MB, or lower --max-contexts",
             summary->cramped_count,
             (channel_least_space(collector->reader.node_capacity) >> 20) + 1);
    if (summary->has_lacked_memory)
        warn(collector, "the agent ran out of memory, so some calls are under the wrong caller");
    if (summary->has_lacked_histograms)
        warn(collector, "the table of durations was full, so percentiles and longest calls leave "
                        "out some calls; trace fewer functions, with --only or --skip");
    if (collector->objects.unfound_count)
        warn(collector,
             "programs and libraries without names or patches: %zu; their process was killed as it "
             "loaded them, or its mappings could not be read, as under a low 'ulimit -n'",
             collector->objects.unfound_count);
    return summary->cramped_count || collector->objects.unfound_count;
}

/* Returns whether the calls of a process may be missing. */
static bool warn_of_retreats(struct trace_collector *collector)
{
    unsigned retreats = collector->summary.retreats;
    if (retreats & CHANNEL_LEFT_FOR_SPACE)
        warn(collector, "a process lowered its 'ulimit -v' or 'ulimit -d', so the agent left it; "
                        "its later calls are missing");
    if (retreats & CHANNEL_LEFT_FOR_FILTER)
        warn(collector,
             "a process confined itself with seccomp, or prepared to, so the agent could "
             "make no system call there; it left when it needed one, and later calls are missing");
    if (retreats & CHANNEL_STARTED_CONFINED)
        warn(collector, "a process confined itself with seccomp, or prepared to; programs that it "
                        "started under a filter were not traced");
    if (retreats & CHANNEL_STOPPED_CLOCK)
        warn(collector, "a process forbade itself the processor's clock, as seccomp's strict mode "
                        "does; its later calls are counted, but have no times");
    return retreats & ~CHANNEL_STOPPED_CLOCK;
}

static void warn_of_gaps(struct trace_collector *collector, const char *archive_path)
{
    const struct trace_options *options = collector->options;
    const struct trace_totals *totals = &collector->totals;
    bool is_explained = warn_of_shortages(collector);
    is_explained |= warn_of_retreats(collector);
    if (!totals->calls && !totals->filtered_calls && !is_explained) {
        AUTO_FREE char *advice =
            trace_advice_explain(options->argv[0], collector->reader.last_object, archive_path);
        warn(collector, "%s", advice);
    }
    warn_of_untraced_files(collector);
    if (totals->filtered_calls)
        warn(collector, "calls that filters left out: %" PRIu64, totals->filtered_calls);
    if (totals->unplaced_calls) /* reports say this by themselves */
        options->observer.warning("the table of contexts was full, so some calls are under "
                                  "[unplaced]; raise --max-contexts");
    if (totals->abandoned.image)
        warn_of_abandoned(collector, totals->abandoned);
    if (collector->summary.lost_threads)
        warn(collector, "only the first %d threads and processes were traced", CHANNEL_THREADS - 1);
    if (totals->searched_calls)
        warn(collector,
             "calls that came through code without usable unwind information: %" PRIu64 "; their "
             "callers were found by searching the stack, and may be wrong",
             totals->searched_calls);
    explain_untimed_calls(collector, totals);
    if (trace_collector_has_timeline(collector) && totals->calls && !totals->timed_calls)
        warn(collector, "the timeline is empty: it needs the exit hooks of -finstrument-functions, "
                        "or of --patch");
}

/* Damaged data could lead to any advice, so it gets none. */
void trace_caveats_write(struct trace_collector *collector, const char *archive_path,
                         bool was_awaited)
{
    if (collector->reader.is_damaged) {
        warn(collector, DAMAGE_TEXT);
        return;
    }
    if (!was_awaited)
        warn(collector, "the program stopped waiting for backstay, so code that it loaded later "
                        "may lack names and patches, and a timeline ends there");
    warn_of_gaps(collector, archive_path);
}
