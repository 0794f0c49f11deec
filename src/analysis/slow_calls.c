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

static bool is_backdrop(const struct slow_call *slow, const struct profile *profile)
{
    const struct profile_call *call = &slow->call;
    return call->duration_ns > profile->totals.duration_ns / 2 &&
           (slow->rest_ns < call->duration_ns ||
            (!slow->depth && call->end == PROFILE_CALL_UNFINISHED));
}

void slow_calls_init(struct slow_calls *calls, const struct profile *profile)
{
    *calls = (struct slow_calls){0};
    if (!profile->tracing.slower_than_ns)
        return;
    VECTOR_EACH(call, &profile->timeline)
        vector_push(&calls->all, (struct slow_call){*call, .rest_ns = call->duration_ns});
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
        all[parent].rest_ns -= MIN(all[parent].rest_ns, all[i].call.duration_ns);
    }
    VECTOR_EACH(slow, &calls->all)
        slow->is_backdrop = is_backdrop(slow, profile);
}

void slow_calls_deinit(struct slow_calls *calls)
{
    vector_deinit(&calls->all);
}

static int compare_nodes(const void *left, const void *right)
{
    const struct profile_callee *a = left, *b = right;
    return COMPARE(a->node, b->node);
}

/* Contexts that differ only in their call sites become one. Callers come before their callees. */
static void add_up_callees(struct quick_callees *sums, const struct profile *profile,
                           const struct profile_call *call)
{
    enum { MOST_UNTIMED_CALLERS = 256 };
    AUTO_VECTOR(struct profile_callee) contexts = {0};
    for (size_t i = 0; i < call->callee_count; i++)
        vector_push(&contexts, profile->callees.items[call->first_callee + i]);
    vector_sort(&contexts, compare_nodes);
    AUTO(map_deinit) struct map by_node = {0};
    AUTO(map_deinit) struct map by_caller = {0};
    VECTOR_EACH(context, &contexts) {
        uint32_t parent = MAP_ABSENT, node = profile->nodes.items[context->node].parent;
        for (int i = 0; i < MOST_UNTIMED_CALLERS && parent == MAP_ABSENT && node != call->node &&
                        node != PROFILE_NO_NODE;
             i++, node = profile->nodes.items[node].parent)
            parent = map_get(&by_node, node);
        parent = parent == MAP_ABSENT ? SLOW_CALL_NONE : parent;
        uint32_t line = profile_node_frame(profile, context->node)->first_line;
        uint32_t function = profile->lines.items[line].function;
        uint32_t number = vector_intern(&sums->all, &by_caller, map_pair(parent + 1, function),
                                        (struct quick_callee){function, parent});
        sums->all.items[number].calls += context->calls;
        sums->all.items[number].duration_ns += context->duration_ns;
        map_set(&by_node, context->node, number);
    }
}

/* By caller, with the slow call's own last; then the shortest first. */
static int compare_siblings(const void *left, const void *right)
{
    const struct quick_callee *const *a = left, *const *b = right;
    return COMPARE((*a)->parent, (*b)->parent)
               ?: COMPARE((*a)->duration_ns, (*b)->duration_ns) ?: COMPARE(*b, *a);
}

/* Returns its index. */
static uint32_t append_callee(struct quick_callees *callees, struct quick_callee callee,
                              uint32_t parent)
{
    callee.parent = parent;
    callee.own_ns = callee.duration_ns;
    if (parent == SLOW_CALL_NONE) {
        callees->duration_ns += callee.duration_ns;
    } else {
        struct quick_callee *caller = &callees->all.items[parent];
        caller->own_ns -= MIN(caller->own_ns, callee.duration_ns);
        callee.depth = caller->depth + 1;
    }
    vector_push(&callees->all, callee);
    return callees->all.count - 1;
}

void quick_callees_init(struct quick_callees *callees, const struct profile *profile,
                        const struct profile_call *call)
{
    *callees = (struct quick_callees){0};
    AUTO(quick_callees_deinit) struct quick_callees sums = {0};
    add_up_callees(&sums, profile, call);
    AUTO_VECTOR(const struct quick_callee *) siblings = {0};
    VECTOR_EACH(sum, &sums.all)
        vector_push(&siblings, sum);
    vector_sort(&siblings, compare_siblings);
    /* By caller plus one: where its callees that are still to come end, and its new index. */
    size_t count = siblings.count;
    AUTO_FREE size_t *ends = xcalloc(count + 1, sizeof *ends);
    AUTO_FREE uint32_t *numbers = xcalloc(count + 1, sizeof *numbers);
    for (size_t i = 0; i < count; i++)
        ends[siblings.items[i]->parent + 1] = i + 1;
    numbers[0] = SLOW_CALL_NONE;
    for (uint32_t caller = SLOW_CALL_NONE; callees->all.count < count;) {
        size_t *end = &ends[caller + 1];
        if (!*end || siblings.items[*end - 1]->parent != caller) {
            caller = sums.all.items[caller].parent;
            continue;
        }
        const struct quick_callee *next = siblings.items[--*end];
        uint32_t number = append_callee(callees, *next, numbers[caller + 1]);
        caller = next - sums.all.items;
        numbers[caller + 1] = number;
    }
}

void quick_callees_deinit(struct quick_callees *callees)
{
    vector_deinit(&callees->all);
}

struct span_writer {
    struct profile *profile;
    uint32_t marker_frame; /* plus one */
    struct map markers;    /* by their parent node */
    uint64_t total_ns;
};

static uint32_t leaf_of(struct span_writer *writer, const struct profile_call *call)
{
    struct profile *profile = writer->profile;
    if (call->end != PROFILE_CALL_UNFINISHED)
        return call->node;
    if (!writer->marker_frame) {
        vector_push(&profile->binaries,
                    (struct profile_binary){PROFILE_BINARY_UNKNOWN, "[unknown]", ""});
        vector_push(&profile->frames,
                    (struct profile_frame){.binary = profile->binaries.count - 1});
        writer->marker_frame = profile->frames.count;
        profile_add_line(profile, writer->marker_frame - 1, "[unfinished]", "", 0);
    }
    return vector_intern(
        &profile->nodes, &writer->markers, call->node,
        (struct profile_node){call->node, writer->marker_frame - 1, PROFILE_NO_FRAME});
}

static void add_span(struct span_writer *writer, const struct slow_call *slow, uint64_t start_ns,
                     uint64_t end_ns)
{
    struct profile *profile = writer->profile;
    if (slow->is_backdrop || end_ns <= start_ns ||
        end_ns - start_ns > BOUNDS_LARGEST_SUM - writer->total_ns)
        return;
    writer->total_ns += end_ns - start_ns;
    uint32_t leaf = leaf_of(writer, &slow->call);
    vector_push(&profile->samples,
                (struct profile_sample){start_ns, end_ns - start_ns, leaf, slow->call.thread,
                                        profile->metrics.count - 1});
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
    map_deinit(&writer.markers);
    if (profile->samples.count > first)
        qsort(profile->samples.items + first, profile->samples.count - first,
              sizeof *profile->samples.items, compare_times);
}
