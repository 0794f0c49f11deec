#include "analysis/merge.h"

#include <inttypes.h>

#include "analysis/bounds.h"
#include "analysis/words/outcome.h"
#include "analysis/words/phrase.h"
#include "profile/format.h"
#include "profile/identity.h"
#include "profile/writer.h"

struct merged_metric {
    struct profile_metric sum;     /* with the sums of the runs' counters */
    const struct profile *highest; /* the run with the highest total */
};

struct merger {
    struct profile_writer *writer;
    const struct profile *first; /* its metrics are the result's */
    struct profile_origin origin;
    struct profile_totals totals; /* so far */
    uint64_t offset_ns;           /* at which the next run starts */
    uint32_t process_count;       /* of the runs before it */
    VECTOR(struct merged_metric) metrics;
    struct string_pool lists[PROFILE_LISTS];
    struct string_pool strings;
    /* What has been written, so that runs share it. */
    struct map binaries, threads, frames, calls, contexts;
    struct string_pool notes;
};

/* The result's numbers for the items of one input. */
struct renumbering {
    VECTOR(uint32_t) binaries, threads, frames, nodes, endings, metrics;
};

/* The number of the metric with this name, or the count of metrics. */
static uint16_t find_metric(const struct profile *profile, const char *name)
{
    uint16_t metric = 0;
    while (metric < profile->metrics.count &&
           strcmp(profile->metrics.items[metric].name, name) != 0)
        metric++;
    return metric;
}

/* When the run, and its last sample or call, has ended. The next run starts then. */
static uint64_t run_length_ns(const struct profile *profile)
{
    uint64_t latest = profile->totals.duration_ns;
    VECTOR_EACH(sample, &profile->samples)
        latest = MAX(latest, sample->time_ns);
    VECTOR_EACH(call, &profile->timeline)
        latest = MAX(latest, call->start_ns + call->duration_ns);
    return latest;
}

/* A metric that only some runs have would be a total of nothing in particular. */
static struct error *check_metrics(struct named_profile a, struct named_profile b)
{
    TRY(likeness_check_stacks(a, b));
    for (size_t metric = 0; metric < a.profile->metrics.count; metric++) {
        const char *name = a.profile->metrics.items[metric].name;
        uint16_t other = find_metric(b.profile, name);
        if (other == b.profile->metrics.count)
            return error_new("%s measures %s, and %s does not", a.path, name, b.path);
        TRY(likeness_check(a, metric, b, other));
    }
    return NULL;
}

/* The result must be within the limits that each of its parts is. */
static struct error *check_sums(const struct named_profile *inputs, size_t count)
{
    unsigned __int128 runs = 0, time_ns = 0;
    for (size_t i = 0; i < count; i++) {
        runs += inputs[i].profile->merging.runs;
        time_ns += run_length_ns(inputs[i].profile);
    }
    if (runs >= FORMAT_MAX_ITEMS)
        return error_new("their runs would reach the limit of %d", FORMAT_MAX_ITEMS);
    if (time_ns > BOUNDS_LARGEST_SUM)
        return error_new("together they last longer than the limit of 292 years");
    VECTOR_EACH(metric, &inputs->profile->metrics) {
        unsigned __int128 sum = 0;
        for (size_t i = 0; i < count && sum <= BOUNDS_LARGEST_SUM; i++) {
            const struct profile *profile = inputs[i].profile;
            uint16_t number = find_metric(profile, metric->name);
            uint64_t scale = MAX(profile_weight_ns(profile, number), 1);
            sum += (unsigned __int128)profile_metric_total(profile, number) * scale;
        }
        if (sum > BOUNDS_LARGEST_SUM)
            return error_new("the sum of %s would be past the limit of %" PRIu64, metric->name,
                             BOUNDS_LARGEST_SUM);
    }
    return NULL;
}

static struct error *check_inputs(const struct named_profile *inputs, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        TRY(check_metrics(inputs[0], inputs[i]));
        TRY(check_metrics(inputs[i], inputs[0]));
    }
    return check_sums(inputs, count);
}

/* Gathers the distinct texts of all runs, and gives them as one for people to read. */
static const char *join(struct merger *merger, enum profile_list list,
                        const struct named_profile *inputs, size_t count)
{
    for (size_t i = 0; i < count; i++)
        VECTOR_EACH(text, &inputs[i].profile->merged[list])
            string_pool_number(&merger->lists[list], *text);
    AUTO_FREE char *joined = phrase_join(&merger->lists[list], "; ");
    return string_pool_keep(&merger->strings, joined);
}

static uint32_t write_binary(struct merger *merger, const struct profile_binary *binary)
{
    uint64_t key = identity_of_binary(binary);
    if (map_get(&merger->binaries, key) == MAP_ABSENT)
        map_set(&merger->binaries, key, profile_write_binary(merger->writer, binary));
    return map_get(&merger->binaries, key);
}

/* Each run keeps its own. One that outlived its run has no end, so none is made up. */
static void write_processes(struct merger *merger, const struct profile *profile)
{
    for (size_t i = 0; i < profile->processes.count; i++) {
        struct profile_process moved = profile->processes.items[i];
        moved.start_ns += merger->offset_ns;
        moved.end_ns += moved.end_ns ? merger->offset_ns : 0;
        profile_write_process(merger->writer, merger->process_count + i, &moved);
    }
}

static uint32_t write_thread(struct merger *merger, struct profile_thread thread)
{
    thread.process += thread.process ? merger->process_count : 0;
    uint64_t key = identity_of_thread(&thread);
    if (map_get(&merger->threads, key) == MAP_ABSENT)
        map_set(&merger->threads, key, profile_write_thread(merger->writer, &thread));
    return map_get(&merger->threads, key);
}

/* Frees the note. */
static void write_note(struct merger *merger, char *note)
{
    size_t known = merger->notes.strings.count;
    if (string_pool_number(&merger->notes, note) == known)
        profile_write_note(merger->writer, note);
    free(note);
}

static uint32_t write_frame(struct merger *merger, const struct profile *profile,
                            struct profile_frame frame)
{
    uint64_t key = identity_of_frame(profile, &frame);
    uint32_t number = map_get(&merger->frames, key);
    if (number != MAP_ABSENT)
        return number;
    struct profile_line_text lines[FORMAT_MAX_LINES];
    size_t count = MIN(frame.line_count, FORMAT_MAX_LINES);
    for (size_t i = 0; i < count; i++) {
        const struct profile_line *line = &profile->lines.items[frame.first_line + i];
        lines[i] = (struct profile_line_text){profile->functions.items[line->function].name,
                                              line->file, line->number};
    }
    number = profile_write_frame(merger->writer, &frame);
    profile_write_lines(merger->writer, number, lines, count, frame.offset);
    return map_intern(&merger->frames, key, number);
}

static uint32_t write_node(struct merger *merger, const struct renumbering *new,
                           struct profile_node node)
{
    node.parent = node.parent == PROFILE_NO_NODE ? node.parent : new->nodes.items[node.parent];
    node.frame = new->frames.items[node.frame];
    if (!merger->origin.has_call_sites)
        return profile_write_node(merger->writer, node.parent, node.frame);
    node.site = node.site == PROFILE_NO_FRAME ? node.site : new->frames.items[node.site];
    uint32_t call =
        map_intern(&merger->calls, map_pair(node.frame, node.site), merger->calls.count);
    uint64_t key = map_pair(node.parent, call);
    if (map_get(&merger->contexts, key) == MAP_ABSENT)
        map_set(&merger->contexts, key, profile_write_context(merger->writer, &node));
    return map_get(&merger->contexts, key);
}

static void write_items(struct merger *merger, const struct profile *profile,
                        struct renumbering *new)
{
    VECTOR_EACH(metric, &profile->metrics)
        vector_push(&new->metrics, find_metric(merger->first, metric->name));
    VECTOR_EACH(ending, &profile->endings)
        vector_push(&new->endings,
                    profile_write_ending(merger->writer, ending->kind, ending->reason));
    write_processes(merger, profile);
    VECTOR_EACH(thread, &profile->threads)
        vector_push(&new->threads, write_thread(merger, *thread));
    merger->process_count += profile->processes.count;
    VECTOR_EACH(binary, &profile->binaries)
        vector_push(&new->binaries, write_binary(merger, binary));
    VECTOR_EACH(source, &profile->sources)
        profile_write_source(merger->writer,
                             &(struct profile_source){new->binaries.items[source->binary],
                                                      source->path, source->digest});
    VECTOR_EACH(frame, &profile->frames) {
        struct profile_frame moved = *frame;
        moved.binary = new->binaries.items[frame->binary];
        vector_push(&new->frames, write_frame(merger, profile, moved));
    }
    VECTOR_EACH(node, &profile->nodes)
        vector_push(&new->nodes, write_node(merger, new, *node));
}

/* Counts periods of one run in the result's, which are no longer. What is left over carries to the
 * next count, so that the total holds. */
static uint64_t in_new_periods(const struct merger *merger, const struct profile *profile,
                               uint64_t periods, uint64_t *carried_ns)
{
    if (!merger->origin.period_ns)
        return periods;
    unsigned __int128 ns = (unsigned __int128)periods * profile->origin.period_ns + *carried_ns;
    *carried_ns = ns % merger->origin.period_ns;
    return ns / merger->origin.period_ns;
}

/* The reader scales up the weights of a counter that had to take turns, and will do so again. */
static uint64_t as_counted(const struct profile_metric *metric, uint64_t weight)
{
    const struct profile_counting *counting = &metric->counting;
    if (!metric_is_multiplexed(metric) || !counting->counted_ns)
        return weight;
    return ((unsigned __int128)weight * counting->counted_ns + counting->wanted_ns / 2) /
           counting->wanted_ns;
}

static void write_costs(struct merger *merger, const struct profile *profile,
                        const struct renumbering *new)
{
    uint64_t carried_ns = merger->origin.period_ns / 2;
    VECTOR_EACH(old, &profile->samples) {
        uint16_t number = new->metrics.items[old->metric];
        const struct merged_metric *metric = &merger->metrics.items[number];
        if (metric->sum.merge == MERGE_MAXIMUM && profile != metric->highest)
            continue;
        struct profile_sample sample = {
            .time_ns = metric->sum.times == TIMES_NONE ? 0 : merger->offset_ns + old->time_ns,
            .weight = profile_weight_ns(profile, old->metric)
                          ? in_new_periods(merger, profile, old->weight, &carried_ns)
                          : old->weight,
            .node = new->nodes.items[old->node],
            .thread = new->threads.items[old->thread],
            .metric = number,
            .ending = new->endings.items[old->ending],
        };
        sample.weight = as_counted(&metric->sum, sample.weight);
        profile_write_sample(merger->writer, &sample);
    }
    VECTOR_EACH(old, &profile->own_costs) {
        uint32_t thread =
            old->thread == PROFILE_ALL_THREADS ? old->thread : new->threads.items[old->thread];
        profile_write_own_cost(
            merger->writer, &(struct profile_own_cost){old->weight, new->frames.items[old->frame],
                                                       thread, new->metrics.items[old->metric]});
    }
    AUTO_VECTOR(struct profile_callee) callees = {0};
    VECTOR_EACH(old, &profile->callees)
        vector_push(&callees, (struct profile_callee){old->calls, old->duration_ns,
                                                      new->nodes.items[old->node]});
    VECTOR_EACH(old, &profile->timeline) {
        struct profile_call call = *old;
        call.start_ns += merger->offset_ns;
        call.node = new->nodes.items[old->node];
        call.thread = new->threads.items[old->thread];
        profile_write_call(merger->writer, &call, callees.items);
    }
    VECTOR_EACH(old, &profile->durations) {
        struct profile_duration duration = *old;
        duration.frame = new->frames.items[old->frame];
        profile_write_duration(merger->writer, &duration);
    }
}

static void add_totals(struct merger *merger, const struct profile *profile)
{
    struct profile_totals *sum = &merger->totals;
    const struct profile_totals *part = &profile->totals;
    sum->duration_ns += part->duration_ns;
    sum->cpu_ns += part->cpu_ns;
    sum->kernel_ns += part->kernel_ns;
    sum->lost_samples += in_new_periods(merger, profile, part->lost_samples,
                                        &(uint64_t){merger->origin.period_ns / 2});
    sum->lost_notices += part->lost_notices;
    sum->throttles += part->throttles;
    sum->holds += part->holds;
    sum->paused_ns += part->paused_ns;
    sum->threads += part->threads;
    sum->unfollowed_ns += part->unfollowed_ns;
    sum->between_ticks_ns += part->between_ticks_ns;
}

static void write_run(struct merger *merger, struct named_profile input)
{
    const struct profile *profile = input.profile;
    struct renumbering new = {0};
    write_items(merger, profile, &new);
    write_costs(merger, profile, &new);
    merger->offset_ns += run_length_ns(profile);
    add_totals(merger, profile);
    VECTOR_EACH(note, &profile->notes)
        write_note(merger, xstrdup(*note));
    if (*profile->damage)
        write_note(merger, xformat("%s was damaged: %s", input.path, profile->damage));
    else if (!profile->is_finished)
        write_note(merger, xformat("%s was cut short", input.path));
    if (profile->origin.period_ns != merger->origin.period_ns &&
        !metric_is_of_calls(profile->metrics.items))
        write_note(merger, xformat("%s was sampled at a lower rate, so its samples weigh more",
                                   input.path));
    vector_deinit(&new.binaries);
    vector_deinit(&new.threads);
    vector_deinit(&new.frames);
    vector_deinit(&new.nodes);
    vector_deinit(&new.endings);
    vector_deinit(&new.metrics);
}

static void write_metric(struct merger *merger, struct profile_metric sum,
                         const struct named_profile *inputs, size_t count)
{
    const struct profile *highest = NULL;
    uint64_t most = 0;
    sum.counting = (struct profile_counting){0};
    for (size_t i = 0; i < count; i++) {
        const struct profile *profile = inputs[i].profile;
        uint16_t number = find_metric(profile, sum.name);
        const struct profile_metric *part = &profile->metrics.items[number];
        uint64_t total = profile_metric_total(profile, number);
        highest = total > most ? profile : highest;
        most = MAX(most, total);
        sum.heap_interval = MAX(sum.heap_interval, part->heap_interval);
        sum.counting.count += total;
        sum.counting.wanted_ns += part->counting.wanted_ns;
        sum.counting.counted_ns += part->counting.counted_ns;
    }
    sum.counting.count = as_counted(&sum, sum.counting.count);
    vector_push(&merger->metrics, (struct merged_metric){sum, highest});
    uint16_t number = profile_write_metric(merger->writer, &sum);
    if (sum.counting.wanted_ns)
        profile_write_counting(merger->writer, number, &sum.counting);
}

static void write_tracing(struct merger *merger, const struct named_profile *inputs, size_t count)
{
    struct profile_tracing sum = {join(merger, PROFILE_HOOKS, inputs, count),
                                  merger->first->tracing.timing};
    for (size_t i = 0; i < count; i++) {
        const struct profile_tracing *part = &inputs[i].profile->tracing;
        sum.hook_cost_ps += part->hook_cost_ps;
        sum.unplaced_calls += part->unplaced_calls;
        sum.has_timeline |= part->has_timeline;
        sum.dropped_calls += part->dropped_calls;
        sum.slower_than_ns = MAX(sum.slower_than_ns, part->slower_than_ns);
    }
    for (size_t i = 0; i < count && sum.has_timeline; i++)
        if (!inputs[i].profile->tracing.has_timeline)
            write_note(merger, xformat("%s had no timeline", inputs[i].path));
    sum.hook_cost_ps /= MAX(count, 1);
    profile_write_tracing(merger->writer, &sum);
}

/* Without its end, the result warns that it is cut short, as one of its parts was. */
static void write_end(struct merger *merger, const struct named_profile *inputs, size_t count)
{
    struct profile_merging merging = {0};
    bool is_finished = true;
    int exit_status = inputs->profile->exit_status;
    for (size_t i = 0; i < count; i++) {
        const struct profile *profile = inputs[i].profile;
        merging.runs += profile->merging.runs;
        merging.longest_period_ns =
            MAX(merging.longest_period_ns, profile_longest_period_ns(profile));
        is_finished &= profile->is_finished && !*profile->damage;
        merging.statuses_differ |=
            profile->merging.statuses_differ || profile->exit_status != exit_status;
        if (outcome_of(profile->exit_status) > outcome_of(exit_status))
            exit_status = profile->exit_status;
    }
    profile_write_merging(merger->writer, &merging);
    profile_write_totals(merger->writer, &merger->totals);
    if (is_finished)
        profile_write_end(merger->writer, exit_status);
}

static void merger_deinit(struct merger *merger)
{
    profile_writer_close(merger->writer);
    vector_deinit(&merger->metrics);
    string_pool_deinit(&merger->strings);
    string_pool_deinit(&merger->notes);
    for (enum profile_list list = 0; list < PROFILE_LISTS; list++)
        string_pool_deinit(&merger->lists[list]);
    struct map *maps[] = {&merger->binaries, &merger->threads, &merger->frames, &merger->calls,
                          &merger->contexts};
    for (size_t i = 0; i < COUNT_OF(maps); i++)
        map_deinit(maps[i]);
}

/* The earliest start, the shortest period, and every command, machine and sampler. */
static void join_origins(struct merger *merger, const struct named_profile *inputs, size_t count)
{
    struct profile_origin *origin = &merger->origin;
    *origin = inputs->profile->origin;
    origin->command = join(merger, PROFILE_COMMANDS, inputs, count);
    origin->machine = join(merger, PROFILE_MACHINES, inputs, count);
    origin->sampler = join(merger, PROFILE_SAMPLERS, inputs, count);
    for (size_t i = 1; i < count; i++) {
        const struct profile_origin *other = &inputs[i].profile->origin;
        origin->is_tick_bound |= other->is_tick_bound;
        origin->hides_breaks |= other->hides_breaks;
        origin->command_is_path &= other->command_is_path;
        origin->start_unix_ns = MIN(origin->start_unix_ns, other->start_unix_ns);
        origin->period_ns = MIN(origin->period_ns, other->period_ns);
    }
}

struct error *merge_write(const struct named_profile *inputs, size_t count, const char *path)
{
    TRY(error_wrap(check_inputs(inputs, count), "cannot merge"));
    AUTO(merger_deinit) struct merger merger = {.first = inputs->profile};
    join_origins(&merger, inputs, count);
    TRY(profile_writer_open(path, &merger.origin, &merger.writer));
    VECTOR_EACH(metric, &merger.first->metrics)
        write_metric(&merger, *metric, inputs, count);
    if (merger.first->tracing.hooks)
        write_tracing(&merger, inputs, count);
    for (enum profile_list list = 0; list < PROFILE_LISTS; list++)
        VECTOR_EACH(text, &merger.lists[list].strings)
            profile_write_merged(merger.writer, list, *text);
    for (size_t i = 0; i < count; i++)
        write_run(&merger, inputs[i]);
    write_end(&merger, inputs, count);
    TRY(profile_writer_flush(merger.writer));
    return profile_writer_publish(merger.writer);
}
