/* Reads the file that writer.c writes: chunks, their records, and then what only the whole tells.
 */
#include <inttypes.h>

#include "profile/chunks.h"
#include "profile/migration.h"
#include "profile/records.h"
#include "profile/unfolding.h"

/* Goes on to the end of the file, or to the first damage. */
static struct error *read_chunks(struct chunks *chunks, struct record_reader *reader)
{
    struct chunk chunk;
    do {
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

/* How much of the time a counter had is known only after its samples are written. */
static void scale_metrics(struct profile *profile)
{
    VECTOR_EACH(sample, &profile->samples)
        sample->weight = scaled(sample->weight, &profile->metrics.items[sample->metric]);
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

static struct error *read_file(struct profile *profile, const char *path, enum profile_parts parts)
{
    AUTO(chunks_deinit) struct chunks chunks;
    TRY(chunks_open(&chunks, path));
    struct budget budget = budget_of_process();
    AUTO(record_reader_deinit) struct record_reader reader = {profile, parts, &budget};
    TRY(read_chunks(&chunks, &reader));
    if (!profile->metrics.count)
        return error_new("%s",
                         *profile->damage ? profile->damage : "it is truncated after its header");
    if (!reader.is_described)
        migration_describe(profile);
    for (enum profile_list list = 0; list < PROFILE_LISTS; list++)
        if (!profile->merged[list].count)
            vector_push(&profile->merged[list], profile_list_text(profile, list));
    TRY(successions_apply(&reader.successions, profile, chunks.offset, &budget));
    scale_metrics(profile);
    TRY(check_sums(profile));
    TRY(check_nameless(profile, &budget));
    return unfolding_check(profile, &budget);
}

struct error *profile_read(struct profile *profile, const char *path, enum profile_parts parts)
{
    profile_init(profile);
    return error_wrap(read_file(profile, path, parts), "cannot read %s", path);
}
