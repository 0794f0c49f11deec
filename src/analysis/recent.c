#include "analysis/recent.h"

#include "analysis/merge.h"
#include "base/hash.h"

/* All that had been counted at one moment. */
struct recent_mark {
    struct profile_totals totals;
    struct profile_counting *countings; /* by metric; NULL before the recording */
};

void recent_init(struct recent *recent, uint64_t length_ns)
{
    *recent = (struct recent){.length_ns = length_ns};
    gathering_init(&recent->gathering);
    recent->gathering.profile.is_finished = true;
    recent->gathering.profile.exit_status = 0;
    vector_push(&recent->marks, (struct recent_mark){0});
}

void recent_deinit(struct recent *recent)
{
    gathering_deinit(&recent->gathering);
    vector_deinit(&recent->live.changes);
    VECTOR_EACH(mark, &recent->marks)
        free(mark->countings);
    vector_deinit(&recent->marks);
}

static void take_samples(struct gathering *gathering)
{
    struct profile *profile = &gathering->profile;
    VECTOR_EACH(sample, &gathering->from->samples)
        vector_push(&profile->samples, gathering_sample(gathering, *sample));
    VECTOR_EACH(past, &gathering->from->past)
        vector_push(&profile->past,
                    (struct profile_past){gathering_sample(gathering, past->sample), past->end_ns});
    VECTOR_EACH(usage, &gathering->from->usage) {
        vector_push(&profile->usage, *usage);
        vector_last(&profile->usage)->thread = gathering_thread(gathering, usage->thread);
    }
}

/* What a stack has had since before the start becomes one rise. */
static void take_live(struct recent *copy, const struct recent *recent)
{
    AUTO(map_deinit) struct map old_rises = {0};
    VECTOR_EACH(change, &recent->live.changes) {
        struct profile_sample rise = gathering_sample(&copy->gathering, change->sample);
        uint64_t key = hash_mix(hash_mix(0, map_pair(rise.node, rise.thread)),
                                map_pair(rise.metric, rise.ending));
        uint32_t next = copy->live.changes.count;
        uint32_t number =
            rise.time_ns < recent->start_ns ? map_intern(&old_rises, key, next) : next;
        if (number == next)
            vector_push(&copy->live.changes, (struct level_change){rise});
        else
            copy->live.changes.items[number].sample.weight += rise.weight;
    }
}

void recent_copy(struct recent *copy, const struct recent *recent)
{
    recent_init(copy, recent->length_ns);
    copy->start_ns = copy->tidied_ns = recent->start_ns;
    gathering_take_from(&copy->gathering, &recent->gathering.profile);
    take_samples(&copy->gathering);
    take_live(copy, recent);
    gathering_describe(&copy->gathering, false);
    copy->gathering.profile.totals = recent->gathering.profile.totals;
    gathering_take_from(&copy->gathering, NULL);
}

static void tidy(struct recent *recent)
{
    struct recent fresh;
    recent_copy(&fresh, recent);
    gathering_take_from(&fresh.gathering, recent->gathering.from);
    __typeof__(fresh.marks) unused = fresh.marks;
    fresh.marks = recent->marks;
    recent->marks = unused;
    recent_deinit(recent);
    *recent = fresh;
}

static void set_totals(struct profile *profile, const struct recent_mark *first,
                       const struct recent_mark *last)
{
    profile->totals = profile_totals_since(&first->totals, &last->totals);
    for (size_t i = 0; i < profile->metrics.count; i++) {
        struct profile_counting start =
            first->countings ? first->countings[i] : (struct profile_counting){0};
        profile->metrics.items[i].counting = (struct profile_counting){
            profile_since(start.count, last->countings[i].count),
            profile_since(start.wanted_ns, last->countings[i].wanted_ns),
            profile_since(start.counted_ns, last->countings[i].counted_ns)};
    }
}

/* Cuts a span down to what is after the start. Returns whether any of the sample is. */
static bool clip(const struct profile *profile, struct profile_sample *sample, uint64_t start_ns)
{
    enum metric_times times = profile->metrics.items[sample->metric].times;
    if (sample->time_ns >= start_ns || times == TIMES_NONE)
        return true;
    if (times != TIMES_SPAN || sample->time_ns + sample->weight <= start_ns)
        return false;
    sample->weight -= start_ns - sample->time_ns;
    sample->time_ns = start_ns;
    return true;
}

static void keep_last(struct recent *recent, uint64_t length_ns)
{
    struct profile *profile = &recent->gathering.profile;
    uint64_t earliest_ns =
        profile_since(length_ns, vector_last(&recent->marks)->totals.duration_ns);
    size_t old = 0;
    while (old + 1 < recent->marks.count &&
           recent->marks.items[old + 1].totals.duration_ns <= earliest_ns)
        free(recent->marks.items[old++].countings);
    recent->marks.count -= old;
    memmove(recent->marks.items, recent->marks.items + old,
            recent->marks.count * sizeof *recent->marks.items);
    uint64_t start_ns = recent->start_ns = recent->marks.items->totals.duration_ns;
    set_totals(profile, recent->marks.items, vector_last(&recent->marks));
    if (start_ns) {
        vector_keep_if(sample, &profile->samples, clip(profile, sample, start_ns));
        vector_keep_if(past, &profile->past, past->end_ns >= start_ns);
        vector_keep_if(usage, &profile->usage, usage->time_ns >= start_ns);
    }
    if (recent->live.changes.count) {
        levels_add_samples(&recent->live, profile);
        levels_separate_past(profile);
        vector_keep_if(change, &recent->live.changes, !change->is_fall && change->sample.weight);
    }
    if (start_ns - recent->tidied_ns >= length_ns / 2)
        tidy(recent);
}

static void add_mark(struct recent *recent, const struct profile_stream *stream)
{
    const struct profile *from = &stream->profile;
    struct recent_mark mark = {from->totals, xcalloc(from->metrics.count, sizeof *mark.countings)};
    for (size_t i = 0; i < from->metrics.count; i++) {
        mark.countings[i] = from->metrics.items[i].counting;
        mark.countings[i].count = profile_stream_count(stream, i);
    }
    vector_push(&recent->marks, mark);
}

void recent_add(struct recent *recent, const struct profile_stream *stream, bool is_first)
{
    struct gathering *gathering = &recent->gathering;
    if (is_first)
        gathering_take_from(gathering, &stream->profile);
    take_samples(gathering);
    VECTOR_EACH(change, &stream->reader.levels.changes)
        vector_push(
            &recent->live.changes,
            (struct level_change){gathering_sample(gathering, change->sample), change->is_fall});
    gathering_describe(gathering, true);
    gathering_forget_nodes(gathering, stream->lasting_nodes);
    add_mark(recent, stream);
    keep_last(recent, recent->length_ns);
}

void recent_clear(struct recent *recent)
{
    if (recent_profile(recent))
        keep_last(recent, 0);
}

struct error *recent_write(const struct recent *recent, int exit_status, const char *path)
{
    AUTO(recent_deinit) struct recent copy;
    recent_copy(&copy, recent);
    struct profile *profile = &copy.gathering.profile;
    profile->exit_status = exit_status;
    profile->origin.start_unix_ns += recent->start_ns;
    VECTOR_EACH(sample, &profile->samples)
        sample->time_ns = profile_since(recent->start_ns, sample->time_ns);
    VECTOR_EACH(process, &profile->processes) {
        process->has_start &= process->start_ns >= recent->start_ns;
        process->start_ns = profile_since(recent->start_ns, process->start_ns);
        process->end_ns = profile_since(recent->start_ns, process->end_ns);
    }
    return merge_write(&(struct named_profile){profile, path}, 1, path);
}
