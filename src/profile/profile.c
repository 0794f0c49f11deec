#include "profile/profile.h"

void profile_init(struct profile *profile)
{
    *profile = (struct profile){
        .origin = {.command = "", .machine = "", .sampler = ""},
        .merging = {.runs = 1},
        .exit_status = -1,
        .damage = "",
    };
    vector_push(&profile->endings, (struct profile_ending){ENDING_WHOLE, ""});
}

void profile_deinit(struct profile *profile)
{
    vector_deinit(&profile->binaries);
    vector_deinit(&profile->sources);
    vector_deinit(&profile->frames);
    vector_deinit(&profile->functions);
    vector_deinit(&profile->lines);
    vector_deinit(&profile->nodes);
    vector_deinit(&profile->processes);
    vector_deinit(&profile->threads);
    vector_deinit(&profile->metrics);
    vector_deinit(&profile->samples);
    vector_deinit(&profile->past);
    vector_deinit(&profile->usage);
    vector_deinit(&profile->own_costs);
    vector_deinit(&profile->timeline);
    vector_deinit(&profile->callees);
    vector_deinit(&profile->durations);
    vector_deinit(&profile->endings);
    vector_deinit(&profile->notes);
    for (enum profile_list list = 0; list < PROFILE_LISTS; list++)
        vector_deinit(&profile->merged[list]);
    string_pool_deinit(&profile->strings);
    map_deinit(&profile->function_numbers);
}

const struct profile_metric *profile_find_metric(const struct profile *profile,
                                                 enum metric_quantity quantity)
{
    VECTOR_EACH(metric, &profile->metrics)
        if (metric->quantity == quantity)
            return metric;
    return NULL;
}

struct profile_totals profile_totals_since(const struct profile_totals *then,
                                           const struct profile_totals *now)
{
    return (struct profile_totals){
        .duration_ns = profile_since(then->duration_ns, now->duration_ns),
        .cpu_ns = profile_since(then->cpu_ns, now->cpu_ns),
        .lost_samples = profile_since(then->lost_samples, now->lost_samples),
        .lost_notices = profile_since(then->lost_notices, now->lost_notices),
        .throttles = profile_since(then->throttles, now->throttles),
        .holds = profile_since(then->holds, now->holds),
        .paused_ns = profile_since(then->paused_ns, now->paused_ns),
        .threads = profile_since(then->threads, now->threads),
        .between_ticks_ns = profile_since(then->between_ticks_ns, now->between_ticks_ns),
        /* These two are known only in the end, and only for all of the run. */
        .kernel_ns = then->duration_ns ? 0 : now->kernel_ns,
        .unfollowed_ns = then->duration_ns ? 0 : now->unfollowed_ns,
    };
}

const char *profile_list_text(const struct profile *profile, enum profile_list list)
{
    const char *const texts[PROFILE_LISTS] = {
        [PROFILE_COMMANDS] = profile->origin.command,
        [PROFILE_MACHINES] = profile->origin.machine,
        [PROFILE_SAMPLERS] = profile->origin.sampler,
        [PROFILE_HOOKS] = profile->tracing.hooks ?: "",
    };
    return texts[list];
}

uint64_t profile_metric_total(const struct profile *profile, uint16_t metric)
{
    uint64_t weight = 0;
    VECTOR_EACH(sample, &profile->samples)
        weight += sample->metric == metric ? sample->weight : 0;
    return MAX(profile->metrics.items[metric].counting.count, weight);
}

static uint32_t function_number(struct profile *profile, uint32_t name, uint32_t binary)
{
    uint32_t number =
        vector_intern(&profile->functions, &profile->function_numbers, map_pair(binary, name),
                      (struct profile_function){profile->strings.strings.items[name], binary});
    return number;
}

void profile_add_pooled_line(struct profile *profile, uint32_t frame, uint32_t function_name,
                             uint32_t file, uint32_t number)
{
    struct profile_frame *named = &profile->frames.items[frame];
    if (named->line_count++ == 0)
        named->first_line = profile->lines.count;
    struct profile_line line = {
        .function = function_number(profile, function_name, named->binary),
        .number = number,
        .file = profile->strings.strings.items[file],
    };
    vector_push(&profile->lines, line);
}

void profile_add_line(struct profile *profile, uint32_t frame, const char *function,
                      const char *file, uint32_t number)
{
    profile_add_pooled_line(profile, frame, string_pool_number(&profile->strings, function),
                            string_pool_number(&profile->strings, file), number);
}

struct node_range *node_ranges(const struct profile *profile)
{
    const struct profile_node *nodes = profile->nodes.items;
    size_t count = profile->nodes.count;
    AUTO_FREE uint32_t *sizes = xcalloc(count, sizeof *sizes);
    for (size_t i = count; i--;) {
        sizes[i]++;
        if (nodes[i].parent != PROFILE_NO_NODE)
            sizes[nodes[i].parent] += sizes[i];
    }
    /* A parent's range grows by that of each child, which comes after it. */
    struct node_range *ranges = xcalloc(count, sizeof *ranges);
    uint32_t roots_end = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t *end =
            nodes[i].parent == PROFILE_NO_NODE ? &roots_end : &ranges[nodes[i].parent].end;
        ranges[i] = (struct node_range){*end, *end + 1};
        *end += sizes[i];
    }
    return ranges;
}
