#include "agent/tracer/durations.h"

#include "agent/tracer/callees.h"
#include "agent/tracer/timeline.h"
#include "base/hash.h"

enum { BUCKET_BITS = 16 };

static _Atomic uint32_t buckets[1 << BUCKET_BITS];

HOT _Atomic uint32_t *bucket_of(const struct channel_node *node)
{
    return &buckets[hash_number(node->function + agent_thread.number) >> (64 - BUCKET_BITS)];
}

HOT struct channel_histogram *find_histogram(const struct channel_node *node)
{
    for (uint32_t number = *bucket_of(node); LIKELY(number);) {
        struct channel_histogram *histogram = &agent.channel->histograms[number];
        if (LIKELY(histogram->function == node->function &&
                   histogram->thread == agent_thread.number &&
                   histogram->function_object == node->function_object))
            return histogram;
        number = contexts_follow(number, &histogram->next);
    }
    return NULL;
}

/* NULL if the table is full. */
static struct channel_histogram *add_histogram(uint32_t node_number)
{
    uint32_t number = contexts_claim(&agent.channel->histogram_count, CHANNEL_HISTOGRAMS);
    if (!number)
        return NULL;
    const struct channel_node *node = contexts_node(node_number);
    struct channel_histogram *histogram = &agent.channel->histograms[number];
    histogram->function = node->function;
    histogram->function_object = node->function_object;
    histogram->thread = agent_thread.number;
    atomic_store_explicit(&histogram->node, node_number, memory_order_release);
    contexts_link(number, &histogram->next, bucket_of(node));
    return histogram;
}

/* Returns false, and changes nothing, if the octave is missing. */
HOT bool count_in(struct channel_histogram *histogram, uint64_t ticks)
{
    unsigned bin = channel_bin(ticks);
    uint32_t octave = histogram->octaves[bin / CHANNEL_OCTAVE_BINS] % CHANNEL_OCTAVES;
    if (!LIKELY(octave))
        return false;
    hook_increment(&agent.channel->octaves[octave].calls[bin % CHANNEL_OCTAVE_BINS]);
    if (!LIKELY(ticks <= histogram->longest_ticks))
        histogram->longest_ticks = ticks;
    return true;
}

static void note_unfinished(struct channel_histogram *histogram, uint64_t ticks)
{
    if (!histogram->unfinished_calls || ticks < histogram->shortest_unfinished_ticks)
        histogram->shortest_unfinished_ticks = ticks;
    hook_increment(&histogram->unfinished_calls);
}

/* The recorder sees for itself when a table is full. */
static void count_anew(uint32_t number, uint64_t ticks, bool is_unfinished)
{
    struct channel_histogram *histogram =
        find_histogram(contexts_node(number)) ?: add_histogram(number);
    if (histogram && is_unfinished)
        note_unfinished(histogram, ticks);
    if (!histogram || count_in(histogram, ticks))
        return;
    uint32_t octave = contexts_claim(&agent.channel->octave_count, CHANNEL_OCTAVES);
    /* A signal handler may have been quicker. */
    __atomic_compare_exchange_n(&histogram->octaves[channel_bin(ticks) / CHANNEL_OCTAVE_BINS],
                                &(uint32_t){0}, octave, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
    count_in(histogram, ticks);
}

static OUT_OF_LINE void add_unusual(uint32_t number, uint64_t start_ticks, uint64_t end_ticks,
                                    enum channel_event_kind how)
{
    if (end_ticks < start_ticks)
        return;
    uint64_t work_ticks = agent_start_ticks();
    count_anew(number, end_ticks - start_ticks, how == CHANNEL_EVENT_UNFINISHED);
    if (end_ticks - start_ticks >= agent.slow_ticks) {
        timeline_add(number, start_ticks, CHANNEL_EVENT_ENTRY);
        callees_post(number, start_ticks, end_ticks);
        timeline_add(number, end_ticks, how);
    } else if (agent_thread.callees) {
        callees_add(number, start_ticks, end_ticks);
        if (how == CHANNEL_EVENT_UNFINISHED)
            callees_lose(end_ticks);
    }
    agent_discount(work_ticks);
}

void durations_add(uint32_t number, uint64_t start_ticks, uint64_t end_ticks)
{
    struct channel_histogram *histogram = find_histogram(contexts_node(number));
    uint64_t ticks = end_ticks - start_ticks;
    if (!LIKELY(histogram && start_ticks <= end_ticks && ticks < agent.slow_ticks &&
                count_in(histogram, ticks)))
        add_unusual(number, start_ticks, end_ticks, CHANNEL_EVENT_RETURN);
    else if (agent_thread.callees)
        callees_add(number, start_ticks, end_ticks);
}

/* Below a context that coroutines share, a call may only be suspended. */
void durations_end_between(uint32_t outer, uint32_t innermost, uint64_t end_ticks,
                           enum channel_event_kind how)
{
    uint32_t number = innermost;
    while (number > outer)
        number = contexts_parent(number);
    if (!outer || number != outer || contexts_node(outer)->traits & CHANNEL_NODE_REENTERED)
        return;
    for (number = innermost; number > outer; number = contexts_parent(number)) {
        struct channel_node *node = contexts_node(number);
        uint64_t start_ticks = node->start_ticks;
        if (!start_ticks || !contexts_is_own(number) || node->traits & CHANNEL_NODE_REENTERED)
            continue;
        node->start_ticks = 0;
        add_unusual(number, start_ticks, MAX(start_ticks, end_ticks), how);
        if (agent.mode == CHANNEL_TIMELINE)
            timeline_add(number, end_ticks, how);
    }
}
