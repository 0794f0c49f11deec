#include "import/perf/order.h"

#include "base/sort.h"

enum { LARGEST_BACKLOG = 256 << 20 };

struct perf_waiting {
    uint64_t time_ns;
    struct perf_entry *entry;
};

static void release(struct perf_order *order, uint64_t until_ns, size_t most)
{
    vector_sort_by(&order->waiting, time_ns);
    while (order->due < MIN(most, order->waiting.count) &&
           order->waiting.items[order->due].time_ns <= until_ns)
        order->due++;
}

void perf_order_add(struct perf_order *order, struct perf_entry *entry)
{
    /* One without a time keeps its place. */
    entry->event.time_ns = entry->event.time_ns ?: order->newest_ns;
    order->newest_ns = MAX(order->newest_ns, entry->event.time_ns);
    vector_push(&order->waiting, (struct perf_waiting){entry->event.time_ns, entry});
    order->size += entry->size;
    if (order->size > LARGEST_BACKLOG)
        release(order, UINT64_MAX, order->waiting.count / 2);
}

void perf_order_end_round(struct perf_order *order)
{
    release(order, order->last_round_ns, SIZE_MAX);
    order->last_round_ns = order->newest_ns;
}

void perf_order_end(struct perf_order *order)
{
    release(order, UINT64_MAX, SIZE_MAX);
}

struct perf_entry *perf_order_take(struct perf_order *order)
{
    struct perf_waiting *waiting = order->waiting.items;
    if (order->taken < order->due) {
        order->size -= waiting[order->taken].entry->size;
        return waiting[order->taken++].entry;
    }
    order->waiting.count -= order->due;
    if (order->due)
        memmove(waiting, waiting + order->due, order->waiting.count * sizeof *waiting);
    order->taken = order->due = 0;
    return NULL;
}

void perf_order_deinit(struct perf_order *order)
{
    for (size_t i = order->taken; i < order->waiting.count; i++)
        free(order->waiting.items[i].entry);
    vector_deinit(&order->waiting);
}
