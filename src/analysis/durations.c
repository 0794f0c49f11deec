#include "analysis/durations.h"

/* So many calls of a row's function took at most this long. */
struct point {
    uint32_t row;
    uint64_t ns, calls, unfinished_calls;
};

struct points {
    VECTOR(struct point) all; /* by row, then time */
};

static int compare_points(const void *left, const void *right)
{
    const struct point *a = left, *b = right;
    return COMPARE(a->row, b->row) ?: COMPARE(a->ns, b->ns);
}

static struct points find_points(const struct profile *profile, const struct flat *flat)
{
    AUTO(labels_deinit) struct labels labels = {0};
    AUTO_VECTOR(uint32_t) named = {0};
    VECTOR_EACH(duration, &profile->durations) {
        uint32_t line = profile->frames.items[duration->frame].first_line;
        vector_push(&named,
                    labels_add_function(&labels, profile, profile->lines.items[line].function));
    }
    AUTO(map_deinit) struct map rows = {0};
    VECTOR_EACH(row, &flat->rows)
        map_set(&rows, labels_add(&labels, *row->label), row - flat->rows.items);
    struct points points = {0};
    for (size_t i = 0; i < named.count; i++) {
        const struct profile_duration *duration = &profile->durations.items[i];
        uint32_t row = map_get(&rows, named.items[i]);
        if (row != MAP_ABSENT && duration->calls)
            vector_push(&points.all, (struct point){row, duration->ns, duration->calls,
                                                    duration->unfinished_calls});
    }
    vector_sort(&points.all, compare_points);
    return points;
}

static struct function_durations sum_up(const struct label *label, const struct point *points,
                                        size_t count)
{
    struct function_durations sum = {label};
    size_t first_unfinished = count;
    for (size_t i = count; i--;) {
        sum.calls += points[i].calls;
        sum.unfinished_calls += points[i].unfinished_calls;
        first_unfinished = points[i].unfinished_calls ? i : first_unfinished;
    }
    size_t point = 0;
    uint64_t calls = points[0].calls;
    for (size_t i = 0; i < PROFILE_PERCENTILES; i++) {
        while (calls < profile_percentile_rank(i, sum.calls) && point + 1 < count)
            calls += points[++point].calls;
        sum.ns[i] = points[point].ns;
        sum.is_at_least[i] = first_unfinished < count && points[first_unfinished].ns <= sum.ns[i];
    }
    return sum;
}

static int compare_longest(const void *left, const void *right)
{
    const struct function_durations *a = left, *b = right;
    return COMPARE(b->ns[PROFILE_PERCENTILES - 1], a->ns[PROFILE_PERCENTILES - 1])
               ?: label_compare(a->label, b->label);
}

void durations_init(struct durations *durations, const struct selection *selection,
                    const struct flat *flat)
{
    *durations = (struct durations){0};
    AUTO_FREE struct points points = find_points(selection_recorded(selection), flat);
    for (size_t first = 0, end = 0; first < points.all.count; first = end) {
        uint32_t row = points.all.items[first].row;
        while (end < points.all.count && points.all.items[end].row == row)
            end++;
        vector_push(&durations->all,
                    sum_up(flat->rows.items[row].label, &points.all.items[first], end - first));
    }
    vector_sort(&durations->all, compare_longest);
}

void durations_deinit(struct durations *durations)
{
    vector_deinit(&durations->all);
}
