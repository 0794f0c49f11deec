#include "export/formats/page_stacks.h"

#include "analysis/select/intervals.h"
#include "base/clock.h"

/* A stack hangs from a base: the root, or the last of its markers. */
struct builder {
    struct page_stacks *stacks;
    bool shows_tasks;
    struct map bases;         /* by thread and ending */
    struct map markers;       /* their frames, by label */
    uint32_t *under_root;     /* by node of the profile; nearly all are found here */
    struct map under_markers; /* by base and node of the profile */
    VECTOR(uint32_t) missing; /* nodes of the profile, innermost first */
};

static uint32_t add_node(struct page_stacks *stacks, struct page_node node)
{
    vector_push(&stacks->nodes, node);
    return stacks->nodes.count - 1;
}

static uint32_t add_frame(struct page_stacks *stacks, uint32_t number)
{
    if (number == PROFILE_NO_FRAME)
        return PAGE_NONE;
    if (stacks->frame_numbers[number] != PAGE_NONE)
        return stacks->frame_numbers[number];
    const struct profile *profile = stacks->profile;
    const struct profile_frame *frame = &profile->frames.items[number];
    for (uint32_t i = 0; i < frame->line_count; i++) {
        uint32_t function = profile->lines.items[frame->first_line + i].function;
        if (stacks->function_labels[function] == PAGE_NONE)
            stacks->function_labels[function] =
                labels_add_function(&stacks->labels, profile, function);
    }
    vector_push(&stacks->frames, (struct page_frame){.frame = number});
    return stacks->frame_numbers[number] = stacks->frames.count - 1;
}

static uint32_t add_base(struct builder *builder, const struct profile_sample *sample)
{
    struct page_stacks *stacks = builder->stacks;
    uint64_t key = map_pair(builder->shows_tasks ? sample->thread : 0, sample->ending);
    uint32_t base = map_get(&builder->bases, key);
    if (base != MAP_ABSENT)
        return base;
    base = PAGE_NONE;
    uint32_t labels[LABELS_MAX_MARKERS];
    size_t count =
        labels_add_markers(&stacks->labels, stacks->profile, sample, builder->shows_tasks, labels);
    for (size_t i = 0; i < count; i++) {
        uint32_t frame = vector_intern(&stacks->frames, &builder->markers, labels[i],
                                       (struct page_frame){PROFILE_NO_FRAME, labels[i]});
        base = add_node(stacks, (struct page_node){.parent = base, .frame = frame});
    }
    return map_intern(&builder->bases, key, base);
}

/* The page's node for one of the profile's, or MAP_ABSENT. */
static uint32_t find_node(const struct builder *builder, uint32_t base, uint32_t node)
{
    if (node == PROFILE_NO_NODE)
        return base;
    if (base == PAGE_NONE)
        return builder->under_root[node] ?: MAP_ABSENT;
    return map_get(&builder->under_markers, map_pair(base, node));
}

static uint32_t add_stack(struct builder *builder, const struct profile_sample *sample)
{
    struct page_stacks *stacks = builder->stacks;
    const struct profile_node *nodes = stacks->profile->nodes.items;
    uint32_t base = add_base(builder, sample), place;
    for (uint32_t node = sample->node; (place = find_node(builder, base, node)) == MAP_ABSENT;
         node = nodes[node].parent)
        vector_push(&builder->missing, node);
    while (builder->missing.count) {
        uint32_t node = builder->missing.items[--builder->missing.count];
        uint32_t frame = add_frame(stacks, nodes[node].frame);
        uint32_t site = add_frame(stacks, nodes[node].site);
        place = add_node(stacks, (struct page_node){place, frame, site});
        if (base == PAGE_NONE)
            builder->under_root[node] = place;
        else
            map_set(&builder->under_markers, map_pair(base, node), place);
    }
    return place;
}

/* Merges the samples of a thread and a stack that share a tick. Returns whether a longer tick could
 * merge more. */
static bool merge_samples(struct page_metric *metric)
{
    AUTO(map_deinit) struct map latest = {0};
    struct page_sample *samples = metric->samples.items;
    size_t count = 0;
    bool has_times = false;
    VECTOR_EACH(sample, &metric->samples) {
        sample->time_us -= sample->time_us % metric->tick_us;
        sample->end_us = roundup(sample->end_us, metric->tick_us);
        has_times |= sample->time_us != 0;
        uint64_t key = map_pair(sample->thread, sample->node);
        uint32_t earlier = map_get(&latest, key);
        if (earlier != MAP_ABSENT && samples[earlier].time_us == sample->time_us &&
            (metric->has_sums || samples[earlier].end_us == sample->end_us)) {
            samples[earlier].weight += sample->weight;
        } else {
            map_set(&latest, key, count);
            samples[count++] = *sample;
        }
    }
    metric->samples.count = count;
    return has_times;
}

static void bound_samples(struct page_metric *metric)
{
    enum { FIRST_TICK_US = 10000 };
    for (bool can_merge = true; can_merge && metric->samples.count > PAGE_MAX_SAMPLES;) {
        metric->tick_us = MAX(metric->tick_us * 10, FIRST_TICK_US);
        can_merge = merge_samples(metric);
    }
}

static void add_samples(struct page_stacks *stacks, bool shows_tasks)
{
    const struct profile *profile = stacks->profile;
    struct builder builder = {
        .stacks = stacks,
        .shows_tasks = shows_tasks,
        .under_root = xcalloc(profile->nodes.count, sizeof(uint32_t)),
    };
    AUTO(intervals_deinit) struct intervals intervals = {0};
    VECTOR_EACH(sample, &profile->samples) {
        struct page_metric *metric = &stacks->metrics.items[sample->metric];
        uint64_t length_ns =
            metric->has_sums ? intervals_length_ns(&intervals, profile, sample) : 0;
        if (sample->weight)
            vector_push(&metric->samples,
                        (struct page_sample){sample->time_ns / MICROSECOND, sample->weight,
                                             add_stack(&builder, sample), sample->thread,
                                             .length_us = length_ns / MICROSECOND});
    }
    VECTOR_EACH(past, &profile->past)
        if (metric_is_level(&profile->metrics.items[past->sample.metric]) &&
            past->end_ns >= MICROSECOND)
            vector_push(
                &stacks->metrics.items[past->sample.metric].samples,
                (struct page_sample){past->sample.time_ns / MICROSECOND, past->sample.weight,
                                     add_stack(&builder, &past->sample), past->sample.thread,
                                     .end_us = past->end_ns / MICROSECOND});
    map_deinit(&builder.bases);
    map_deinit(&builder.markers);
    free(builder.under_root);
    map_deinit(&builder.under_markers);
    vector_deinit(&builder.missing);
}

void page_stacks_init(struct page_stacks *stacks, const struct profile *profile, bool shows_tasks)
{
    *stacks = (struct page_stacks){
        .profile = profile,
        .frame_numbers = xcalloc(profile->frames.count, sizeof(uint32_t)),
        .function_labels = xcalloc(profile->functions.count, sizeof(uint32_t)),
    };
    uint32_t all = labels_add(&stacks->labels, (struct label){LABEL_TASK, "all", ""});
    vector_push(&stacks->frames, (struct page_frame){PROFILE_NO_FRAME, all});
    add_node(stacks, (struct page_node){0});
    VECTOR_EACH(metric, &profile->metrics)
        vector_push(
            &stacks->metrics,
            (struct page_metric){.has_sums = metric->times == TIMES_INTERVAL, .tick_us = 1});
    add_samples(stacks, shows_tasks);
    VECTOR_EACH(metric, &stacks->metrics)
        bound_samples(metric);
}

void page_stacks_deinit(struct page_stacks *stacks)
{
    VECTOR_EACH(metric, &stacks->metrics)
        vector_deinit(&metric->samples);
    vector_deinit(&stacks->metrics);
    vector_deinit(&stacks->nodes);
    vector_deinit(&stacks->frames);
    labels_deinit(&stacks->labels);
    free(stacks->frame_numbers);
    free(stacks->function_labels);
}
