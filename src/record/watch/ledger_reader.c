#include "record/watch/ledger_reader.h"

#include "base/clock.h"

/* Each copy makes a sample of every entry that has changed, so a long run is copied less often. */
static const uint64_t least_interval_ns = 100 * MILLISECOND, longest_interval_ns = 5 * SECOND;
enum { COPIES_PER_ELAPSED = 20, REST_PER_COPY = 50 };

struct watched_process {
    uint32_t peak_entry;
    VECTOR(struct entry_context) contexts;
};

void ledger_reader_add(struct ledger_reader *reader, pid_t pid, uint32_t peak_entry,
                       const struct entry_context *context)
{
    struct watched_process *process =
        id_map_intern(&reader->processes, pid, (struct watched_process){peak_entry});
    vector_push(&process->contexts, *context);
}

/* What is new of a figure. */
static uint64_t take_figure(struct entry_context *context, enum watch_figure figure,
                            const struct ledger_entry *entry, const struct ledger_entry *peak_entry)
{
    const uint64_t figures[] = {
        [WATCH_COUNT] = entry->count,
        [WATCH_BYTES] = entry->bytes,
        [WATCH_WAIT] = entry->wait_ns,
        [WATCH_LIVE_BYTES] = entry->live_bytes,
        [WATCH_LIVE_COUNT] = entry->live_count,
        [WATCH_PEAK_BYTES] = ledger_peak_bytes(entry, peak_entry),
    };
    if (figure >= COUNT_OF(context->written))
        return figures[figure];
    uint64_t growth = figures[figure] - MIN(context->written[figure], figures[figure]);
    context->written[figure] += growth;
    return growth;
}

/* A figure that the program has written over must not make the whole profile unreadable. */
static bool add_to_total(struct ledger_reader *reader, const struct watch_metric *metric,
                         uint64_t weight)
{
    uint64_t *total = &reader->totals.of[metric->topic][metric->figure];
    bool is_possible = weight < LEDGER_ABSURD - *total;
    *total += is_possible ? weight : 0;
    reader->has_absurd_figure |= !is_possible;
    return is_possible;
}

static void copy_process(struct ledger_reader *reader, struct watched_process *process,
                         uint64_t time_ns, bool is_last)
{
    const struct ledger_entry *entries = reader->shared->entries;
    reader->totals.heap_count += is_last && entries[process->peak_entry].peak_number;
    VECTOR_EACH(context, &process->contexts) {
        const struct ledger_entry *entry = &entries[context->entry];
        if (!is_last && entry->count == context->written[WATCH_COUNT])
            continue;
        for (size_t i = 0; i < reader->metrics.count; i++) {
            const struct watch_metric *metric = reader->metrics.all[i];
            if (metric->topic != context->topic || (metric->figure > WATCH_WAIT && !is_last))
                continue;
            uint64_t weight =
                take_figure(context, metric->figure, entry, &entries[process->peak_entry]);
            if (weight && add_to_total(reader, metric, weight))
                profile_write_sample(
                    reader->log->writer,
                    &(struct profile_sample){time_ns - MIN(time_ns, reader->log->start_ns), weight,
                                             context->node, context->thread, i, context->ending});
        }
    }
}

void ledger_reader_copy(struct ledger_reader *reader)
{
    uint64_t now_ns = clock_now_ns();
    if (now_ns < reader->next_copy_ns)
        return;
    VECTOR_EACH(process, &reader->processes)
        copy_process(reader, process, now_ns, false);
    uint64_t interval_ns = MAX((now_ns - reader->log->start_ns) / COPIES_PER_ELAPSED,
                               (clock_now_ns() - now_ns) * REST_PER_COPY);
    reader->next_copy_ns = now_ns + MIN(MAX(interval_ns, least_interval_ns), longest_interval_ns);
}

/* Once only: another process may take a page as soon as it is free. */
static void free_page_of(struct ledger *ledger, struct map *freed, uint32_t entry)
{
    uint32_t page = entry / LEDGER_PAGE_ENTRIES, count = freed->count;
    if (page && map_intern(freed, page, count) == count)
        ledger_free_page(ledger, page);
}

void ledger_reader_close(struct ledger_reader *reader, pid_t pid, uint64_t time_ns)
{
    struct watched_process *process = id_map_find(&reader->processes, pid);
    if (!process)
        return;
    copy_process(reader, process, time_ns, true);
    AUTO(map_deinit) struct map freed = {0};
    free_page_of(reader->shared, &freed, process->peak_entry);
    VECTOR_EACH(context, &process->contexts)
        free_page_of(reader->shared, &freed, context->entry);
    vector_deinit(&process->contexts);
    id_map_remove(&reader->processes, pid);
}

void ledger_reader_close_all(struct ledger_reader *reader)
{
    uint64_t now_ns = clock_now_ns();
    VECTOR_EACH(process, &reader->processes) {
        copy_process(reader, process, now_ns, true);
        vector_deinit(&process->contexts);
    }
    id_map_deinit(&reader->processes);
}
