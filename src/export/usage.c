#include "export/usage.h"

#include "analysis/words/figures.h"
#include "base/clock.h"
#include "base/id_map.h"
#include "base/sort.h"
#include "export/json.h"

static bool is_shown(const struct selection *selection, uint32_t thread)
{
    const bool *processes = selection->matches[FILTER_PROCESS];
    return !processes || processes[thread];
}

json_t *usage_json(const struct selection *selection)
{
    const struct profile *profile = selection_recorded(selection);
    json_t *array = json_array();
    VECTOR_EACH(usage, &profile->usage) {
        if (!is_shown(selection, usage->thread))
            continue;
        json_t *item = json_push_object(array);
        json_put_count(item, "time_ns", usage->time_ns);
        json_put_count(item, "pid", profile->threads.items[usage->thread].pid);
        json_put_count(item, "heap_bytes", usage->heap_bytes);
        json_put_count(item, "resident_bytes", usage->resident_bytes);
    }
    return array;
}

/* The sums over the processes, at the time when that of their heaps was highest. */
static struct profile_usage find_peak(const struct selection *selection)
{
    const struct profile *profile = selection_recorded(selection);
    ID_MAP(struct profile_usage) processes = {0};
    struct profile_usage sum = {0}, peak = {0};
    VECTOR_EACH(usage, &profile->usage) {
        if (!is_shown(selection, usage->thread))
            continue;
        uint32_t pid = profile->threads.items[usage->thread].pid;
        struct profile_usage *last = id_map_intern(&processes, pid, (struct profile_usage){0});
        sum.heap_bytes += usage->heap_bytes - last->heap_bytes;
        sum.resident_bytes += usage->resident_bytes - last->resident_bytes;
        *last = *usage;
        if (sum.heap_bytes > peak.heap_bytes ||
            (sum.heap_bytes == peak.heap_bytes && sum.resident_bytes > peak.resident_bytes))
            peak = sum;
    }
    id_map_deinit(&processes);
    return peak;
}

struct heap_step {
    uint64_t time_ns, bytes; /* which wrap around for a fall */
};

static bool is_live_heap(const struct selection *selection, const struct profile_sample *sample)
{
    const struct profile_metric *metric =
        &selection_recorded(selection)->metrics.items[sample->metric];
    return metric_is_level(metric) && metric->unit == UNIT_BYTES &&
           is_shown(selection, sample->thread);
}

/* Stacks are copied less often than sizes, so they can be at their highest at another time. */
static uint64_t find_fullest_stacks_ns(const struct selection *selection)
{
    const struct profile *profile = selection_recorded(selection);
    AUTO_VECTOR(struct heap_step) steps = {0};
    VECTOR_EACH(sample, &profile->samples)
        if (is_live_heap(selection, sample))
            vector_push(&steps, (struct heap_step){sample->time_ns, sample->weight});
    VECTOR_EACH(past, &profile->past) {
        if (!is_live_heap(selection, &past->sample))
            continue;
        vector_push(&steps, (struct heap_step){past->sample.time_ns, past->sample.weight});
        vector_push(&steps, (struct heap_step){past->end_ns, -past->sample.weight});
    }
    vector_sort_by(&steps, time_ns);
    struct heap_step fullest = {0};
    uint64_t bytes = 0;
    VECTOR_EACH(step, &steps) {
        bytes += step->bytes;
        bool ends_moment = step == vector_last(&steps) || step[1].time_ns != step->time_ns;
        if (ends_moment && bytes > fullest.bytes)
            fullest = (struct heap_step){step->time_ns, bytes};
    }
    return fullest.time_ns;
}

char *usage_words(const struct selection *selection)
{
    if (selection_metric(selection)->quantity != QUANTITY_HEAP ||
        filter_has_range(selection->filter))
        return xstrdup("");
    struct profile_usage peak = find_peak(selection);
    if (!peak.heap_bytes)
        return xstrdup("");
    AUTO_FREE char *resident = peak.resident_bytes
                                   ? xformat(", %s resident", figure_size(peak.resident_bytes).text)
                                   : NULL;
    uint64_t until_ms = find_fullest_stacks_ns(selection) / MILLISECOND + 1;
    return xformat("Highest reading of the heap: %s%s (see --metric leaked-bytes --time 0-%.3f)",
                   figure_size(peak.heap_bytes).text, resident ?: "", (double)until_ms / 1000);
}
