#include "import/weights.h"

#include <inttypes.h>

enum { SAMPLE_COST = 128 }; /* in memory, here or when the profile is read */

void weights_deinit(struct weights *weights)
{
    vector_deinit(&weights->metrics);
    vector_deinit(&weights->samples);
    string_pool_deinit(&weights->names);
}

uint16_t weights_add_metric(struct weights *weights, struct profile_metric metric)
{
    metric.name = string_pool_keep(&weights->names, metric.name);
    vector_push(&weights->metrics, (struct weighed_metric){metric});
    return weights->metrics.count - 1;
}

struct error *weights_add(struct weights *weights, struct profile_sample sample)
{
    struct weighed_metric *metric = &weights->metrics.items[sample.metric];
    if (!sample.weight)
        return NULL;
    if (sample.weight > INT64_MAX - metric->total)
        return error_new("the figures for %s add up to more than %" PRId64, metric->metric.name,
                         INT64_MAX);
    metric->total += sample.weight;
    vector_push(&weights->samples, sample);
    budget_spend(weights->budget, SAMPLE_COST);
    return budget_check(weights->budget);
}

static int fitness(const struct weighed_metric *metric)
{
    return metric->is_left_out ? 0 : !metric->total ? 1 : 2;
}

static const struct weighed_metric *default_of(const struct weights *weights)
{
    const struct weighed_metric *best = &weights->metrics.items[weights->preferred];
    VECTOR_EACH(metric, &weights->metrics)
        best = fitness(metric) > fitness(best) ? metric : best;
    return best;
}

static uint16_t write_metric(const struct weights *weights, const struct weighed_metric *weighed,
                             struct string_pool *taken, struct profile_writer *writer)
{
    struct profile_metric metric = weighed->metric;
    size_t fresh = taken->strings.count;
    AUTO_FREE char *numbered = xformat("%s#%td", metric.name, weighed - weights->metrics.items + 1);
    if (string_pool_number(taken, metric.name) != fresh)
        metric.name = numbered;
    return profile_write_metric(writer, &metric);
}

const struct weighed_metric *weights_write(struct weights *weights, struct profile_writer *writer)
{
    const struct weighed_metric *metrics = weights->metrics.items, *first = default_of(weights);
    AUTO(string_pool_deinit) struct string_pool taken = {0};
    AUTO_FREE uint16_t *numbers = xcalloc(weights->metrics.count, sizeof *numbers);
    write_metric(weights, first, &taken, writer);
    VECTOR_EACH(metric, &weights->metrics)
        if (metric != first && !metric->is_left_out)
            numbers[metric - metrics] = write_metric(weights, metric, &taken, writer);
    VECTOR_EACH(held, &weights->samples) {
        struct profile_sample sample = *held;
        sample.metric = numbers[held->metric];
        if (!metrics[held->metric].is_left_out)
            profile_write_sample(writer, &sample);
    }
    return first;
}
