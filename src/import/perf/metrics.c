#include "import/perf/metrics.h"

#include <linux/perf_event.h>

#include "base/clock.h"

static bool is_software(const struct perf_attribute *attribute, uint64_t config)
{
    return attribute->type == PERF_TYPE_SOFTWARE && attribute->config == config;
}

static bool is_clock(const struct perf_attribute *attribute)
{
    return is_software(attribute, PERF_COUNT_SW_CPU_CLOCK) ||
           is_software(attribute, PERF_COUNT_SW_TASK_CLOCK);
}

static size_t first_clock(const struct perf_header *header)
{
    VECTOR_EACH(attribute, &header->attributes)
        if (is_clock(attribute) && attribute->sample_period)
            return attribute - header->attributes.items;
    return SIZE_MAX;
}

void perf_metrics_describe(const struct perf_header *header, struct profile_origin *origin)
{
    VECTOR_EACH(attribute, &header->attributes)
        origin->sees_kernel |=
            !attribute->exclude_kernel && !is_software(attribute, PERF_COUNT_SW_DUMMY);
    if (first_clock(header) == SIZE_MAX)
        return;
    const struct perf_attribute *clock = &header->attributes.items[first_clock(header)];
    origin->period_ns = clock->freq ? SECOND / clock->sample_period : clock->sample_period;
}

/* Without perf's modifiers, unless they tell two events apart. The caller frees it. */
static char *name_of(const struct perf_header *header, const struct perf_attribute *attribute,
                     struct string_pool *taken)
{
    size_t twins = 0, known = taken->strings.count;
    VECTOR_EACH(other, &header->attributes)
        twins += other->type == attribute->type && other->config == attribute->config;
    const struct common_event *common = common_event_find(attribute->type, attribute->config);
    const char *name = common ? common->metric.name : NULL;
    if (!name || (twins > 1 && *attribute->name))
        name = attribute->name;
    if (*name && string_pool_number(taken, name) == known)
        return xstrdup(name);
    return xformat("%s#%td", *name ? name : "event", attribute - header->attributes.items + 1);
}

struct error *perf_metrics_write(struct perf_metrics *metrics, const struct perf_header *header,
                                 struct profile_writer *writer)
{
    *metrics = (struct perf_metrics){.clock = first_clock(header)};
    AUTO(string_pool_deinit) struct string_pool taken = {0};
    string_pool_number(&taken, metric_samples.name);
    bool has_any = false;
    VECTOR_EACH(attribute, &header->attributes) {
        if (metrics->by_attribute.count == metrics->clock)
            metrics->samples = profile_write_metric(writer, &metric_samples);
        uint16_t metric = PERF_NO_METRIC;
        if (!is_software(attribute, PERF_COUNT_SW_DUMMY)) {
            AUTO_FREE char *name = name_of(header, attribute, &taken);
            struct profile_metric event = metric_of_event(name, attribute->type, attribute->config);
            event.skips_user = attribute->exclude_user;
            event.skips_kernel = attribute->exclude_kernel;
            metric = profile_write_metric(writer, &event);
            has_any = true;
        }
        vector_push(&metrics->by_attribute, metric);
    }
    return has_any ? NULL : error_new("none of its events takes samples");
}
