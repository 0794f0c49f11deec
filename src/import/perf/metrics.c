#include "import/perf/metrics.h"

#include <inttypes.h>
#include <linux/perf_event.h>

#include "base/clock.h"
#include "import/perf/event_name.h"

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

/* An attribute, apart from the kind of core that counts it. */
struct counted {
    const struct perf_attribute *attribute;
    struct perf_event_name parts;
    const struct common_event *common; /* or NULL */
    uint64_t core;                     /* 0 if it is not of one kind */
    uint32_t what;                     /* the same for the same event, in whichever modes */
    size_t leader;                     /* the first attribute of its metric */
};

static struct counted counted_by(const struct perf_attribute *attribute, struct string_pool *events)
{
    struct counted counted = {attribute, perf_event_name_split(attribute->name)};
    uint64_t config = attribute->config;
    bool is_generic =
        attribute->type == PERF_TYPE_HARDWARE || attribute->type == PERF_TYPE_HW_CACHE;
    if (is_generic) {
        counted.core = config >> PERF_PMU_TYPE_SHIFT;
        config &= PERF_HW_EVENT_MASK;
    } else if (*counted.parts.core) {
        counted.core = attribute->type;
    }
    bool goes_by_name = counted.core && !is_generic;
    counted.common =
        goes_by_name ? counted.parts.common : common_event_find(attribute->type, config);
    AUTO_FREE char *what = counted.common ? xstrdup(counted.common->metric.name)
                           : goes_by_name
                               ? xstrdup(counted.parts.name)
                               : xformat("%" PRIu32 " %" PRIu64, attribute->type, config);
    counted.what = string_pool_number(events, what);
    return counted;
}

static bool count_alike(const struct counted *a, const struct counted *b)
{
    return a->what == b->what && a->attribute->exclude_user == b->attribute->exclude_user &&
           a->attribute->exclude_kernel == b->attribute->exclude_kernel;
}

/* The first like it that is for another kind of core, and has none for this kind yet. */
static size_t leader_of(const struct counted *all, size_t number)
{
    const struct counted *own = &all[number];
    size_t first = 0;
    for (size_t i = 0; i < number; i++)
        if (count_alike(&all[i], own) && all[i].core == own->core)
            first = MAX(first, all[i].leader + 1);
    for (size_t i = first; own->core && i < number; i++)
        if (count_alike(&all[i], own) && all[i].core && all[i].leader == i)
            return i;
    return number;
}

/* Without perf's modifiers, unless they tell two events apart. The caller frees it. */
static char *name_of(const struct counted *all, size_t count, size_t number)
{
    const struct counted *own = &all[number];
    size_t twins = 0;
    for (size_t i = 0; i < count; i++)
        twins += all[i].leader == i && all[i].what == own->what;
    const char *name = own->common ? own->common->metric.name : own->parts.name;
    if (!*name)
        return xformat("event#%zu", number + 1);
    if (twins > 1 && *own->parts.modifiers)
        return xformat("%s:%s", name, own->parts.modifiers);
    return xstrdup(name);
}

static uint16_t add_metric(struct perf_metrics *metrics, const struct counted *all, size_t count,
                           size_t number)
{
    const struct counted *own = &all[number];
    if (is_software(own->attribute, PERF_COUNT_SW_DUMMY))
        return PERF_NO_METRIC;
    if (own->leader != number)
        return metrics->by_attribute.items[own->leader];
    if (number == metrics->clock)
        metrics->samples = weights_add_metric(&metrics->weights, metric_samples);
    AUTO_FREE char *name = name_of(all, count, number);
    struct profile_metric metric = own->common ? own->common->metric : (struct profile_metric){0};
    metric.name = name;
    metric.skips_user = own->attribute->exclude_user;
    metric.skips_kernel = own->attribute->exclude_kernel;
    return weights_add_metric(&metrics->weights, metric);
}

struct error *perf_metrics_init(struct perf_metrics *metrics, const struct perf_header *header,
                                struct budget *budget)
{
    *metrics = (struct perf_metrics){{budget}, .clock = first_clock(header)};
    size_t count = header->attributes.count;
    AUTO(string_pool_deinit) struct string_pool events = {0};
    AUTO_FREE struct counted *all = xcalloc(count, sizeof *all);
    for (size_t i = 0; i < count; i++) {
        all[i] = counted_by(&header->attributes.items[i], &events);
        all[i].leader = leader_of(all, i);
    }
    for (size_t i = 0; i < count; i++)
        vector_push(&metrics->by_attribute, add_metric(metrics, all, count, i));
    return metrics->weights.metrics.count ? NULL : error_new("none of its events takes samples");
}

void perf_metrics_deinit(struct perf_metrics *metrics)
{
    weights_deinit(&metrics->weights);
    vector_deinit(&metrics->by_attribute);
}
