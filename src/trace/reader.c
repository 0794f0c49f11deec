#include "trace/reader.h"

#include <string.h>

#include "base/macros.h"

/* A thread leaves a hole in a table between claiming an item and filling it, and for good if it is
 * killed then. No run of holes is longer than this and the number of threads. */
enum { MOST_HOLES = 1024 };

/* No thread makes so many calls in one context, nor spends so many ticks there. */
static const uint64_t absurd = UINT64_C(1) << 56;

static bool is_object_filled(const struct channel *channel, uint32_t number)
{
    return channel->objects[number].is_announced;
}

static bool is_thread_filled(const struct channel *channel, uint32_t number)
{
    return channel->threads[number].tid;
}

static bool is_node_filled(const struct channel *channel, uint32_t number)
{
    return channel->nodes[number].thread;
}

static bool is_histogram_filled(const struct channel *channel, uint32_t number)
{
    return channel->histograms[number].node;
}

static bool expect(struct trace_reader *reader, bool is_sound)
{
    reader->is_damaged |= !is_sound;
    return is_sound;
}

/* The barrier keeps the compiler from going back to the original. */
static void copy_once(void *copy, const void *shared, size_t size)
{
    memcpy(copy, shared, size);
    __asm__ volatile("" : : "r"(copy) : "memory");
}

static uint32_t most_holes(const struct trace_reader *reader)
{
    return MOST_HOLES + reader->last_thread;
}

/* Going by what is filled, the work stays small whatever the table's count says. */
static uint32_t advance(struct trace_reader *reader, uint32_t *last, uint32_t claimed,
                        uint32_t capacity, bool (*is_filled)(const struct channel *, uint32_t))
{
    expect(reader, claimed >= *last);
    uint32_t limit = reader->is_damaged ? capacity - 1 : MIN(claimed, capacity - 1);
    for (uint32_t number = *last + 1; number <= limit && number - *last <= most_holes(reader);
         number++)
        if (is_filled(reader->channel, number))
            *last = number;
    return *last;
}

uint32_t trace_reader_last_object(struct trace_reader *reader)
{
    return advance(reader, &reader->last_object, reader->channel->object_count, CHANNEL_OBJECTS,
                   is_object_filled);
}

uint32_t trace_reader_last_thread(struct trace_reader *reader)
{
    return advance(reader, &reader->last_thread, reader->channel->thread_count, CHANNEL_THREADS,
                   is_thread_filled);
}

uint32_t trace_reader_last_node(struct trace_reader *reader)
{
    trace_reader_last_thread(reader);
    return advance(reader, &reader->last_node, reader->channel->node_count, reader->node_capacity,
                   is_node_filled);
}

uint32_t trace_reader_last_histogram(struct trace_reader *reader)
{
    return advance(reader, &reader->last_histogram, reader->channel->histogram_count,
                   CHANNEL_HISTOGRAMS, is_histogram_filled);
}

bool trace_reader_object(struct trace_reader *reader, uint32_t number, struct channel_object *copy)
{
    if (!number || number >= CHANNEL_OBJECTS || !is_object_filled(reader->channel, number))
        return false;
    copy_once(copy, &reader->channel->objects[number], sizeof *copy);
    return expect(reader,
                  (copy->is_program | copy->is_agent | copy->is_opened | copy->is_announced) == 1 &&
                      (int32_t)copy->tid > 0);
}

bool trace_reader_thread(struct trace_reader *reader, uint32_t number, struct channel_thread *copy)
{
    if (!number || number >= CHANNEL_THREADS || !is_thread_filled(reader->channel, number))
        return false;
    copy_once(copy, &reader->channel->threads[number], sizeof *copy);
    return expect(reader, (int32_t)copy->pid > 0 && (int32_t)copy->tid > 0 &&
                              copy->running_node < reader->node_capacity &&
                              copy->first_thread < CHANNEL_THREADS &&
                              (copy->is_settled | copy->is_hidden | copy->is_cut) <= 1 &&
                              !copy->process_name[CHANNEL_NAME_SIZE - 1] &&
                              !copy->name[CHANNEL_NAME_SIZE - 1]);
}

static bool has_sound_links(const struct channel *channel, const struct channel_node *node,
                            uint32_t number)
{
    uint32_t thread = node->thread;
    return thread && thread < CHANNEL_THREADS && is_thread_filled(channel, thread) &&
           node->parent < number && (!node->parent || is_node_filled(channel, node->parent)) &&
           node->function_object < CHANNEL_OBJECTS && node->site_object < CHANNEL_OBJECTS;
}

bool trace_reader_node(struct trace_reader *reader, uint32_t number, struct channel_node *copy)
{
    if (!number || number >= reader->node_capacity || !is_node_filled(reader->channel, number))
        return false;
    copy_once(copy, &reader->channel->nodes[number], sizeof *copy);
    return expect(reader, has_sound_links(reader->channel, copy, number) && copy->calls < absurd &&
                              copy->own_ticks < absurd);
}

bool trace_reader_histogram(struct trace_reader *reader, uint32_t number,
                            struct channel_histogram *copy)
{
    if (!number || number >= CHANNEL_HISTOGRAMS || !is_histogram_filled(reader->channel, number))
        return false;
    copy_once(copy, &reader->channel->histograms[number], sizeof *copy);
    struct channel_node node;
    bool is_sound = trace_reader_node(reader, copy->node, &node) &&
                    node.function == copy->function && copy->longest_ticks < absurd &&
                    copy->unfinished_calls < absurd;
    for (size_t i = 0; i < CHANNEL_HISTOGRAM_OCTAVES; i++)
        is_sound &= copy->octaves[i] < CHANNEL_OCTAVES;
    return expect(reader, is_sound);
}

bool trace_reader_octave(struct trace_reader *reader, uint32_t number, struct channel_octave *copy)
{
    if (!number || number >= CHANNEL_OCTAVES)
        return false;
    copy_once(copy, &reader->channel->octaves[number], sizeof *copy);
    bool is_sound = true;
    for (size_t i = 0; i < CHANNEL_OCTAVE_BINS; i++)
        is_sound &= copy->calls[i] < absurd;
    return expect(reader, is_sound);
}

/* Whether a count fits its table. One that was lowered leaves a filled item beyond it. Agents may
 * still be at work, so the count is read after that item. */
static bool is_count_sound(const struct trace_reader *reader, const _Atomic uint32_t *count,
                           uint32_t last, uint32_t capacity,
                           bool (*is_filled)(const struct channel *, uint32_t))
{
    bool has_next = last + 1 < capacity && is_filled(reader->channel, last + 1);
    uint32_t claimed = *count;
    return claimed >= last + has_next &&
           (has_next || last + 1 == capacity || claimed - last <= most_holes(reader));
}

static bool are_counts_sound(struct trace_reader *reader)
{
    const struct channel *channel = reader->channel;
    return is_count_sound(reader, &channel->object_count, trace_reader_last_object(reader),
                          CHANNEL_OBJECTS, is_object_filled) &&
           is_count_sound(reader, &channel->thread_count, trace_reader_last_thread(reader),
                          CHANNEL_THREADS, is_thread_filled) &&
           is_count_sound(reader, &channel->node_count, trace_reader_last_node(reader),
                          reader->node_capacity, is_node_filled);
}

static bool is_cost_sound(struct channel_cost cost)
{
    return cost.callee_ticks <= UINT32_MAX && cost.caller_ticks <= UINT32_MAX;
}

struct trace_summary trace_reader_sum_up(struct trace_reader *reader)
{
    const struct channel *channel = reader->channel;
    expect(reader, channel->version == CHANNEL_VERSION && channel->mode == reader->mode &&
                       channel->node_capacity == reader->node_capacity && !channel->is_damaged &&
                       are_counts_sound(reader));
    struct trace_summary summary = {{0},
                                    {0},
                                    channel->lost_calls,
                                    channel->lost_threads,
                                    channel->program_count,
                                    channel->cramped_count,
                                    channel->has_lacked_memory,
                                    channel->histogram_count == CHANNEL_HISTOGRAMS - 1 ||
                                        channel->octave_count == CHANNEL_OCTAVES - 1,
                                    channel->retreats};
    copy_once(&summary.cost, &channel->cost, sizeof summary.cost);
    copy_once(&summary.patch_cost, &channel->patch_cost, sizeof summary.patch_cost);
    summary.program_count = MIN(summary.program_count, CHANNEL_PROGRAMS - 1);
    bool is_sound = is_cost_sound(summary.cost) && is_cost_sound(summary.patch_cost) &&
                    summary.lost_calls < absurd && summary.retreats <= CHANNEL_RETREATS &&
                    (!summary.lost_calls || channel->node_count + 1 == reader->node_capacity) &&
                    (!summary.lost_threads || channel->thread_count >= CHANNEL_THREADS - 1);
    return expect(reader, is_sound) ? summary : (struct trace_summary){0};
}
