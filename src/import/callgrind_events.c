#include "import/callgrind_events.h"

#include <ctype.h>
#include <inttypes.h>

enum { SHOWN_SIZE = 40 };

void callgrind_events_deinit(struct callgrind_events *events)
{
    VECTOR_EACH(event, &events->all)
        vector_deinit(&event->costs);
    vector_deinit(&events->all);
    vector_deinit(&events->columns);
    map_deinit(&events->descriptions);
    vector_deinit(&events->long_names);
}

void callgrind_events_describe(struct callgrind_events *events, char *text)
{
    const char *name = transcript_text(events->transcript, lines_trimmed(strsep(&text, ":")));
    if (text)
        vector_intern(&events->long_names, &events->descriptions, (uintptr_t)name,
                      transcript_text(events->transcript, lines_trimmed(text)));
}

/* If the text is "NAME (UNIT)" as our export has it, or "NAME_(UNIT)" as Xdebug has, cuts it. */
static const char *take_unit(char *text)
{
    char *open = strrchr(text, '(');
    if (!open || open - text < 2 || !strchr(" _", open[-1]) || text[strlen(text) - 1] != ')')
        return NULL;
    text[strlen(text) - 1] = '\0';
    open[-1] = '\0';
    bool is_known = import_unit_named(open + 1).unit != UNIT_COUNT ||
                    !strcmp(open + 1, metric_unit_names[UNIT_COUNT]);
    return is_known ? open + 1 : NULL;
}

static void add_event(struct callgrind_events *events, const char *name)
{
    uint32_t described = map_get(&events->descriptions, (uintptr_t)name);
    AUTO_FREE char *text =
        xstrdup(described == MAP_ABSENT ? name : events->long_names.items[described]);
    const char *unit_name = take_unit(text);
    struct import_unit unit = import_unit_named(unit_name ?: name);
    struct profile_metric metric = {unit_name ? text : name, unit.unit, METHOD_SUMMED};
    if (!unit_name && unit.unit == UNIT_NANOSECONDS)
        metric.name = "time";
    if (!strcmp(name, "Ir"))
        metric = (struct profile_metric){"instructions", .method = METHOD_EXACT,
                                         .quantity = QUANTITY_INSTRUCTIONS, .counts_work = true};
    if (!strcmp(metric.name, metric_samples.name) && unit.unit == UNIT_COUNT)
        metric = metric_samples;
    metric.times = TIMES_NONE;
    weights_add_metric(&events->transcript->weights, metric);
    vector_push(&events->all, (struct callgrind_event){name, unit});
}

struct error *callgrind_events_list(struct callgrind_events *events, char *text)
{
    events->columns.count = 0;
    for (char *word, *rest; (word = strtok_r(text, " \t", &rest)); text = NULL) {
        const char *name = transcript_text(events->transcript, word);
        size_t number = 0;
        while (number < events->all.count && events->all.items[number].name != name)
            number++;
        if (MAX(number, events->columns.count) == CALLGRIND_MOST_EVENTS)
            return error_new("it has more than %d events", CALLGRIND_MOST_EVENTS);
        if (number == events->all.count)
            add_event(events, name);
        vector_push(&events->columns, number);
    }
    return events->columns.count ? NULL : error_new("it names no events");
}

static struct error *add_cost(struct callgrind_events *events, uint16_t number, uint32_t site,
                              bool is_call, uint64_t figure)
{
    struct callgrind_event *event = &events->all.items[number];
    /* Such as memory that was freed. Some tools print that as an unsigned number. */
    events->transcript->weights.metrics.items[number].is_left_out |= figure > INT64_MAX;
    uint64_t cost = figure > INT64_MAX ? 0 : import_unit_convert(event->unit, figure);
    if (!is_call && cost > INT64_MAX - event->self_total)
        return error_new("the costs of %s add up to more than %" PRId64, event->name, INT64_MAX);
    event->self_total += is_call ? 0 : cost;
    vector_fill_to(&event->costs, (size_t)site + 1);
    event->costs.items[site] += MIN(cost, INT64_MAX - event->costs.items[site]);
    return NULL;
}

struct error *callgrind_events_add(struct callgrind_events *events, uint32_t site, bool is_call,
                                   const char *text)
{
    for (size_t column = 0; *(text += strspn(text, " \t")); column++) {
        if (column == events->columns.count)
            return error_new("it has more costs than 'events:' has named");
        /* Cachegrind has a dot for 0. */
        char *end = (char *)text + (*text == '.');
        bool is_number = isdigit((uint8_t)text[*text == '-']);
        uint64_t figure = is_number ? strtoull(text, &end, text[1] == 'x' ? 16 : 10) : 0;
        if (end == text || (*end && !isblank((uint8_t)*end)))
            return error_new("a cost must be a whole number, not '%.*s'",
                             (int)MIN(strcspn(text, " \t"), SHOWN_SIZE), text);
        if (figure)
            TRY(add_cost(events, events->columns.items[column], site, is_call, figure));
        text = end;
    }
    return NULL;
}
