#include "import/perf/script_events.h"

#include "import/perf/event_name.h"

enum { MOST_EVENTS = 4096, NO_METRIC = UINT16_MAX };

struct script_event {
    struct profile_metric described;
    const char *modifiers;
    bool is_clock, is_tracepoint;
    uint16_t periods; /* the metric of the samples that have one, or NO_METRIC */
    uint16_t count;   /* the metric in which a sample weighs 1, or NO_METRIC */
};

void script_events_deinit(struct script_events *events)
{
    string_pool_deinit(&events->spellings);
    vector_deinit(&events->by_spelling);
    string_pool_deinit(&events->identities);
    vector_deinit(&events->all);
}

static uint32_t identify(struct script_events *events, const char *spelling)
{
    struct perf_event_name parts = perf_event_name_split(*spelling ? spelling : "events");
    AUTO_FREE char *identity = xformat("%s %s %s", parts.name, parts.terms, parts.modifiers);
    uint32_t number = string_pool_number(&events->identities, identity);
    if (number < events->all.count)
        return number;
    struct profile_metric metric = parts.common ? parts.common->metric : (struct profile_metric){0};
    metric.name = transcript_text(events->transcript, parts.name);
    metric.skips_user = strchr(parts.modifiers, 'k') && !strchr(parts.modifiers, 'u');
    metric.skips_kernel = strchr(parts.modifiers, 'u') && !strchr(parts.modifiers, 'k');
    vector_push(&events->all,
                (struct script_event){metric, transcript_text(events->transcript, parts.modifiers),
                                      metric.unit == UNIT_NANOSECONDS, strchr(parts.name, ':'),
                                      NO_METRIC, NO_METRIC});
    return number;
}

static struct error *find_event(struct script_events *events, const char *spelling,
                                struct script_event **event)
{
    uint32_t number = string_pool_number(&events->spellings, spelling);
    if (number == MOST_EVENTS)
        return error_new("it has more than %d events", MOST_EVENTS);
    if (number == events->by_spelling.count) {
        budget_spend(&events->transcript->import->budget, strlen(spelling));
        vector_push(&events->by_spelling, identify(events, spelling));
    }
    *event = &events->all.items[events->by_spelling.items[number]];
    return NULL;
}

static uint16_t add_metric(struct script_events *events, struct profile_metric metric,
                           const struct script_heading *heading)
{
    metric.times = heading->has_time ? TIMES_MOMENT : TIMES_NONE;
    return weights_add_metric(&events->transcript->weights, metric);
}

struct error *script_events_add(struct script_events *events, const struct script_heading *heading,
                                struct profile_sample sample)
{
    struct transcript *transcript = events->transcript;
    struct script_event *event = NULL;
    TRY(find_event(events, heading->event, &event));
    /* perf prints no period for a tracepoint, which it samples every time. */
    bool has_period = heading->has_period || event->is_tracepoint;
    if (event->is_clock && !events->has_samples) {
        events->samples = event->count = add_metric(events, metric_samples, heading);
        events->has_samples = true;
        transcript->origin.period_ns = heading->period;
    }
    if (!has_period && event->count == NO_METRIC)
        event->count = add_metric(events, (struct profile_metric){metric_samples.name}, heading);
    if (has_period && event->periods == NO_METRIC)
        event->periods = add_metric(events, event->described, heading);
    if (event->count != NO_METRIC) {
        sample.metric = event->count;
        sample.weight = 1;
        TRY(weights_add(&transcript->weights, sample));
    }
    if (!has_period)
        return NULL;
    if (events->has_samples && event->count == events->samples) {
        transcript->totals.cpu_ns += heading->period;
        if (heading->period != transcript->origin.period_ns)
            transcript->origin.period_ns = 0;
    }
    sample.metric = event->periods;
    sample.weight = heading->has_period ? heading->period : 1;
    return weights_add(&transcript->weights, sample);
}

/* Without perf's modifiers, unless they tell two events apart. The caller frees it. */
static char *name_of(const struct script_events *events, const struct script_event *event)
{
    VECTOR_EACH(other, &events->all)
        if (other != event && other->described.name == event->described.name && *event->modifiers)
            return xformat("%s:%s", event->described.name, event->modifiers);
    return xstrdup(event->described.name);
}

/* The text does not say which event was named first. That is most often the one for CPU time. */
static uint16_t preferred_metric(const struct script_events *events)
{
    if (events->has_samples)
        return events->samples;
    VECTOR_EACH(event, &events->all)
        if (event->described.quantity == QUANTITY_CYCLES)
            return MIN(event->periods, event->count);
    return 0;
}

void script_events_finish(struct script_events *events)
{
    struct transcript *transcript = events->transcript;
    struct weighed_metric *metrics = transcript->weights.metrics.items;
    VECTOR_EACH(event, &events->all) {
        AUTO_FREE char *name = name_of(events, event);
        AUTO_FREE char *count_name = xformat("%s-samples", name);
        bool is_first_clock = events->has_samples && event->count == events->samples;
        if (event->periods != NO_METRIC)
            metrics[event->periods].metric.name = transcript_text(transcript, name);
        if (event->count != NO_METRIC && !is_first_clock && events->all.count > 1)
            metrics[event->count].metric.name = transcript_text(transcript, count_name);
        else if (event->count != NO_METRIC)
            metrics[event->count].metric.quantity = metric_samples.quantity;
    }
    transcript->weights.preferred = preferred_metric(events);
}
