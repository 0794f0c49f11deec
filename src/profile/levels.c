#include "profile/levels.h"

#include "base/hash.h"

static uint64_t key_of(const struct profile_sample *sample)
{
    return hash_mix(hash_mix(0, map_pair(sample->node, sample->thread)),
                    map_pair(sample->metric, sample->ending));
}

/* Else it is of a peak, whose changes serve only until the recording has ended. */
static bool is_of_level(const struct profile *profile, const struct profile_sample *change)
{
    return metric_is_level(&profile->metrics.items[change->metric]);
}

static void drop_samples(const struct levels *levels, struct profile *profile)
{
    AUTO_FREE bool *has_changes = xcalloc(profile->metrics.count, sizeof *has_changes);
    VECTOR_EACH(change, &levels->changes)
        has_changes[change->sample.metric] = true;
    vector_keep_if(sample, &profile->samples, !has_changes[sample->metric]);
}

/* Leaves in each rise the weight that no fall has taken. */
static void match_falls(struct levels *levels, struct profile *profile)
{
    struct level_change *changes = levels->changes.items;
    AUTO(map_deinit) struct map latest = {0}; /* by stack: its rise; or the count, for none */
    uint32_t none = levels->changes.count;
    AUTO_FREE uint32_t *earlier = xcalloc(none, sizeof *earlier);
    for (uint32_t i = 0; i < none; i++) {
        struct profile_sample *change = &changes[i].sample;
        uint32_t rise = earlier[i] = map_intern(&latest, key_of(change), none);
        while (changes[i].is_fall && change->weight && rise != none) {
            struct profile_past past = {changes[rise].sample, change->time_ns};
            past.sample.weight = MIN(past.sample.weight, change->weight);
            if (is_of_level(profile, change))
                vector_push(&profile->past, past);
            change->weight -= past.sample.weight;
            if (!(changes[rise].sample.weight -= past.sample.weight))
                rise = earlier[rise];
        }
        map_set(&latest, key_of(change), changes[i].is_fall ? rise : i);
    }
}

void levels_add_samples(struct levels *levels, struct profile *profile)
{
    if (profile->is_finished)
        vector_keep_if(change, &levels->changes, is_of_level(profile, &change->sample));
    if (!levels->changes.count)
        return;
    drop_samples(levels, profile);
    match_falls(levels, profile);
    VECTOR_EACH(change, &levels->changes)
        if (!change->is_fall && change->sample.weight)
            vector_push(&profile->samples, change->sample);
    VECTOR_EACH(past, &profile->past)
        vector_push(&profile->samples, past->sample);
}

void levels_separate_past(struct profile *profile)
{
    profile->samples.count -= profile->past.count;
    for (size_t i = 0; i < profile->past.count; i++)
        profile->past.items[i].sample = profile->samples.items[profile->samples.count + i];
}
