#include "count/collector.h"

#include <errno.h>
#include <signal.h>

#include "base/clock.h"
#include "target/live_system.h"

/* Threads that have ended are left alone up to this many, since a request may yet zero their
 * counts. */
enum { MOST_ENDED = 256 };

static const uint64_t sweep_period_ns = 50 * MILLISECOND;

struct taken_counters {
    VECTOR(uint64_t) all;
};

void count_parts_deinit(struct count_parts *parts)
{
    VECTOR_EACH(part, &parts->all)
        free(part->label);
    vector_deinit(&parts->all);
}

void count_collector_init(struct count_collector *collector, struct count_channel *channel,
                          const struct count_settings *settings, struct toggles *toggles,
                          struct profile_writer *writer, struct namer_listener listener)
{
    struct log *log = &collector->pipeline.log;
    *collector = (struct count_collector){
        channel,
        settings,
        .system = live_system(),
        .metrics = count_metrics_write(writer, settings),
        .functions = {channel->shared, &collector->pipeline.target.images, toggles},
        .tree = {channel->shared, settings, &collector->metrics, &collector->functions, log},
        .places = {channel->shared, settings, &collector->metrics, &collector->functions, log},
    };
    pipeline_init(&collector->pipeline, &collector->system, writer, listener);
}

void count_collector_deinit(struct count_collector *collector)
{
    VECTOR_EACH(counters, &collector->taken)
        vector_deinit(&counters->all);
    id_map_deinit(&collector->taken);
    map_deinit(&collector->dumps);
    map_deinit(&collector->early_processes);
    count_parts_deinit(&collector->parts);
    count_places_deinit(&collector->places);
    count_tree_deinit(&collector->tree);
    count_functions_deinit(&collector->functions);
    pipeline_deinit(&collector->pipeline);
}

static struct count_thread *thread_at(const struct count_collector *collector, uint32_t position)
{
    return &collector->channel->shared->threads[position];
}

static bool has_counts(const struct count_thread *thread)
{
    uint32_t state = thread->state;
    return state == THREAD_RUNNING || state == THREAD_ENDED;
}

/* A part that a dump has ended is a thread of its own, with the dump's label in its name. */
static uint32_t write_thread(struct count_collector *collector, const struct count_thread *thread,
                             const char *label)
{
    uint32_t part = map_intern(&collector->dumps, thread->pid, 0) + 1;
    AUTO_FREE char *process_name = xformat("%.*s", COUNTS_NAME_SIZE, thread->process_name);
    AUTO_FREE char *name = !label ? xformat("%.*s", COUNTS_NAME_SIZE, thread->name)
                           : *label
                               ? xformat("%.*s: %s", COUNTS_NAME_SIZE, thread->name, label)
                               : xformat("%.*s: part %u", COUNTS_NAME_SIZE, thread->name, part);
    vector_push(&collector->parts.all,
                (struct count_part){thread->pid, thread->parent_pid, thread->number, part,
                                    label ? xstrdup(label) : NULL});
    return profile_write_thread(
        collector->pipeline.log.writer,
        &(struct profile_thread){thread->pid, thread->tid, process_name, name});
}

static void keep_new_counters(struct count_collector *collector, uint32_t position,
                              uint64_t *counters, size_t count, bool is_last)
{
    if (is_last && !id_map_find(&collector->taken, position))
        return;
    struct taken_counters *taken =
        id_map_intern(&collector->taken, position, (struct taken_counters){0});
    vector_fill_to(&taken->all, count);
    for (size_t i = 0; i < count; i++) {
        counters[i] -= MIN(counters[i], taken->all.items[i]);
        taken->all.items[i] += counters[i];
    }
    if (is_last) {
        vector_deinit(&taken->all);
        id_map_remove(&collector->taken, position);
    }
}

static void take_thread(struct count_collector *collector, uint32_t position,
                        struct count_reading reading)
{
    const struct counts *shared = collector->channel->shared;
    const struct count_thread *thread = thread_at(collector, position);
    AUTO_FREE struct chunk_list chunks = {0};
    chunk_list_init(&chunks, shared->last_chunks[thread->space % COUNTS_MOST_SPACES],
                    shared->earlier_stretch_chunks, COUNTS_STRETCH_CHUNKS);
    chunks.all.count = MIN(chunks.all.count, COUNTS_MOST_COUNTERS / COUNTS_STRETCHES_IN_CHUNK);
    size_t count = chunks.all.count * COUNTS_STRETCHES_IN_CHUNK;
    size_t size = sizeof(struct fast_state) + count * sizeof(uint64_t);
    AUTO_FREE struct fast_state *fast = xmalloc(size);
    count_channel_read_area(collector->channel, position, fast, size);
    count_tree_take(&collector->tree, thread->last_context_chunk, fast, reading);
    keep_new_counters(collector, position, fast->counters, count, reading.is_last);
    if (reading.profile_thread == MAP_ABSENT)
        return;
    count_places_add(&collector->places, &chunks, fast->counters);
    if (collector->separates_threads)
        count_places_flush(&collector->places, reading.profile_thread);
}

static void take_for_good(struct count_collector *collector, uint32_t position)
{
    collector->thread_count++;
    take_thread(collector, position,
                (struct count_reading){
                    write_thread(collector, thread_at(collector, position), NULL), true});
}

/* Without a label, the counts are dropped. */
static void end_part(struct count_collector *collector, const struct count_thread *asker,
                     const char *label)
{
    uint32_t pid = asker->pid;
    collector->has_zeroed_too_late |=
        !label && map_get(&collector->early_processes, pid) != MAP_ABSENT;
    for (uint32_t position = 0; position < count_channel_extent(collector->channel); position++) {
        const struct count_thread *thread = thread_at(collector, position);
        if (has_counts(thread) && thread->pid == pid &&
            thread->pid_namespace == asker->pid_namespace)
            take_thread(collector, position,
                        (struct count_reading){label ? write_thread(collector, thread, label)
                                                     : MAP_ABSENT});
    }
    if (label)
        map_set(&collector->dumps, pid, map_intern(&collector->dumps, pid, 0) + 1);
}

static void answer(struct count_collector *collector, struct count_thread *thread,
                   uint32_t question)
{
    AUTO_FREE char *label = xformat("%.*s", COUNTS_TEXT_SIZE, thread->label);
    if (question == QUESTION_IMAGE)
        count_functions_identify(&collector->functions, thread);
    else if (question == QUESTION_FUNCTION)
        count_functions_find(&collector->functions, thread);
    else
        end_part(collector, thread, question == QUESTION_DUMP ? label : NULL);
    count_channel_answer(thread);
}

/* A process that is killed, or that exits with several threads, does not say so. */
static bool has_ended(const struct count_thread *thread)
{
    struct stat ours;
    return thread->state == THREAD_ENDED ||
           ((pid_t)thread->pid > 0 && kill(thread->pid, 0) != 0 && errno == ESRCH &&
            stat("/proc/self/ns/pid", &ours) == 0 && ours.st_ino == thread->pid_namespace);
}

static void sweep(struct count_collector *collector)
{
    AUTO_VECTOR(uint32_t) ended = {0};
    uint32_t extent = count_channel_extent(collector->channel);
    for (uint32_t position = 0; extent > MOST_ENDED && position < extent; position++)
        if (has_counts(thread_at(collector, position)) && has_ended(thread_at(collector, position)))
            vector_push(&ended, position);
    if (ended.count <= MOST_ENDED && extent < COUNTS_MOST_THREADS)
        return;
    VECTOR_EACH(position, &ended) {
        map_set(&collector->early_processes, thread_at(collector, *position)->pid, true);
        take_for_good(collector, *position);
        count_channel_free(collector->channel, *position);
    }
}

void count_collector_serve(struct count_collector *collector)
{
    for (uint32_t position = 0; position < count_channel_extent(collector->channel); position++) {
        uint32_t question = thread_at(collector, position)->question;
        if (question != QUESTION_NONE)
            answer(collector, thread_at(collector, position), question);
    }
    if (clock_now_ns() >= collector->next_sweep_ns) {
        sweep(collector);
        collector->next_sweep_ns = clock_now_ns() + sweep_period_ns;
    }
}

void count_collector_finish(struct count_collector *collector)
{
    for (uint32_t position = 0; position < count_channel_extent(collector->channel); position++) {
        if (!has_counts(thread_at(collector, position)))
            continue;
        collector->running_count += !has_ended(thread_at(collector, position));
        take_for_good(collector, position);
    }
    count_places_flush(&collector->places, PROFILE_ALL_THREADS);
    count_places_deinit(&collector->places);
    count_tree_deinit(&collector->tree);
}
