#include "analysis/slow_calls.h"

#include "analysis/bounds.h"

static const struct profile_metric metric_slow_time = {"slow-time", UNIT_NANOSECONDS, METHOD_SUMMED,
                                                       .times = TIMES_SPAN};

static uint64_t end_of(const struct slow_call *slow)
{
    return slow->call.start_ns + slow->call.duration_ns;
}

static int compare_calls(const void *left, const void *right)
{
    const struct profile_call *a = &((const struct slow_call *)left)->call;
    const struct profile_call *b = &((const struct slow_call *)right)->call;
    if (a->thread != b->thread || a->start_ns != b->start_ns)
        return COMPARE(a->thread, b->thread) ?: COMPARE(a->start_ns, b->start_ns);
    return COMPARE(b->duration_ns, a->duration_ns) ?: COMPARE(a->node, b->node);
}

/* The times alone do not tell: a coroutine may run while another's call is open. */
static bool is_made_by(const struct slow_call *inner, const struct slow_call *outer,
                       const struct node_range *ranges)
{
    struct node_range below = ranges[outer->call.node];
    uint32_t rank = ranges[inner->call.node].rank;
    return inner->call.thread == outer->call.thread && end_of(inner) <= end_of(outer) &&
           below.rank <= rank && rank < below.end;
}

void slow_calls_init(struct slow_calls *calls, const struct profile *profile)
{
    *calls = (struct slow_calls){0};
    if (!profile->tracing.slower_than_ns)
        return;
    VECTOR_EACH(call, &profile->timeline)
        vector_push(&calls->all, (struct slow_call){*call, .own_ns = call->duration_ns});
    vector_sort(&calls->all, compare_calls);
    AUTO_FREE struct node_range *ranges = node_ranges(profile);
    struct slow_call *all = calls->all.items;
    for (size_t i = 0; i < calls->all.count; i++) {
        uint32_t parent = i ? i - 1 : SLOW_CALL_NONE;
        while (parent != SLOW_CALL_NONE && !is_made_by(&all[i], &all[parent], ranges))
            parent = all[parent].parent;
        all[i].parent = parent;
        if (parent == SLOW_CALL_NONE)
            continue;
        all[i].depth = all[parent].depth + 1;
        all[parent].own_ns -= MIN(all[parent].own_ns, all[i].call.duration_ns);
    }
}

void slow_calls_deinit(struct slow_calls *calls)
{
    vector_deinit(&calls->all);
}

struct span_writer {
    struct profile *profile;
    uint64_t total_ns;
};

static void add_span(struct span_writer *writer, const struct slow_call *slow, uint64_t start_ns,
                     uint64_t end_ns)
{
    struct profile *profile = writer->profile;
    bool is_backdrop = slow->own_ns < slow->call.duration_ns &&
                       slow->call.duration_ns > profile->totals.duration_ns / 2;
    if (is_backdrop || end_ns <= start_ns ||
        end_ns - start_ns > BOUNDS_LARGEST_SUM - writer->total_ns)
        return;
    writer->total_ns += end_ns - start_ns;
    vector_push(&profile->samples,
                (struct profile_sample){start_ns, end_ns - start_ns, slow->call.node,
                                        slow->call.thread, profile->metrics.count - 1});
}

static int compare_times(const void *left, const void *right)
{
    const struct profile_sample *a = left, *b = right;
    return COMPARE(a->time_ns, b->time_ns);
}

/* A merged profile has it already. */
static bool has_metric(const struct profile *profile)
{
    VECTOR_EACH(metric, &profile->metrics)
        if (strcmp(metric->name, metric_slow_time.name) == 0)
            return true;
    return false;
}

void slow_calls_add_metric(struct profile *profile)
{
    if (!profile->tracing.slower_than_ns || !profile_times_calls(profile) || has_metric(profile))
        return;
    vector_push(&profile->metrics, metric_slow_time);
    AUTO(slow_calls_deinit) struct slow_calls calls;
    slow_calls_init(&calls, profile);
    struct span_writer writer = {profile};
    size_t first = profile->samples.count;
    /* By call: when it began, or went on after its latest callee. */
    AUTO_VECTOR(uint64_t) resumed_ns = {0};
    VECTOR_EACH(slow, &calls.all) {
        vector_push(&resumed_ns, slow->call.start_ns);
        if (slow->parent == SLOW_CALL_NONE)
            continue;
        uint64_t *since_ns = &resumed_ns.items[slow->parent];
        add_span(&writer, &calls.all.items[slow->parent], *since_ns, slow->call.start_ns);
        *since_ns = MAX(*since_ns, end_of(slow));
    }
    for (size_t i = 0; i < resumed_ns.count; i++)
        add_span(&writer, &calls.all.items[i], resumed_ns.items[i], end_of(&calls.all.items[i]));
    if (profile->samples.count > first)
        qsort(profile->samples.items + first, profile->samples.count - first,
              sizeof *profile->samples.items, compare_times);
}
