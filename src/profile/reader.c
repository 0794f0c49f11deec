/* Reads the file that writer.c writes: chunks, their records, and then what only the whole tells.
 */
#include <inttypes.h>
#include <sys/stat.h>

#include "profile/chunks.h"
#include "profile/dense.h"
#include "profile/format.h"
#include "profile/migration.h"
#include "profile/records.h"
#include "profile/stream.h"

/* Goes on to that size or to the end of the file, or to the first damage. */
static struct error *read_chunks(struct chunks *chunks, struct record_reader *reader, uint64_t size)
{
    struct chunk chunk;
    do {
        if (chunks->offset + chunks->packed_size >= size)
            return NULL;
        TRY(chunks_next(chunks, &chunk));
        if (chunk.is_past_end)
            return NULL;
        if (!chunk.fault)
            TRY(records_read(reader, &chunk.records));
    } while (!chunk.fault && !chunk.records.failed);
    AUTO_FREE char *damage = xformat("the chunk at byte %" PRIu64 " %s", chunks->offset,
                                     chunk.fault ?: "has an invalid record");
    reader->profile->damage = string_pool_keep(&reader->profile->strings, damage);
    return NULL;
}

static uint64_t scaled(uint64_t count, const struct profile_metric *metric)
{
    const struct profile_counting *counting = &metric->counting;
    if (!metric_is_multiplexed(metric) || !counting->counted_ns)
        return count;
    unsigned __int128 product = (unsigned __int128)count * counting->wanted_ns;
    return MIN((product + counting->counted_ns / 2) / counting->counted_ns, UINT64_MAX);
}

static void scale_samples(struct profile *profile)
{
    bool is_needed = false;
    VECTOR_EACH(metric, &profile->metrics)
        is_needed |= metric_is_multiplexed(metric);
    if (is_needed)
        VECTOR_EACH(sample, &profile->samples)
            sample->weight = scaled(sample->weight, &profile->metrics.items[sample->metric]);
}

/* How much of the time a counter had is known only after its samples are written. */
static void scale_metrics(struct profile *profile)
{
    scale_samples(profile);
    VECTOR_EACH(metric, &profile->metrics)
        metric->counting.count = scaled(metric->counting.count, metric);
}

/* No part of a metric can overflow if the whole does not. */
static struct error *check_sums(const struct profile *profile)
{
    AUTO_FREE uint64_t *sums = xcalloc(profile->metrics.count, sizeof *sums);
    VECTOR_EACH(sample, &profile->samples)
        if (__builtin_add_overflow(sums[sample->metric], sample->weight, &sums[sample->metric]))
            return error_new("the weights of %s add up to more than %" PRIu64,
                             profile->metrics.items[sample->metric].name, UINT64_MAX);
    return NULL;
}

/* A frame without a name will be named after its binary. */
static struct error *check_nameless(const struct profile *profile, struct budget *budget)
{
    VECTOR_EACH(frame, &profile->frames)
        if (!frame->line_count && !budget->is_overdrawn)
            budget_spend(budget, records_function_cost(profile, "", frame->binary));
    return budget_check(budget);
}

enum { TREE_NODE_COST = 128 };
static const uint32_t no_sample = UINT32_MAX;

/* The samples of each base, which is a pair of a thread and an ending, as lists. */
struct bases {
    VECTOR(uint32_t) first;
    uint32_t *next; /* by sample */
};

static void bases_init(struct bases *bases, const struct profile *profile)
{
    *bases = (struct bases){.next = xcalloc(profile->samples.count, sizeof *bases->next)};
    AUTO(map_deinit) struct map numbers = {0};
    for (uint32_t i = 0; i < profile->samples.count; i++) {
        const struct profile_sample *sample = &profile->samples.items[i];
        uint32_t base = vector_intern(&bases->first, &numbers,
                                      map_pair(sample->thread, sample->ending), no_sample);
        bases->next[i] = bases->first.items[base];
        bases->first.items[base] = i;
    }
}

static void bases_deinit(struct bases *bases)
{
    vector_deinit(&bases->first);
    free(bases->next);
}

/* A frame that has no name yet will get one. */
static uint32_t lines_of(const struct profile *profile, uint32_t node)
{
    return MAX(profile->frames.items[profile->nodes.items[node].frame].line_count, 1);
}

/* Stops soon after `most`. */
static uint64_t count_exactly(const struct profile *profile, uint64_t most)
{
    AUTO(bases_deinit) struct bases bases;
    bases_init(&bases, profile);
    AUTO_FREE uint32_t *met_by = xcalloc(profile->nodes.count, sizeof *met_by); /* a base, plus 1 */
    uint64_t count = 0;
    for (uint32_t base = 0; base < bases.first.count && count <= most; base++) {
        for (uint32_t i = bases.first.items[base]; i != no_sample; i = bases.next[i]) {
            uint32_t node = profile->samples.items[i].node;
            for (; node != PROFILE_NO_NODE && met_by[node] != base + 1;
                 node = profile->nodes.items[node].parent) {
                met_by[node] = base + 1;
                count += lines_of(profile, node);
            }
        }
    }
    return count;
}

/* Whether it would be within `most` even if every base led to every node. */
static bool is_surely_within(const struct profile *profile, uint64_t most)
{
    uint64_t lines = 0;
    for (uint32_t node = 0; node < profile->nodes.count; node++)
        lines += lines_of(profile, node);
    return lines <= most / MAX(profile->threads.count * profile->endings.count, 1);
}

/* A report's tree can be far larger than the profile: a frame unfolds into its inlined calls, and a
 * node occurs again under each thread and each ending that leads to it. Spends what the largest
 * such tree takes. */
static struct error *check_unfolded(const struct profile *profile, struct budget *budget)
{
    uint64_t most = MIN(budget->left / TREE_NODE_COST, FORMAT_MAX_ITEMS);
    if (is_surely_within(profile, most))
        return NULL;
    uint64_t count = count_exactly(profile, most);
    if (most == FORMAT_MAX_ITEMS && count > most)
        return error_new("its stacks unfold into more than %d frames", FORMAT_MAX_ITEMS);
    budget_spend(budget, count * TREE_NODE_COST);
    return error_wrap(budget_check(budget), "with its stacks unfolded");
}

/* A long recording is mostly samples. Room that stays unused takes no memory. */
static void expect_samples(struct profile *profile, FILE *file, const struct budget *budget)
{
    enum { BYTES_PER_SAMPLE = 4, LEAST = 1 << 18, MOST = 1 << 22, BUDGET_PER_SAMPLE = 1024 };
    struct stat status;
    uint64_t count = fstat(fileno(file), &status) == 0 ? status.st_size / BYTES_PER_SAMPLE : 0;
    if (count >= LEAST)
        dense_reserve(&profile->samples, MIN(MIN(count, MOST), budget->left / BUDGET_PER_SAMPLE));
}

static struct error *read_file(struct profile *profile, const char *path, enum profile_parts parts)
{
    AUTO(chunks_deinit) struct chunks chunks;
    TRY(chunks_open(&chunks, path));
    struct budget budget = budget_of_process();
    expect_samples(profile, chunks.file, &budget);
    AUTO(record_reader_deinit) struct record_reader reader = {profile, parts, &budget};
    TRY(read_chunks(&chunks, &reader, UINT64_MAX));
    if (!profile->metrics.count)
        return error_new("%s",
                         *profile->damage ? profile->damage : "it is truncated after its header");
    if (!reader.is_described)
        migration_describe(profile);
    for (enum profile_list list = 0; list < PROFILE_LISTS; list++)
        if (!profile->merged[list].count)
            vector_push(&profile->merged[list], profile_list_text(profile, list));
    levels_add_samples(&reader.levels, profile);
    TRY(successions_apply(&reader.successions, profile, chunks.offset, &budget));
    scale_metrics(profile);
    TRY(check_sums(profile));
    TRY(check_nameless(profile, &budget));
    TRY(check_unfolded(profile, &budget));
    levels_separate_past(profile);
    return NULL;
}

struct error *profile_read(struct profile *profile, const char *path, enum profile_parts parts)
{
    profile_init(profile);
    return error_wrap(read_file(profile, path, parts), "cannot read %s", path);
}

struct error *profile_stream_open(struct profile_stream *stream, const char *path)
{
    *stream = (struct profile_stream){
        .reader = {&stream->profile, PROFILE_WITHOUT_TIMELINE, &stream->budget},
        .whole_budget = budget_of_process(),
    };
    profile_init(&stream->profile);
    return chunks_open(&stream->chunks, path);
}

/* Changes of levels are renamed as samples are. */
static struct error *apply_successions(struct profile_stream *stream)
{
    struct profile *profile = &stream->profile;
    struct levels *levels = &stream->reader.levels;
    size_t count = profile->samples.count;
    VECTOR_EACH(change, &levels->changes)
        vector_push(&profile->samples, change->sample);
    TRY(successions_apply(&stream->reader.successions, profile, stream->chunks.offset,
                          &stream->budget));
    for (size_t i = 0; i < levels->changes.count; i++)
        levels->changes.items[i].sample = profile->samples.items[count + i];
    profile->samples.count = count;
    return NULL;
}

struct error *profile_stream_read(struct profile_stream *stream, uint64_t size)
{
    struct profile *profile = &stream->profile;
    profile->nodes.count = stream->lasting_nodes;
    profile->samples.count = profile->usage.count = stream->reader.levels.changes.count = 0;
    stream->budget = stream->whole_budget;
    clearerr(stream->chunks.file);
    TRY(read_chunks(&stream->chunks, &stream->reader, size));
    if (*profile->damage)
        return error_new("%s", profile->damage);
    stream->lasting_nodes = profile->nodes.count;
    scale_samples(profile);
    return apply_successions(stream);
}

uint64_t profile_stream_count(const struct profile_stream *stream, uint16_t metric)
{
    const struct profile_metric *counted = &stream->profile.metrics.items[metric];
    return scaled(counted->counting.count, counted);
}

void profile_stream_deinit(struct profile_stream *stream)
{
    record_reader_deinit(&stream->reader);
    chunks_deinit(&stream->chunks);
    profile_deinit(&stream->profile);
    *stream = (struct profile_stream){0};
}
