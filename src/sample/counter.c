#include "sample/counter.h"

#include <ctype.h>
#include <errno.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/vector.h"
#include "sample/counter_library.h"
#include "sample/perf/event.h"

const struct counters counters_default = {
    {{"samples", COUNTER_SAMPLES, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK}}, 1};

static enum counter_kind kind_of(uint32_t type, uint64_t config)
{
    if (type == PERF_TYPE_TRACEPOINT)
        return COUNTER_SCHEDULER;
    if (type != PERF_TYPE_SOFTWARE) {
        bool is_cycles = config == PERF_COUNT_HW_CPU_CYCLES || config == PERF_COUNT_HW_BUS_CYCLES ||
                         config == PERF_COUNT_HW_REF_CPU_CYCLES;
        return type == PERF_TYPE_HARDWARE && is_cycles ? COUNTER_CYCLES : COUNTER_HARDWARE;
    }
    if (config == PERF_COUNT_SW_CPU_CLOCK || config == PERF_COUNT_SW_TASK_CLOCK)
        return COUNTER_CLOCK;
    bool is_switch =
        config == PERF_COUNT_SW_CONTEXT_SWITCHES || config == PERF_COUNT_SW_CPU_MIGRATIONS;
    return is_switch ? COUNTER_SCHEDULER : COUNTER_SOFTWARE;
}

/* Gives `samples`, and then each common event. False past the last. */
static bool common_at(size_t number, struct counter *counter)
{
    if (number == 0) {
        *counter = counters_default.all[0];
        return true;
    }
    const struct common_event *event = &common_events[number - 1];
    *counter =
        (struct counter){"", kind_of(event->type, event->config), event->type, event->config};
    snprintf(counter->name, sizeof counter->name, "%s", event->metric.name ?: "");
    return event->metric.name;
}

static bool find_common(const char *name, struct counter *counter)
{
    struct counter known;
    for (size_t i = 0; common_at(i, &known); i++) {
        const char *alias = i ? common_events[i - 1].alias : NULL;
        if (strcmp(name, known.name) == 0 || (alias && strcmp(name, alias) == 0)) {
            *counter = known;
            return true;
        }
    }
    return false;
}

/* The processor's own number for an event, as in "r1a8". */
static bool find_raw(const char *name, struct counter *counter)
{
    size_t digits = *name == 'r' ? strspn(name + 1, "0123456789abcdef") : 0;
    if (!digits || digits > 2 * sizeof counter->config || name[1 + digits])
        return false;
    *counter = (struct counter){
        .kind = COUNTER_HARDWARE, .type = PERF_TYPE_RAW, .config = strtoull(name + 1, NULL, 16)};
    return true;
}

static struct error *find(const char *name, struct counter *counter)
{
    const char *colon = strchrnul(name, ':');
    bool skips_user = strcmp(colon, ":k") == 0, skips_kernel = strcmp(colon, ":u") == 0;
    AUTO_FREE char *stem = xformat("%.*s", (int)(colon - name), name);
    if ((!*colon || skips_user || skips_kernel) &&
        (find_common(stem, counter) || find_raw(stem, counter))) {
        counter->skips_user = skips_user;
        counter->skips_kernel = skips_kernel;
        return NULL;
    }
    struct error *error = counter_library_find(name, counter);
    if (error && (find_common(stem, counter) || find_raw(stem, counter))) {
        error_free(error);
        return error_advise(error_new("cannot read the event '%s'", name),
                            "its suffix can be ':u' or ':k'");
    }
    TRY(error);
    counter->kind = kind_of(counter->type, counter->config);
    return NULL;
}

/* In lower case, and without spaces. The caller frees it. */
static char *tidied(const char *text)
{
    char *tidy = xstrdup(text), *end = tidy;
    for (; *text; text++)
        if (!isspace((unsigned char)*text))
            *end++ = tolower((unsigned char)*text);
    *end = '\0';
    return tidy;
}

/* Cuts a trailing "/period=N/" off the name. */
static struct error *take_period(char *name, uint64_t *period)
{
    static const char term[] = "/period=";
    char *slash = strchr(name, '/'), *end = slash;
    if (!slash)
        return NULL;
    if (strncmp(slash, term, strlen(term)) == 0 && isdigit((unsigned char)slash[strlen(term)]))
        *period = strtoull(slash + strlen(term), &end, 10);
    if (!*period || *period > INT64_MAX || end[*end == '/'])
        return error_advise(error_new("cannot read the event '%s'", name),
                            "the only term is a period of at least 1, as in "
                            "'page-faults:u/period=100/', and a raw event is written as 'r1a8'");
    *slash = '\0';
    return NULL;
}

static struct error *too_many(void)
{
    return error_new("at most %d events can be recorded at once", COUNTERS_MAX);
}

struct error *counters_add(struct counters *counters, const char *text)
{
    AUTO_FREE char *name = tidied(text);
    struct counter counter = {0};
    uint64_t period = 0;
    TRY(take_period(name, &period));
    if (strlen(name) >= sizeof counter.name)
        return error_new("an event's name has at most %zu bytes", sizeof counter.name - 1);
    TRY(find(name, &counter));
    if (period && counter_is_clock(&counter))
        return error_advise(error_new("%s takes no period", name), "use -F");
    counter.period = period;
    snprintf(counter.name, sizeof counter.name, "%s", name);
    for (const struct counter *old = counters->all; old < counters->all + counters->count; old++)
        if (strcmp(old->name, name) == 0)
            return old->period == period ? NULL : error_new("%s is given two periods", name);
    if (counters->count == COUNTERS_MAX)
        return too_many();
    counters->all[counters->count++] = counter;
    return NULL;
}

struct error *counters_add_wall(struct counters *counters)
{
    if (counters_find(counters, COUNTER_SAMPLES) < 0)
        TRY(counters_add(counters, "samples"));
    if (counters->count == COUNTERS_MAX)
        return too_many();
    memmove(counters->all + 1, counters->all, counters->count++ * sizeof *counters->all);
    counters->all[0] =
        (struct counter){"wall", COUNTER_WALL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY};
    return NULL;
}

struct profile_metric counter_metric(const struct counter *counter)
{
    if (counter->kind == COUNTER_WALL)
        return metric_wall;
    struct profile_metric metric = {counter->name};
    if (counter->kind != COUNTER_SAMPLES)
        metric = metric_of_event(counter->name, counter->type, counter->config);
    else if (!counter->skips_user && !counter->skips_kernel) /* or it is not all the CPU time */
        metric = metric_samples;
    metric.skips_user = counter->skips_user;
    metric.skips_kernel = counter->skips_kernel;
    return metric;
}

int counters_find(const struct counters *counters, enum counter_kind kind)
{
    for (size_t i = 0; i < counters->count; i++)
        if (counters->all[i].kind == kind)
            return i;
    return -1;
}

/* A hold is itself a switch, which the scheduler's events would count. And whoever gives a period
 * wants just those samples, so no other may stand in for one. */
bool counters_allow_holds(const struct counters *counters, size_t metric)
{
    const struct counter *counter = &counters->all[metric];
    return counters_find(counters, COUNTER_SCHEDULER) < 0 && counter->kind != COUNTER_WALL &&
           !counter->period;
}

struct name_taker {
    void (*offer)(void *context, const char *name);
    void *context;
};

/* The library has the common names too, in capitals and as the kernel's header spells them. */
static void offer_if_uncommon(void *context, const char *name)
{
    const struct name_taker *taker = context;
    AUTO_FREE char *tidy = tidied(name);
    if (!find_common(tidy, &(struct counter){0}) && !strstr(name, "PERF_COUNT_"))
        taker->offer(taker->context, name);
}

void counter_each_name(void (*offer)(void *context, const char *name), void *context)
{
    offer(context, metric_samples.name);
    for (const struct common_event *event = common_events; event->metric.name; event++)
        offer(context, event->metric.name);
    counter_library_each_name(offer_if_uncommon, &(struct name_taker){offer, context});
}

struct perf_event_attr counter_attr(const struct counter *counter, uint64_t period_ns,
                                    bool with_kernel)
{
    struct perf_event_attr attr = perf_cpu_clock(counter->period ?: period_ns);
    attr.type = counter->type;
    attr.config = counter->config;
    attr.config1 = counter->config1;
    attr.config2 = counter->config2;
    attr.exclude_user = counter->skips_user;
    attr.exclude_kernel = counter->skips_kernel || !with_kernel;
    if (!counter->period && !counter_is_clock(counter)) {
        attr.freq = true;
        attr.sample_freq = MAX(SECOND / period_ns, 1);
    }
    return attr;
}

static bool needs_kernel(const struct counter *counter)
{
    return counter->kind == COUNTER_SCHEDULER || counter->skips_user;
}

/* Returns 0, or the errno. */
static int try_on_self(const struct counter *counter)
{
    struct perf_event_attr attr =
        counter_attr(counter, SECOND / 100, needs_kernel(counter) || perf_may_sample_kernel());
    AUTO_CLOSE int fd = perf_event_open(&attr, 0, -1);
    return fd < 0 ? errno : 0;
}

char *counter_usable_names(bool of_hardware)
{
    struct buffer text = {0};
    struct counter counter;
    for (size_t i = 0; common_at(i, &counter); i++) {
        if (counter_is_hardware(&counter) != of_hardware || try_on_self(&counter))
            continue;
        if (text.size)
            buffer_bytes(&text, ", ", 2);
        buffer_bytes(&text, counter.name, strlen(counter.name));
    }
    buffer_string(&text, "");
    return (char *)text.bytes;
}

struct error *counter_check(const struct counter *counter)
{
    int code = try_on_self(counter);
    if (!code)
        return NULL;
    if (needs_kernel(counter) && !perf_may_sample_kernel())
        return error_advise(
            error_new("%s happens in the kernel, which you may not sample", counter->name),
            "run 'sudo sysctl kernel.perf_event_paranoid=1'");
    AUTO_FREE char *hardware = counter_usable_names(true);
    AUTO_FREE char *software = counter_usable_names(false);
    if (counter_is_hardware(counter) && !*hardware)
        return error_advise(error_new("%s needs a hardware counter, and this machine has none that "
                                      "can sample (virtual machines often hide them)",
                                      counter->name),
                            "it has %s", software);
    return error_advise(error_new("this machine cannot sample %s (%s)", counter->name,
                                  code == ENOENT ? "no such counter" : strerror(code)),
                        "it has %s%s%s", hardware, *hardware ? ", " : "", software);
}
