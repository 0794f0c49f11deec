#include "analysis/select/selection.h"

#include "analysis/select/allocators.h"
#include "analysis/select/intervals.h"
#include "analysis/select/loop_inlines.h"
#include "profile/dense.h"

static const struct profile_binary *binary_at(const struct profile *profile, uint32_t node)
{
    return &profile->binaries.items[profile_node_frame(profile, node)->binary];
}

/* Which nodes have one of the functions in their stack. The caller frees it. */
static bool *nodes_under(const struct profile *profile, const bool *functions)
{
    bool *under = xcalloc(profile->nodes.count, sizeof *under);
    if (!functions)
        return under;
    AUTO_FREE bool *is_in_frame = xcalloc(profile->frames.count, sizeof *is_in_frame);
    VECTOR_EACH(frame, &profile->frames)
        for (uint32_t line = 0; line < frame->line_count; line++)
            is_in_frame[frame - profile->frames.items] |=
                functions[profile->lines.items[frame->first_line + line].function];
    for (size_t i = 0; i < profile->nodes.count; i++) {
        const struct profile_node *node = &profile->nodes.items[i];
        under[i] =
            is_in_frame[node->frame] || (node->parent != PROFILE_NO_NODE && under[node->parent]);
    }
    return under;
}

/* Whether folding has taken away what the filter asks about. */
static bool hides_subject(const struct selection *selection)
{
    const struct profile *recorded = selection->recorded;
    const bool *binaries = selection->matches[FILTER_BINARY];
    const bool *functions = selection->matches[FILTER_FUNCTION];
    for (size_t i = 0; binaries && i < recorded->binaries.count; i++)
        if (binaries[i] && binary_is_runtime(&recorded->binaries.items[i]))
            return true;
    if (!functions)
        return false;
    VECTOR_EACH(function, &recorded->functions)
        if (functions[function - recorded->functions.items] &&
            binary_source_language(&recorded->binaries.items[function->binary]))
            return false;
    AUTO_FREE bool *before = nodes_under(recorded, functions);
    AUTO_FREE bool *after = nodes_under(&selection->reshaping->profile, functions);
    for (size_t node = 0; node < recorded->nodes.count; node++)
        if (before[node] && !after[selection->reshaping->leaves.items[node]])
            return true;
    return false;
}

static void start_reshaping(struct selection *selection)
{
    reshaping_destroy(selection->reshaping);
    selection->reshaping =
        reshaping_create(selection->recorded, selection->matches[FILTER_FUNCTION]);
    selection->profile = &selection->reshaping->profile;
    selection->frames = FRAMES_ALL;
    if (selection->folds_allocators)
        allocators_fold(selection->reshaping, selection->recorded);
    if (!selection->filter->folds_inlines && loop_inlines_are_misplaced(selection->recorded))
        loop_inlines_move(selection->reshaping);
}

static void reshape(struct selection *selection, enum frames_shown frames)
{
    const struct filter *filter = selection->filter;
    start_reshaping(selection);
    if (frames != FRAMES_ALL && reshaping_fold(selection->reshaping, frames))
        selection->frames = frames;
    selection->has_unfolded =
        selection->frames != FRAMES_ALL && !filter->insists_on_frames && hides_subject(selection);
    if (selection->has_unfolded)
        start_reshaping(selection);
    if (filter->cuts_callers)
        reshaping_cut_callers(selection->reshaping);
    if (filter->folds_inlines)
        reshaping_fold_inlines(selection->reshaping);
    reshaping_group(selection->reshaping, filter->grouping);
}

/* By shown node: whether the filter names the binary of its innermost code. A state is no code, and
 * nor is the name of a call that an agent has counted. The caller frees it. */
static bool *nodes_in_binaries(const struct selection *selection)
{
    const struct profile *profile = selection->profile;
    const bool *binaries = selection->matches[FILTER_BINARY];
    bool is_summed =
        selection_metric(selection)->method == METHOD_SUMMED && !profile->origin.hides_breaks;
    bool *is_in = xcalloc(profile->nodes.count, sizeof *is_in);
    for (uint32_t node = 0; binaries && node < profile->nodes.count; node++) {
        const struct profile_binary *binary = binary_at(profile, node);
        uint32_t parent = profile->nodes.items[node].parent;
        bool is_no_code =
            binary->holds_states || (is_summed && binary->kind == PROFILE_BINARY_UNKNOWN);
        is_in[node] = binaries[binary - profile->binaries.items] ||
                      (is_no_code && parent != PROFILE_NO_NODE && is_in[parent]);
    }
    return is_in;
}

/* A thread that waits for a disk or for a CPU has work to do. */
static bool is_idle(const struct profile *profile, uint32_t node)
{
    const struct profile_line *line =
        &profile->lines.items[profile_node_frame(profile, node)->first_line];
    const char *state = profile->functions.items[line->function].name;
    return binary_at(profile, node)->holds_states &&
           (strncmp(state, "[sleeping", strlen("[sleeping")) == 0 ||
            strcmp(state, "[stopped]") == 0);
}

/* Functions are looked for in the stacks as they were recorded. The reshaping may be NULL. */
static void choose_nodes(struct selection *selection, const struct reshaping *reshaping)
{
    const struct profile *recorded = selection->recorded;
    const bool *wanted = selection->matches[FILTER_FUNCTION];
    const bool *binaries = selection->matches[FILTER_BINARY];
    if (!wanted && !binaries && !selection->matches[FILTER_WITHOUT] &&
        !selection->filter->hides_idle)
        return;
    AUTO_FREE bool *has_wanted = nodes_under(recorded, wanted);
    AUTO_FREE bool *has_unwanted = nodes_under(recorded, selection->matches[FILTER_WITHOUT]);
    AUTO_FREE bool *is_in_binary = nodes_in_binaries(selection);
    selection->keeps_node = xcalloc(recorded->nodes.count, sizeof(bool));
    for (uint32_t node = 0; node < recorded->nodes.count; node++) {
        uint32_t leaf = reshaping ? reshaping->leaves.items[node] : node;
        selection->keeps_node[node] = leaf != PROFILE_NO_NODE &&
                                      (!binaries || is_in_binary[leaf]) &&
                                      (!wanted || has_wanted[node]) && !has_unwanted[node] &&
                                      !(selection->filter->hides_idle && is_idle(recorded, node));
    }
}

bool selection_has_own_costs(const struct selection *selection)
{
    const struct filter *filter = selection->filter;
    const struct profile *profile = selection->profile;
    if (!profile->own_costs.count || filter->grouping != GROUP_BY_FUNCTION)
        return false;
    for (enum filter_kind kind = 0; kind < FILTER_KINDS; kind++) {
        if (!filter->patterns[kind].count)
            continue;
        if ((kind != FILTER_PROCESS && kind != FILTER_THREAD) || !selection->matches[kind])
            return false;
        VECTOR_EACH(cost, &profile->own_costs)
            if (cost->thread == PROFILE_ALL_THREADS)
                return false;
    }
    return true;
}

bool selection_admits_own_cost(const struct selection *selection,
                               const struct profile_own_cost *cost)
{
    const bool *processes = selection->matches[FILTER_PROCESS];
    const bool *threads = selection->matches[FILTER_THREAD];
    return (!processes || processes[cost->thread]) && (!threads || threads[cost->thread]);
}

/* Makes a recorded sample one that is shown. Returns false if the filters leave it out. */
static bool choose(const struct selection *selection, const struct reshaping *into,
                   struct profile_sample *sample)
{
    const struct filter *filter = selection->filter;
    if (!selection_admits(selection, sample->thread, sample->node) ||
        !selection_clip(selection, sample))
        return false;
    sample->node = into->leaves.items[sample->node];
    /* What a broken stack lacks has been cut off anyway. */
    sample->ending = filter->cuts_callers ? PROFILE_WHOLE : sample->ending;
    return true;
}

static bool is_live_at_end(const struct filter *filter, const struct profile_past *past)
{
    return past->sample.time_ns < filter->until_ns && filter->until_ns <= past->end_ns;
}

static void choose_samples(const struct selection *selection, struct reshaping *into)
{
    const struct filter *filter = selection->filter;
    AUTO(intervals_deinit) struct intervals intervals = {0};
    VECTOR_EACH(recorded, &selection->recorded->samples) {
        struct profile_sample sample = *recorded;
        if (filter_has_range(filter) &&
            selection->recorded->metrics.items[sample.metric].times == TIMES_INTERVAL) {
            intervals_clip(&intervals, selection->recorded, &sample, filter->from_ns,
                           filter->until_ns ?: UINT64_MAX);
            if (!sample.weight)
                continue;
        }
        if (choose(selection, into, &sample))
            vector_push(&into->profile.samples, sample);
    }
    VECTOR_EACH(recorded, &selection->recorded->past) {
        struct profile_past past = *recorded;
        if (!choose(selection, into, &past.sample))
            continue;
        if (is_live_at_end(selection->filter, &past))
            vector_push(&into->profile.samples, past.sample);
        else
            vector_push(&into->profile.past, past);
    }
    VECTOR_EACH(recorded, &selection->recorded->timeline) {
        if (!selection_admits(selection, recorded->thread, recorded->node))
            continue;
        struct profile_call call = *recorded;
        call.node = into->leaves.items[call.node];
        vector_push(&into->profile.timeline, call);
    }
}

static struct error *match_all(struct selection *selection)
{
    const struct filter *filter = selection->filter;
    for (enum filter_kind kind = 0; kind < FILTER_KINDS; kind++) {
        VECTOR_EACH(pattern, &filter->patterns[kind]) {
            struct error *error =
                filter_match(selection->profile, kind, *pattern, &selection->matches[kind]);
            if (error && (kind != FILTER_WITHOUT || !filter->is_for_several))
                return error;
            error_free(error);
        }
    }
    return NULL;
}

static struct error *check_means(const struct selection *selection)
{
    const struct profile_metric *metric = selection_metric(selection);
    if (filter_has_range(selection->filter) && metric->times == TIMES_NONE)
        return error_new("cannot choose a range of time: the profile has only sums of %s over the "
                         "whole run",
                         metric->name);
    if (selection->filter->grouping == GROUP_BY_LINE && selection->profile->own_costs.count)
        return error_advise(error_new("a count's stacks have no lines"),
                            "'backstay annotate FUNCTION' has the count of each");
    if (selection->filter->grouping == GROUP_BY_LINE && selection->profile->origin.has_call_sites)
        return error_advise(error_new("a trace has no costs by line"),
                            "'backstay report --view sites' has the lines that make calls");
    return NULL;
}

/* Whether even a view with all frames differs from what was recorded. */
static bool changes_unfolded(const struct selection *selection)
{
    return selection->folds_allocators || filter_is_choosy(selection->filter) ||
           loop_inlines_are_misplaced(selection_recorded(selection));
}

static struct error *start(struct selection *selection, const struct profile *profile,
                           const struct filter *filter)
{
    *selection = (struct selection){.profile = profile, .filter = filter};
    TRY(filter_find_metric(filter, profile, &selection->metric));
    TRY(match_all(selection));
    return check_means(selection);
}

struct error *selection_init(struct selection *selection, const struct profile *profile,
                             const struct filter *filter)
{
    TRY(start(selection, profile, filter));
    *selection = selection_with_metric(selection, selection->metric);
    enum frames_shown frames = folding_applies(profile) ? filter->frames : FRAMES_ALL;
    selection->folds_allocators =
        filter->frames != FRAMES_ALL && profile_find_metric(profile, QUANTITY_HEAP);
    if (frames == FRAMES_ALL && !changes_unfolded(selection) && !filter->folds_inlines &&
        filter->grouping == GROUP_BY_FUNCTION)
        return NULL;
    selection->recorded = profile;
    reshape(selection, frames);
    choose_nodes(selection, selection->reshaping);
    dense_reserve(&selection->reshaping->profile.samples, profile->samples.count);
    choose_samples(selection, selection->reshaping);
    return NULL;
}

bool selection_can_narrow(const struct profile *profile, const struct filter *filter)
{
    /* What these have in a range does not follow from each sample alone. */
    VECTOR_EACH(metric, &profile->metrics)
        if (filter_has_range(filter) && (metric->times == TIMES_INTERVAL || profile->past.count))
            return false;
    bool names_code =
        filter->patterns[FILTER_FUNCTION].count || filter->patterns[FILTER_BINARY].count;
    bool may_fold = folding_applies(profile) || profile_find_metric(profile, QUANTITY_HEAP);
    return !filter->cuts_callers && !(names_code && may_fold);
}

struct error *selection_init_narrowed(struct selection *narrow, const struct selection *wide,
                                      const struct filter *filter)
{
    TRY(start(narrow, selection_recorded(wide), filter));
    narrow->recorded = narrow->profile;
    narrow->profile = wide->profile;
    narrow->frames = wide->frames;
    narrow->folds_allocators = wide->folds_allocators;
    choose_nodes(narrow, wide->reshaping);
    return NULL;
}

void selection_init_unfolded(struct selection *unfolded, const struct selection *selection)
{
    *unfolded = (struct selection){selection_recorded(selection), NULL, selection->filter,
                                   selection->metric, selection->metric_weight};
    unfolded->folds_allocators = selection->folds_allocators;
    if (!selection->recorded || !changes_unfolded(selection))
        return;
    unfolded->recorded = selection->recorded;
    start_reshaping(unfolded);
    choose_samples(selection, unfolded->reshaping);
}

struct selection selection_with_metric(const struct selection *selection, uint16_t metric)
{
    struct selection view = *selection;
    view.metric = metric;
    view.metric_weight = 0;
    VECTOR_EACH(sample, &selection_recorded(selection)->samples)
        view.metric_weight += sample->metric == metric ? sample->weight : 0;
    VECTOR_EACH(past, &selection_recorded(selection)->past)
        if (past->sample.metric == metric && is_live_at_end(selection->filter, past))
            view.metric_weight += past->sample.weight;
    return view;
}

void selection_deinit(struct selection *selection)
{
    for (enum filter_kind kind = 0; kind < FILTER_KINDS; kind++)
        free(selection->matches[kind]);
    free(selection->keeps_node);
    reshaping_destroy(selection->reshaping);
}
