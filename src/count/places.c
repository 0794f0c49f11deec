#include "count/places.h"

void count_places_deinit(struct count_places *places)
{
    vector_deinit(&places->sums);
    vector_deinit(&places->unflushed);
}

static uint64_t *sums_at(struct count_places *places, const struct walk_frame *place)
{
    size_t width = counts_events(places->settings);
    uint32_t frame = log_frame(places->log, place);
    vector_fill_to(&places->sums, (frame + 1) * width);
    uint64_t *sums = &places->sums.items[frame * width], any = 0;
    for (size_t i = 0; i < width && !any; i++)
        any = sums[i];
    if (!any)
        vector_push(&places->unflushed, frame);
    return sums;
}

static void add_stretch(struct count_places *places, struct count_stretch stretch, uint64_t times)
{
    struct walk_frame place = {stretch.link_address,
                               count_functions_image(places->functions, stretch.image)};
    if (stretch.event >= counts_events(places->settings))
        return;
    for (unsigned i = 0; i < MIN(stretch.length, COUNTS_LONGEST_STRETCH); i++) {
        uint64_t *sums = sums_at(places, &place);
        sums[stretch.event] += times;
        place.link_address += counts_instruction_size(&stretch, i);
        if (!counts_simulates(places->settings))
            continue;
        sums[COUNT_READS] += times * (stretch.reads >> i & 1);
        sums[COUNT_WRITES] += times * (stretch.writes >> i & 1);
        sums[COUNT_BRANCHES] += times * (stretch.branches >> i & 1);
        sums[COUNT_INDIRECT_BRANCHES] +=
            times * (stretch.ends_indirectly && i + 1 == stretch.length);
    }
}

void count_places_add(struct count_places *places, const struct chunk_list *chunks,
                      const uint64_t *counters)
{
    VECTOR_EACH(chunk, &chunks->all) {
        const struct count_stretch *stretches =
            &places->shared->stretches[*chunk * COUNTS_STRETCHES_IN_CHUNK];
        for (size_t i = 0; i < COUNTS_STRETCHES_IN_CHUNK; i++, counters++)
            if (*counters)
                add_stretch(places, stretches[i], *counters);
    }
}

void count_places_flush(struct count_places *places, uint32_t profile_thread)
{
    size_t width = counts_events(places->settings);
    VECTOR_EACH(frame, &places->unflushed) {
        uint64_t *sums = &places->sums.items[*frame * width];
        for (enum count_event event = 0; event < width; event++) {
            uint16_t metric = places->metrics->of_events[event];
            if (sums[event] && metric != COUNT_NO_METRIC)
                profile_write_own_cost(
                    places->log->writer,
                    &(struct profile_own_cost){sums[event], *frame, profile_thread, metric});
            sums[event] = 0;
        }
    }
    places->unflushed.count = 0;
}
