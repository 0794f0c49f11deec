#include "record/watch/ledger_reader.h"

#include <unistd.h>

#include "base/clock.h"
#include "linux/proc.h"

enum { REST_PER_COPY = 50 };

/* A process's memory is one small record, and so is written more often. A heap that has moved far
 * since the last copy brings the next forward, so that a spike in its curve has stacks. */
static const uint64_t least_usage_interval_ns = 20 * MILLISECOND;
static const uint64_t longest_usage_interval_ns = 5 * SECOND;
static const uint64_t usage_rest_ns = MILLISECOND; /* for each process */
enum { USAGES_PER_ELAPSED = 400, FAR_SHARE = 8, FAR_BYTES = 1 << 20 };

struct watched_process {
    pid_t pid;
    uint32_t peak_entry;
    uint64_t copied_heap_bytes;
    struct profile_usage usage; /* the last that was written */
    VECTOR(struct entry_context) contexts;
};

void ledger_reader_add(struct ledger_reader *reader, pid_t pid, uint32_t peak_entry,
                       const struct entry_context *context)
{
    struct watched_process *process =
        id_map_intern(&reader->processes, pid, (struct watched_process){pid, peak_entry});
    process->usage.thread = context->thread;
    vector_push(&process->contexts, *context);
}

static uint64_t figure_of(const struct ledger_entry *entry, enum watch_figure figure,
                          const struct ledger_entry *peak_entry)
{
    const uint64_t figures[] = {
        [WATCH_COUNT] = entry->count,
        [WATCH_BYTES] = entry->bytes,
        [WATCH_WAIT] = entry->wait_ns,
        [WATCH_LIVE_BYTES] = entry->live_bytes,
        [WATCH_LIVE_COUNT] = entry->live_count,
        [WATCH_PEAK_BYTES] = ledger_peak_bytes(entry, peak_entry),
    };
    return figures[figure];
}

/* A figure that the program has written over must not make the whole profile unreadable. */
static bool add_to_total(struct ledger_reader *reader, uint64_t *total, uint64_t weight)
{
    bool is_possible = weight < LEDGER_ABSURD - *total;
    *total += is_possible ? weight : 0;
    reader->has_absurd_figure |= !is_possible;
    return is_possible;
}

/* The sample's weight is the level now. */
static void copy_level(struct ledger_reader *reader, uint64_t *written,
                       struct profile_sample sample)
{
    uint64_t level = sample.weight;
    bool is_fall = level < *written;
    sample.weight = is_fall ? *written - level : level - *written;
    if (!sample.weight || (!is_fall && !add_to_total(reader, &reader->risen, sample.weight)))
        return;
    profile_write_change(reader->log->writer, &sample, is_fall);
    *written = level;
}

/* The sample's weight is the figure now. */
static void copy_figure(struct ledger_reader *reader, struct entry_context *context,
                        struct profile_sample sample, bool is_last)
{
    const struct watch_metric *metric = reader->metrics.all[sample.metric];
    if (metric->figure <= WATCH_WAIT) {
        uint64_t *written = &context->written[metric->figure];
        sample.weight -= MIN(*written, sample.weight);
        *written += sample.weight;
    } else {
        copy_level(reader, &context->written[metric->figure], sample);
    }
    if (sample.weight && (metric->figure <= WATCH_WAIT || is_last) &&
        add_to_total(reader, &reader->totals.of[metric->kind][metric->figure], sample.weight))
        profile_write_sample(reader->log->writer, &sample);
}

static bool has_changed(const struct entry_context *context, const struct ledger_entry *entry,
                        const struct ledger_entry *peak_entry)
{
    return entry->count != context->written[WATCH_COUNT] ||
           (context->kind == LEDGER_ALLOCATION &&
            (entry->live_bytes != context->written[WATCH_LIVE_BYTES] ||
             entry->live_count != context->written[WATCH_LIVE_COUNT] ||
             ledger_peak_bytes(entry, peak_entry) != context->written[WATCH_PEAK_BYTES]));
}

static uint64_t since_start_ns(const struct ledger_reader *reader, uint64_t time_ns)
{
    return time_ns - MIN(time_ns, reader->log->start_ns);
}

static void copy_process(struct ledger_reader *reader, struct watched_process *process,
                         uint64_t time_ns, bool is_last)
{
    const struct ledger_entry *entries = reader->shared->entries;
    const struct ledger_entry *peak_entry = &entries[process->peak_entry];
    reader->totals.heap_count += is_last && peak_entry->peak_number;
    process->copied_heap_bytes = peak_entry->live_bytes;
    VECTOR_EACH(context, &process->contexts) {
        const struct ledger_entry *entry = &entries[context->entry];
        if (!is_last && !has_changed(context, entry, peak_entry))
            continue;
        uint64_t count = entry->count;
        for (size_t i = 0; i < reader->metrics.count; i++) {
            const struct watch_metric *metric = reader->metrics.all[i];
            if (metric->kind == context->kind)
                copy_figure(reader, context,
                            (struct profile_sample){since_start_ns(reader, time_ns),
                                                    figure_of(entry, metric->figure, peak_entry),
                                                    context->node, context->thread, i,
                                                    context->ending},
                            is_last);
        }
        /* No metric may show it. */
        context->written[WATCH_COUNT] = MAX(context->written[WATCH_COUNT], count);
    }
}

/* 0 if it is not known. */
static uint64_t resident_bytes_of(pid_t pid)
{
    char text[64];
    const char *pages =
        proc_read_text(pid, 0, "statm", text, sizeof text) ? strchr(text, ' ') : NULL;
    return pages ? strtoull(pages, NULL, 10) * getpagesize() : 0;
}

static void write_usage(struct ledger_reader *reader, struct watched_process *process,
                        uint64_t time_ns, uint64_t heap_bytes, uint64_t resident_bytes)
{
    struct profile_usage *usage = &process->usage;
    if (heap_bytes >= LEDGER_ABSURD ||
        (usage->heap_bytes == heap_bytes && usage->resident_bytes == resident_bytes))
        return;
    *usage = (struct profile_usage){MAX(since_start_ns(reader, time_ns), usage->time_ns),
                                    heap_bytes, resident_bytes, usage->thread};
    profile_write_usage(reader->log->writer, usage);
}

/* Returns whether a heap has moved far. */
static bool copy_usage(struct ledger_reader *reader, uint64_t now_ns)
{
    if (!(reader->shared->topics >> LEDGER_HEAP & 1) || now_ns < reader->next_usage_ns)
        return false;
    bool has_moved = false, has_proc = proc_is_ours();
    VECTOR_EACH(process, &reader->processes) {
        uint64_t bytes = reader->shared->entries[process->peak_entry].live_bytes;
        uint64_t most = MAX(bytes, process->copied_heap_bytes);
        has_moved |=
            most - MIN(bytes, process->copied_heap_bytes) > MAX(most / FAR_SHARE, FAR_BYTES);
        write_usage(reader, process, now_ns, bytes, has_proc ? resident_bytes_of(process->pid) : 0);
    }
    uint64_t interval_ns = MAX(since_start_ns(reader, now_ns) / USAGES_PER_ELAPSED,
                               reader->processes.count * usage_rest_ns);
    reader->next_usage_ns =
        now_ns + MIN(MAX(interval_ns, least_usage_interval_ns), longest_usage_interval_ns);
    return has_moved;
}

void ledger_reader_copy(struct ledger_reader *reader)
{
    uint64_t now_ns = clock_now_ns();
    bool is_urgent = copy_usage(reader, now_ns) && now_ns >= reader->rested_ns;
    if (now_ns < reader->next_copy_ns && !is_urgent)
        return;
    uint64_t start_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    VECTOR_EACH(process, &reader->processes)
        copy_process(reader, process, now_ns, false);
    uint64_t rest_ns = (clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns) * REST_PER_COPY;
    reader->rested_ns = now_ns + rest_ns;
    reader->next_copy_ns = now_ns + metric_interval_ns(since_start_ns(reader, now_ns), rest_ns);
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
    VECTOR_EACH(context, &process->contexts)
        reader->shared->entries[context->entry].key = 0; /* or other processes could still add */
    copy_process(reader, process, time_ns, true);
    write_usage(reader, process, time_ns, 0, 0);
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
