#include "analysis/trust/caveats.h"

#include "analysis/trust/blind_spots.h"
#include "analysis/trust/nameless.h"
#include "analysis/words/figures.h"
#include "analysis/words/outcome.h"
#include "analysis/words/phrase.h"
#include "base/clock.h"
#include "base/text.h"

enum { ENOUGH_SAMPLES = 100 };
enum { MOST_REASONS = 64 }; /* for broken stacks; far more than the recorder has */

PRINTF_LIKE(2) static const char *say(struct caveats *caveats, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *raw = xvformat(format, arguments);
    va_end(arguments);
    return phrase_keep(&caveats->strings, raw);
}

static struct caveat *add(struct caveats *caveats, const char *kind, bool is_warning,
                          const char *text, const char *remedy)
{
    vector_push(&caveats->all, (struct caveat){kind, is_warning, text, remedy});
    return vector_last(&caveats->all);
}

static bool could_mislead(uint64_t part, uint64_t whole)
{
    return part > whole / 100;
}

static const char *binary_name(const struct profile *profile, uint32_t binary)
{
    return text_base_name(profile->binaries.items[binary].path);
}

static void add_outcome(struct caveats *caveats, const struct profile *profile)
{
    enum outcome outcome = outcome_of(profile->exit_status);
    if (outcome < OUTCOME_FAILURE)
        return;
    AUTO_FREE char *ending = outcome_describe(profile->exit_status);
    const char *text =
        say(caveats, "%s %s.%s", profile->merging.runs > 1 ? "One of the runs" : "The program",
            ending, outcome == OUTCOME_CRASHED ? " Its work may be unfinished." : "");
    const char *kind = outcome == OUTCOME_FAILURE ? "exit-status" : "died";
    add(caveats, kind, outcome == OUTCOME_CRASHED, text, "")->is_headline = true;
}

static void add_file(struct caveats *caveats, const struct profile *profile)
{
    if (*profile->damage)
        add(caveats, "damaged", true,
            say(caveats, "The file is damaged: %s. Only what comes before it is shown.",
                profile->damage),
            "");
    else if (!profile->is_finished)
        add(caveats, "cut-short", true,
            "The file is cut short: its recorder was killed, or is still running.", "");
}

static void add_reason(struct caveats *caveats, const struct profile *profile,
                       const struct trust *trust, const struct trust_share *ending)
{
    const struct profile_ending *broken = &profile->endings.items[ending->subject];
    /* Small reasons can add up, so the first speaks for all. */
    bool is_first = ending == trust->reasons.all.items;
    uint64_t grave_weight = is_first ? trust->weight - trust->whole_weight : ending->weight;
    struct caveat *caveat =
        add(caveats, "broken", could_mislead(grave_weight, trust->weight),
            say(caveats, "%s of the stacks are broken: %s.",
                figure_percent(ending->weight, trust->weight).text, broken->reason),
            caveats_remedy(broken->kind));
    size_t count = 0;
    uint64_t rest = ending->weight;
    VECTOR_EACH(share, &trust->breaks.all) {
        if (share->subject != ending->subject || count == CAVEAT_MAX_PLACES)
            continue;
        const struct profile_function *function = &profile->functions.items[share->detail];
        if (count == CAVEAT_MAX_PLACES - 1 && share->weight < rest)
            caveat->places[count++] =
                say(caveats, "%6s elsewhere", figure_percent(rest, trust->weight).text);
        else
            caveat->places[count++] =
                say(caveats, "%6s in %s (%s)", figure_percent(share->weight, trust->weight).text,
                    function->name, binary_name(profile, function->binary));
        rest -= share->weight;
    }
}

static void add_breaks(struct caveats *caveats, const struct profile *profile,
                       const struct trust *trust)
{
    size_t count = trust->reasons.all.count;
    for (size_t i = 0; i < MIN(count, MOST_REASONS); i++)
        add_reason(caveats, profile, trust, &trust->reasons.all.items[i]);
    if (count > MOST_REASONS)
        add(caveats, "broken", false,
            say(caveats, "Rarer reasons for broken stacks, which are not listed: %s.",
                figure_count(count - MOST_REASONS).text),
            "");
}

static void add_losses(struct caveats *caveats, const struct profile_totals *totals,
                       const struct trust *trust)
{
    static const char slower[] = "Record at a lower rate, with -F.";
    uint64_t taken = trust->taken + totals->lost_samples;
    if (totals->lost_samples)
        add(caveats, "lost-samples", could_mislead(totals->lost_samples, taken),
            say(caveats, "Samples lost before they could be read: %s (%s).",
                figure_count(totals->lost_samples).text,
                figure_percent(totals->lost_samples, taken).text),
            slower);
    if (totals->lost_notices)
        add(caveats, "lost-notices", true,
            say(caveats,
                "Records of mappings, forks or execs lost: %s. Later stacks may be broken or "
                "misnamed.",
                figure_count(totals->lost_notices).text),
            slower);
    if (totals->throttles)
        add(caveats, "throttled", true,
            say(caveats, "Times that the kernel paused sampling because the rate was too high: %s.",
                figure_count(totals->throttles).text),
            slower);
}

struct explanation {
    const char *cause, *remedy;
};

static const char better_sampler[] =
    "The kernel's sampler does better; 'backstay doctor' says how to allow it.";

/* For unseen time that the totals do not account for. */
static struct explanation explain_rest(const struct profile *profile)
{
    if (!profile->is_finished)
        return (struct explanation){"", ""};
    if (profile->origin.is_tick_bound)
        return (struct explanation){": the signal sampler sees nothing before its agent starts, "
                                    "where that stays out, or between the kernel's ticks",
                                    better_sampler};
    if (!profile->origin.sees_kernel && !profile->totals.kernel_ns)
        return (struct explanation){", most likely that in the kernel, which was not sampled",
                                    "'backstay doctor' says how to allow sampling the kernel."};
    if (profile->totals.throttles)
        return (struct explanation){", most likely because the kernel paused sampling",
                                    "Record at a lower rate, with -F."};
    return (struct explanation){"; the recording does not show why", ""};
}

static struct explanation explain(struct caveats *caveats, const struct profile *profile,
                                  enum unseen_cause cause)
{
    uint64_t threads = profile->totals.threads;
    switch (cause) {
    case UNSEEN_FIRST_PERIODS:
        return (struct explanation){
            say(caveats, ": no thread is sampled in its first period, and %s thread%s ran",
                figure_count(threads).text, plural(threads)),
            profile->origin.is_tick_bound ? better_sampler : "Record at a higher rate, with -F."};
    case UNSEEN_UNFOLLOWED:
        return (struct explanation){
            ": no sampler follows a process through its exit, or into a set-user-ID program", ""};
    case UNSEEN_BETWEEN_TICKS:
        return (struct explanation){
            ": it ran between the kernel's ticks, and the signal sampler looks only at those",
            better_sampler};
    default:
        return explain_rest(profile);
    }
}

/* A few percent go unseen in most recordings, and leave the picture as it is. */
static uint64_t tolerated_ns(const struct profile *profile)
{
    return profile->totals.cpu_ns / 20;
}

static void add_unseen(struct caveats *caveats, const struct profile *profile,
                       const struct unseen_time *unseen)
{
    uint64_t cpu_ns = profile->totals.cpu_ns, largest_ns = 0;
    if (unseen->kernel_ns)
        add(caveats, "unseen-kernel", unseen->kernel_ns > tolerated_ns(profile),
            say(caveats, "%s of the CPU time (%s) was spent in the kernel, which was not sampled.",
                figure_percent(unseen->kernel_ns, cpu_ns).text,
                figure_duration(unseen->kernel_ns).text),
            "'backstay doctor' says how to allow that.");
    for (enum unseen_cause cause = UNSEEN_KERNEL + 1; cause < UNSEEN_CAUSES; cause++)
        largest_ns = MAX(largest_ns, unseen->cause_ns[cause]);
    for (enum unseen_cause cause = UNSEEN_KERNEL + 1; cause < UNSEEN_CAUSES; cause++) {
        /* Small causes can add up, so the largest speaks for all. */
        uint64_t ns = unseen->cause_ns[cause], grave_ns = ns == largest_ns ? unseen->other_ns : ns;
        if (!could_mislead(grave_ns, cpu_ns))
            continue;
        struct explanation explanation = explain(caveats, profile, cause);
        add(caveats, "unseen-time", grave_ns > tolerated_ns(profile),
            say(caveats, "%s of the CPU time (%s) is in no sample%s.",
                figure_percent(ns, cpu_ns).text, figure_duration(ns).text, explanation.cause),
            explanation.remedy);
    }
}

/* Samples at one phase of a program's cycle look just like those of a program without a cycle, so
 * no profile can be cleared of this. */
static void add_ticks(struct caveats *caveats, const struct profile *profile,
                      const struct trust *trust)
{
    const struct profile_totals *totals = &profile->totals;
    if (!profile->origin.is_tick_bound || !trust->weight)
        return;
    if (totals->between_ticks_ns > tolerated_ns(profile) && !totals->paused_ns)
        add(caveats, "missed-ticks", true,
            say(caveats,
                "The kernel's ticks missed %s of the CPU time, so the functions that ran then have "
                "too small a share. That befalls a thread that sleeps often, or that shares its "
                "CPU and often reads its own CPU clock.",
                figure_percent(totals->between_ticks_ns, totals->cpu_ns).text),
            better_sampler);
    add(caveats, "tick-bound", true,
        "The signal sampler looks only at the kernel's ticks. If the program works in cycles timed "
        "by a clock, such as every 1, 4 or 20 ms, its shares can be wholly wrong.",
        better_sampler);
}

static void add_step(struct caveats *caveats, const struct profile *profile,
                     const struct trust *trust, enum profile_step step)
{
    static const char *const means[PROFILE_STEP_KINDS] = {
        [PROFILE_STEP_FRAME_POINTER] = "the frame pointer, in code with no unwind information",
        [PROFILE_STEP_INFERRED] = "rules inferred from machine code with no unwind information",
        [PROFILE_STEP_CORRECTED] = "rules inferred from machine code whose unwind information is "
                                   "wrong",
    };
    if (!trust->step_weights[step])
        return;
    struct caveat *caveat =
        add(caveats, trust_step_name(step), false,
            say(caveats, "%s of the stacks needed %s.",
                figure_percent(trust->step_weights[step], trust->weight).text, means[step]),
            "");
    const struct trust_shares *binaries = &trust->step_binaries[step];
    for (size_t i = 0; i < MIN(binaries->all.count, CAVEAT_MAX_PLACES); i++)
        caveat->places[i] = say(caveats, "%6s in %s",
                                figure_percent(binaries->all.items[i].weight, trust->weight).text,
                                binary_name(profile, binaries->all.items[i].subject));
}

static void add_multiplexing(struct caveats *caveats, const struct profile_metric *metric)
{
    static const char fewer[] = "Record fewer hardware events at once, and end other profilers.";
    const struct profile_counting *counting = &metric->counting;
    if (!metric_is_multiplexed(metric))
        return;
    if (!counting->counted_ns)
        add(caveats, "scaled", true, say(caveats, "%s never got a counter.", metric->name), fewer);
    else
        add(caveats, "scaled", counting->counted_ns < counting->wanted_ns / 4,
            say(caveats, "%s had a counter for %s of the time; its figures are scaled by %.2f.",
                metric->name, figure_percent(counting->counted_ns, counting->wanted_ns).text,
                (double)counting->wanted_ns / counting->counted_ns),
            fewer);
}

static void add_unsampled(struct caveats *caveats, const struct profile *profile,
                          const struct trust *trust)
{
    const struct profile_metric *metric = &profile->metrics.items[trust->metric];
    uint64_t count = metric->counting.count, missing = count - MIN(trust->weight, count);
    if (could_mislead(missing, count))
        add(caveats, "unseen-events", missing > count / 20,
            say(caveats, "%s of the %s that the counter read is in no sample.",
                figure_percent(missing, count).text, metric->name),
            profile->totals.lost_samples ? "" : "Record at a higher rate, with -F.");
    if (count && !profile->origin.sees_kernel)
        add(caveats, "user-mode", false, "Events in the kernel were not sampled.", "");
}

static void add_real_rate(struct caveats *caveats, const struct profile *profile,
                          const struct trust *trust)
{
    double sampled_ns = (double)trust->weight * profile->origin.period_ns;
    if (profile->origin.is_tick_bound && sampled_ns)
        add(caveats, "note", false,
            say(caveats,
                "Note: the signal sampler took its stacks at %.0f Hz; each counts as the samples "
                "that its CPU time is worth",
                (double)trust->taken * SECOND / sampled_ns),
            "");
}

static void add_sampling(struct caveats *caveats, const struct profile *profile,
                         const struct trust *trust)
{
    const struct profile_metric *metric = &profile->metrics.items[trust->metric];
    const char *none = metric->counting.wanted_ns
                           ? say(caveats, "There are no samples of %s.", metric->name)
                           : "There are no samples: only time on a CPU is sampled.";
    bool has_every_event = trust->taken && trust->taken == metric->counting.count;
    if (trust->taken < ENOUGH_SAMPLES && !has_every_event)
        add(caveats, "few-samples", true,
            trust->weight ? "With so few samples, every share is rough." : none,
            profile->origin.is_tick_bound
                ? "Give the program more work."
                : "Give the program more work, or record at a higher rate, with -F.");
    add_breaks(caveats, profile, trust);
    add_losses(caveats, &profile->totals, trust);
    add_unseen(caveats, profile, &trust->unseen);
    add_unsampled(caveats, profile, trust);
    VECTOR_EACH(each, &profile->metrics)
        add_multiplexing(caveats, each);
    add_ticks(caveats, profile, trust);
    add_real_rate(caveats, profile, trust);
}

static bool has_several_processes(const struct profile *profile, uint16_t metric)
{
    uint32_t first_pid = 0;
    VECTOR_EACH(sample, &profile->samples) {
        uint32_t pid = profile->threads.items[sample->thread].pid;
        if (sample->metric == metric && pid != (first_pid = first_pid ?: pid))
            return true;
    }
    return false;
}

static void add_heap(struct caveats *caveats, const struct profile *profile, uint16_t number)
{
    const struct profile_metric *metric = &profile->metrics.items[number];
    if (metric->heap_interval > 1)
        add(caveats, "sampled-heap", false,
            say(caveats, "Blocks of less than %s bytes were sampled: their figures are estimates.",
                figure_count(metric->heap_interval).text),
            "Record with --heap=exact to count them all.");
    if (metric->merge != MERGE_MAXIMUM)
        return;
    if (profile->merging.runs > 1)
        add(caveats, "peak", false, "This is the peak of the run that had the highest.", "");
    if (has_several_processes(profile, number))
        add(caveats, "peak", false, "Each process has its own peak, perhaps at another time.",
            "Choose one with --process.");
}

static void add_blind_spot(struct caveats *caveats, const struct profile_metric *metric,
                           bool is_empty)
{
    AUTO_FREE char *unseen = blind_spots_text(metric);
    const char *remedy =
        metric->heap_interval > 1 ? "Record with --heap=exact to count small blocks."
        : metric->quantity == QUANTITY_HEAP || metric->quantity == QUANTITY_MAPPINGS
            ? ""
            : "--wall shows every wait.";
    add(caveats, "out-of-sight", is_empty,
        say(caveats, "%sOut of sight for %s: %s.",
            is_empty ? say(caveats, "No %s seen. ", metric->name) : "", blind_spots_subject(metric),
            unseen),
        remedy);
}

/* Those of the metric that is shown, and of any other whose total is given as none. */
static void add_blind_spots(struct caveats *caveats, const struct profile *profile,
                            const struct trust *trust)
{
    const struct profile_metric *metrics = profile->metrics.items, *shown = &metrics[trust->metric];
    bool is_told[QUANTITY_KINDS] = {0};
    if (blind_spots_subject(shown))
        add_blind_spot(caveats, shown, !trust->weight);
    is_told[shown->quantity] = true;
    AUTO_FREE bool *has_weight = xcalloc(profile->metrics.count, sizeof *has_weight);
    for (size_t i = 0; profile->metrics.count > 1 && i < profile->samples.count; i++)
        has_weight[profile->samples.items[i].metric] |= profile->samples.items[i].weight != 0;
    VECTOR_EACH(metric, &profile->metrics) {
        if (is_told[metric->quantity] || !blind_spots_subject(metric) ||
            has_weight[metric - metrics])
            continue;
        add_blind_spot(caveats, metric, false);
        is_told[metric->quantity] = true;
    }
}

/* For a metric that is not sampled, which the samples that were lost or missed do not concern. */
static void add_summing(struct caveats *caveats, const struct profile *profile,
                        const struct trust *trust)
{
    add_breaks(caveats, profile, trust);
    add_losses(caveats, &(struct profile_totals){.lost_notices = profile->totals.lost_notices},
               trust);
    add_heap(caveats, profile, trust->metric);
}

static void add_timing(struct caveats *caveats, const struct profile *profile,
                       const struct trust *trust)
{
    static const char *const sources[PROFILE_TIMING_KINDS] = {
        [PROFILE_TIMING_CLOCK] = "Time is elapsed time, waiting included, less the hooks' cost.",
        [PROFILE_TIMING_SAMPLED] = "Time is CPU time, estimated by sampling.",
        [PROFILE_TIMING_MIXED] = "Time is elapsed time, less the hooks' cost, where functions have "
                                 "exit hooks; elsewhere it is estimated by sampling.",
    };
    const struct profile_tracing *tracing = &profile->tracing;
    uint64_t period_ns = profile->origin.period_ns;
    uint64_t cost_ns = (double)tracing->hook_cost_ps / 1000 * (double)trust->weight;
    if (tracing->timing == PROFILE_TIMING_SAMPLED && trust->call_ns < ENOUGH_SAMPLES * period_ns)
        add(caveats, "few-samples", true, "The run was too short to sample well: times are rough.",
            "Give the program more work.");
    if (tracing->hook_cost_ps) {
        bool drowns_time = tracing->timing != PROFILE_TIMING_NONE && cost_ns > trust->call_ns;
        add(caveats, "hook-cost", drowns_time,
            say(caveats, "The hooks cost %s a call, %s in all%s.",
                figure_mean_duration(tracing->hook_cost_ps, 1000).text,
                figure_duration(cost_ns).text,
                drowns_time ? ": more than the time shown, so that of short functions is rough"
                            : ""),
            drowns_time ? "The counts are exact. For time, use 'backstay record'." : "");
    }
    if (sources[tracing->timing])
        add(caveats, "timing", false, sources[tracing->timing], "");
}

static void add_tracing(struct caveats *caveats, const struct profile *profile,
                        const struct trust *trust)
{
    const struct profile_tracing *tracing = &profile->tracing;
    if (tracing->unplaced_calls)
        add(caveats, "unplaced", true,
            say(caveats,
                "Calls that found the table of calling contexts full: %s (%s). They count in "
                "the totals, as [unplaced].",
                figure_count(tracing->unplaced_calls).text,
                figure_percent(tracing->unplaced_calls, trust->weight).text),
            "Trace with a higher --max-contexts, or trace fewer functions.");
    if (tracing->dropped_calls)
        add(caveats, "dropped-calls", true,
            say(caveats, "Calls that are counted, but missing from the timeline: %s (%s).",
                figure_count(tracing->dropped_calls).text,
                figure_percent(tracing->dropped_calls, trust->weight).text),
            "Trace fewer functions: see 'backstay trace --help'.");
    if (trust->weight)
        add_timing(caveats, profile, trust);
    else if (profile->is_finished && tracing->hooks)
        add(caveats, "no-calls", true, "No traced function was called.",
            "Build the program with -finstrument-functions, or trace it with --patch.");
}

/* Only a warning's remedy is shown, so this one's is part of its text. */
static void add_nameless(struct caveats *caveats, const struct profile *profile,
                         const struct trust *trust, enum frames_shown frames)
{
    struct nameless kinds[NAMELESS_KINDS];
    nameless_measure(kinds, profile, trust->metric, frames);
    for (const struct nameless *kind = kinds; kind != kinds + NAMELESS_KINDS; kind++) {
        if (kind->weight <= trust->weight / 20)
            continue;
        const char *where =
            kind == &kinds[NAMELESS_STRIPPED]
                ? say(caveats, ", above all in %s", binary_name(profile, kind->binary))
                : "";
        add(caveats, "nameless", false,
            say(caveats, "%s of the stacks end in %s%s. %s",
                figure_percent(kind->weight, trust->weight).text, kind->what, where, kind->remedy),
            "");
    }
}

void caveats_init(struct caveats *caveats, const struct profile *profile, const struct trust *trust,
                  enum frames_shown frames)
{
    *caveats = (struct caveats){0};
    add_outcome(caveats, profile);
    add_file(caveats, profile);
    const struct profile_metric *metric = &profile->metrics.items[trust->metric];
    if (metric_is_of_calls(metric))
        add_tracing(caveats, profile, trust);
    else if (metric->method == METHOD_SAMPLED)
        add_sampling(caveats, profile, trust);
    else
        add_summing(caveats, profile, trust);
    add_blind_spots(caveats, profile, trust);
    add_nameless(caveats, profile, trust, frames);
    VECTOR_EACH(note, &profile->notes)
        add(caveats, "note", strstr(*note, LANGUAGE_MISSING_WORDS), say(caveats, "Note: %s", *note),
            "");
    for (enum profile_step step = 0; step < PROFILE_STEP_KINDS; step++)
        add_step(caveats, profile, trust, step);
}

void caveats_deinit(struct caveats *caveats)
{
    vector_deinit(&caveats->all);
    string_pool_deinit(&caveats->strings);
}
