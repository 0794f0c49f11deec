#include "import/perf/event_name.h"

#include <string.h>

#include "base/macros.h"

static void set(char part[PERF_EVENT_NAME_SIZE], const char *text, size_t length)
{
    length = MIN(length, PERF_EVENT_NAME_SIZE - 1);
    memmove(part, text, length);
    part[length] = '\0';
}

/* The kernel's names for the counters of Intel's, Arm's and Apple's cores. */
static bool is_core(const char *unit)
{
    static const char *const starts[] = {"cpu/", "cpu_", "armv", "apple_"};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (strncmp(unit, starts[i], strlen(starts[i])) == 0)
            return true;
    return false;
}

static const struct common_event *common_named(const char *name)
{
    for (const struct common_event *event = common_events; event->metric.name; event++)
        if (!strcmp(event->metric.name, name) || (event->alias && !strcmp(event->alias, name)))
            return event;
    return NULL;
}

static bool are_modifiers(const char *text)
{
    return !text[strspn(text, "ukhHGIpPSDWebRX")];
}

/* "CORE/NAME,TERMS/MODIFIERS" or "NAME/TERMS/MODIFIERS". */
static void split_at_slashes(struct perf_event_name *parts, const char *text)
{
    const char *first = strchr(text, '/'), *last = strrchr(text, '/');
    if (first == last || !are_modifiers(last + 1))
        return;
    const char *inner = first + 1, *comma = inner + strcspn(inner, ",/");
    set(parts->modifiers, last + 1, strlen(last + 1));
    set(parts->name, text, first - text);
    if (common_named(parts->name)) {
        set(parts->terms, inner, last - inner);
    } else if (is_core(text) && comma != inner && !memchr(inner, '=', comma - inner)) {
        set(parts->core, text, first - text);
        set(parts->name, inner, comma - inner);
        set(parts->terms, comma, last - comma);
    } else {
        set(parts->name, text, last + 1 - text);
    }
}

struct perf_event_name perf_event_name_split(const char *text)
{
    struct perf_event_name parts = {0};
    set(parts.name, text, strlen(text));
    split_at_slashes(&parts, text);
    char *colon = strrchr(parts.name, ':');
    if (colon && colon != parts.name && are_modifiers(colon + 1)) {
        set(parts.modifiers, colon + 1, strlen(colon + 1));
        *colon = '\0';
    }
    parts.common = common_named(parts.name);
    if (parts.common)
        set(parts.name, parts.common->metric.name, strlen(parts.common->metric.name));
    return parts;
}
