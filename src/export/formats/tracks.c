#include "export/formats/tracks.h"

struct builder {
    const struct profile *profile;
    struct tracks *tracks;
    struct map last_names, numbers;
};

static struct track *track_of(struct builder *builder, uint32_t thread, uint16_t metric)
{
    const struct profile_thread *threads = builder->profile->threads.items;
    struct tracks *tracks = builder->tracks;
    thread = map_get(&builder->last_names, map_pair(threads[thread].pid, threads[thread].tid));
    uint32_t number = vector_intern(&tracks->all, &builder->numbers, map_pair(thread, metric),
                                    (struct track){&threads[thread], metric});
    return &tracks->all.items[number];
}

static int compare_samples(const void *left, const void *right)
{
    const struct profile_sample *const *a = left, *const *b = right;
    return COMPARE((*a)->time_ns, (*b)->time_ns) ?: COMPARE(*a, *b);
}

/* Viewers nest calls that start together in this order. */
static int compare_calls(const void *left, const void *right)
{
    const struct profile_call *a = *(const struct profile_call *const *)left;
    const struct profile_call *b = *(const struct profile_call *const *)right;
    if (a->start_ns != b->start_ns)
        return COMPARE(a->start_ns, b->start_ns);
    return COMPARE(b->duration_ns, a->duration_ns) ?: COMPARE(a->node, b->node);
}

static int compare_tracks(const void *left, const void *right, void *selected_metric)
{
    const struct track *a = left, *b = right;
    uint16_t first = *(const uint16_t *)selected_metric;
    if (a->metric != b->metric)
        return COMPARE(a->metric != first, b->metric != first) ?: COMPARE(a->metric, b->metric);
    return COMPARE(a->thread->pid, b->thread->pid) ?: COMPARE(a->thread->tid, b->thread->tid);
}

static void fill(struct builder *builder)
{
    VECTOR_EACH(sample, &builder->profile->samples) {
        if (!sample->weight)
            continue;
        struct track *track = track_of(builder, sample->thread, sample->metric);
        vector_push(&track->samples, sample);
        track->weight += sample->weight;
    }
    const struct profile_metric *calls = profile_find_metric(builder->profile, QUANTITY_CALLS);
    uint16_t metric = calls ? calls - builder->profile->metrics.items : 0;
    VECTOR_EACH(call, &builder->profile->timeline) {
        struct track *track = track_of(builder, call->thread, metric);
        vector_push(&track->calls, call);
    }
}

void tracks_init(struct tracks *tracks, const struct selection *selection)
{
    *tracks = (struct tracks){0};
    struct builder builder = {selection->profile, tracks};
    VECTOR_EACH(thread, &builder.profile->threads)
        map_set(&builder.last_names, map_pair(thread->pid, thread->tid),
                thread - builder.profile->threads.items);
    fill(&builder);
    map_deinit(&builder.last_names);
    map_deinit(&builder.numbers);

    uint16_t metric = selection->metric;
    if (tracks->all.count)
        qsort_r(tracks->all.items, tracks->all.count, sizeof(struct track), compare_tracks,
                &metric);
    VECTOR_EACH(track, &tracks->all) {
        vector_sort(&track->samples, compare_samples);
        vector_sort(&track->calls, compare_calls);
        if (track->metric == metric && track->weight > tracks->all.items[tracks->heaviest].weight)
            tracks->heaviest = track - tracks->all.items;
    }
}

void tracks_deinit(struct tracks *tracks)
{
    VECTOR_EACH(track, &tracks->all) {
        vector_deinit(&track->samples);
        vector_deinit(&track->calls);
    }
    vector_deinit(&tracks->all);
}

uint64_t *track_nested_ends(const struct track *track)
{
    size_t count = track->calls.count;
    uint64_t *ends_ns = xcalloc(count, sizeof *ends_ns);
    AUTO_VECTOR(size_t) open = {0}; /* calls, the outermost first */
    for (size_t i = 0; i <= count; i++) {
        uint64_t now_ns = i < count ? track->calls.items[i]->start_ns : UINT64_MAX;
        while (open.count && ends_ns[*vector_last(&open)] <= now_ns) {
            uint64_t end_ns = ends_ns[open.items[--open.count]];
            if (open.count)
                ends_ns[*vector_last(&open)] = MAX(ends_ns[*vector_last(&open)], end_ns);
        }
        if (i < count) {
            ends_ns[i] = now_ns + track->calls.items[i]->duration_ns;
            vector_push(&open, i);
        }
    }
    return ends_ns;
}
