#include "sample/perf/feeds.h"

#include <errno.h>
#include <sys/ioctl.h>

#include "sample/perf/record.h"

enum feed_role {
    FEED_CAPTURES,
    FEED_SILENT,    /* captures that have a twin */
    FEED_WAKING,    /* that twin */
    FEED_REGISTERS, /* of threads that leave their CPUs, while the twins are on */
    FEED_NOTICES,
    FEED_CLOCK, /* only counts CPU time, where no counter does */
};

struct perf_feed {
    int fd;
    enum feed_role role;
    uint16_t metric; /* of captures */
    int cpu;
};

/* The first counter that counts CPU time, or -1. */
static int find_clock(const struct counters *counters)
{
    int samples = counters_find(counters, COUNTER_SAMPLES);
    return samples >= 0 ? samples : counters_find(counters, COUNTER_CLOCK);
}

/* A counter with a period of its own may fire at any rate. */
static uint64_t capture_interval_ns(const struct perf_plan *plan)
{
    for (size_t i = 0; i < plan->counters->count; i++)
        if (plan->counters->all[i].period)
            return 0;
    return plan->period_ns / MAX(plan->counters->count, 1);
}

static bool has_twin(const struct perf_plan *plan, size_t metric)
{
    return plan->may_hold && counters_allow_holds(plan->counters, metric);
}

struct error *perf_feeds_init(struct perf_feeds *feeds, const struct perf_plan *plan)
{
    *feeds = (struct perf_feeds){.plan = *plan,
                                 .sees_kernel = perf_may_sample_kernel(),
                                 .is_enabled = plan->start == PERF_START_AT_EXEC};
    for (size_t metric = 0; metric < plan->counters->count; metric++)
        feeds->waking_count += has_twin(plan, metric);
    feeds->is_waking = feeds->waking_count;
    return perf_rings_init(&feeds->rings, capture_interval_ns(plan));
}

void perf_feeds_deinit(struct perf_feeds *feeds)
{
    VECTOR_EACH(feed, &feeds->all)
        close(feed->fd);
    vector_deinit(&feeds->all);
    map_deinit(&feeds->numbers);
    map_deinit(&feeds->first_heard);
    perf_rings_deinit(&feeds->rings);
}

static bool has_turn(const struct perf_feeds *feeds, enum feed_role role)
{
    bool is_for_holds = role == FEED_WAKING || role == FEED_REGISTERS;
    return feeds->is_waking ? role != FEED_SILENT : !is_for_holds;
}

/* Without a ring, the feed only counts, on all CPUs. */
static struct error *add_feed(struct perf_feeds *feeds, struct perf_feed feed,
                              struct perf_event_attr attr, pid_t tid, const struct perf_ring *ring)
{
    int cpu = feed.cpu = ring ? ring->cpu : -1;
    attr.inherit = true;
    if (feed.role != FEED_NOTICES)
        attr.enable_on_exec = feeds->plan.start == PERF_START_AT_EXEC && has_turn(feeds, feed.role);
    attr.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING | PERF_FORMAT_LOST;
    feed.fd = perf_event_open(&attr, tid, cpu);
    if (feed.fd < 0 && errno == EINVAL) {
        attr.read_format &= ~PERF_FORMAT_LOST; /* it came with Linux 6.0 */
        feed.fd = perf_event_open(&attr, tid, cpu);
    }
    /* Where cores differ, only some have a counter. It is scaled as if it had taken turns. */
    if (feed.fd < 0)
        return errno == ENOENT ? NULL : error_from_errno("perf_event_open failed");
    vector_push(&feeds->all, feed);
    uint64_t id;
    if (ioctl(feed.fd, PERF_EVENT_IOC_ID, &id) != 0 || (ring && !perf_ring_connect(ring, feed.fd)))
        return error_from_errno("cannot connect an event to its buffer");
    map_set(&feeds->numbers, id, feeds->all.count - 1);
    return NULL;
}

static struct perf_event_attr event_for(const struct perf_feeds *feeds,
                                        const struct counter *counter)
{
    if (counter->kind == COUNTER_WALL)
        return feeds->sees_kernel ? perf_switch_event_with_registers() : perf_switch_event();
    return perf_capture_event(counter_attr(counter, feeds->plan.period_ns, feeds->sees_kernel),
                              feeds->rings.copy_size);
}

static struct error *add_captures(struct perf_feeds *feeds, pid_t tid, const struct perf_ring *ring)
{
    const struct perf_plan *plan = &feeds->plan;
    for (size_t metric = 0; metric < plan->counters->count; metric++) {
        struct perf_event_attr attr = event_for(feeds, &plan->counters->all[metric]);
        enum feed_role role = has_twin(plan, metric) ? FEED_SILENT : FEED_CAPTURES;
        TRY(add_feed(feeds, (struct perf_feed){.role = role, .metric = metric}, attr, tid, ring));
    }
    return NULL;
}

static struct error *add_twins(struct perf_feeds *feeds, pid_t tid, const struct perf_ring *ring)
{
    const struct perf_plan *plan = &feeds->plan;
    size_t count_before = feeds->all.count;
    for (size_t metric = 0; metric < plan->counters->count; metric++) {
        if (!has_twin(plan, metric))
            continue;
        struct perf_event_attr attr = event_for(feeds, &plan->counters->all[metric]);
        attr.wakeup_events = 1;
        attr.context_switch = feeds->all.count == count_before;
        TRY(add_feed(feeds, (struct perf_feed){.role = FEED_WAKING, .metric = metric}, attr, tid,
                     ring));
    }
    if (!feeds->waking_count || !feeds->sees_kernel)
        return NULL;
    struct perf_event_attr attr = perf_switch_event_with_registers();
    attr.context_switch = false;
    return add_feed(feeds, (struct perf_feed){.role = FEED_REGISTERS}, attr, tid, ring);
}

static struct error *add_notices(struct perf_feeds *feeds, pid_t tid, const struct perf_ring *ring)
{
    struct perf_event_attr attr = perf_notice_event();
    attr.enable_on_exec = attr.disabled = !feeds->plan.is_running;
    return add_feed(feeds, (struct perf_feed){.role = FEED_NOTICES}, attr, tid, ring);
}

struct error *perf_feeds_add(struct perf_feeds *feeds, pid_t tid)
{
    VECTOR_EACH(ring, &feeds->rings.all) {
        if (ring->is_for_notices) {
            TRY(add_notices(feeds, tid, ring));
        } else {
            TRY(add_captures(feeds, tid, ring));
            TRY(add_twins(feeds, tid, ring));
        }
    }
    if (find_clock(feeds->plan.counters) >= 0)
        return NULL;
    struct perf_event_attr attr = perf_quiet_event();
    attr.config = PERF_COUNT_SW_CPU_CLOCK;
    return add_feed(feeds, (struct perf_feed){.role = FEED_CLOCK}, attr, tid, NULL);
}

static void command_feeds(const struct perf_feeds *feeds)
{
    VECTOR_EACH(feed, &feeds->all) {
        bool is_on = feeds->is_enabled && has_turn(feeds, feed->role);
        if (feed->role != FEED_NOTICES)
            ioctl(feed->fd, is_on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
    }
}

void perf_feeds_enable(struct perf_feeds *feeds, bool is_enabled)
{
    feeds->is_enabled = is_enabled;
    command_feeds(feeds);
}

void perf_feeds_set_waking(struct perf_feeds *feeds, bool is_waking)
{
    feeds->is_waking = is_waking;
    command_feeds(feeds);
}

/* `reported` is what the kernel gave as the sample's period. */
static uint64_t weight_of(const struct perf_plan *plan, uint16_t metric, uint64_t reported)
{
    const struct counter *counter = &plan->counters->all[metric];
    if (counter_is_clock(counter))
        return counter->kind == COUNTER_SAMPLES ? 1 : plan->period_ns;
    return counter->period ?: reported;
}

static uint64_t hearing_key(pid_t tid, int cpu, uint16_t metric, bool is_twin)
{
    return map_pair(tid, (cpu * COUNTERS_MAX + metric) * 2 + is_twin);
}

static void forget_hearings(struct perf_feeds *feeds, pid_t tid)
{
    VECTOR_EACH(ring, &feeds->rings.all)
        for (size_t i = 0; i < 2 * feeds->plan.counters->count; i++)
            map_remove(&feeds->first_heard, hearing_key(tid, ring->cpu, i / 2, i % 2));
}

static bool label_capture(struct perf_feeds *feeds, uint32_t number, struct event *event)
{
    const struct perf_feed *feed = &feeds->all.items[number];
    struct capture *capture = &event->capture;
    capture->metric = feed->metric;
    capture->weight = weight_of(&feeds->plan, feed->metric, capture->weight);
    capture->wakes_reader = feed->role == FEED_WAKING;
    uint64_t key = hearing_key(event->tid, feed->cpu, feed->metric, capture->wakes_reader);
    if (!feeds->may_repeat || map_intern(&feeds->first_heard, key, number) == number)
        return true;
    bool is_clock = counter_is_clock(&feeds->plan.counters->all[feed->metric]);
    feeds->repeated[feed->metric] += is_clock ? feeds->plan.period_ns : capture->weight;
    return false;
}

/* A notice does no harm if it comes twice. */
bool perf_feeds_label(struct perf_feeds *feeds, uint64_t id, struct event *event,
                      struct perf_label *label)
{
    *label = (struct perf_label){0};
    if (feeds->may_repeat && (event->kind == EVENT_FORK || event->kind == EVENT_EXIT))
        forget_hearings(feeds, event->tid);
    if (event->kind != EVENT_CAPTURE && event->kind != EVENT_SWITCH)
        return true;
    uint32_t number = map_get(&feeds->numbers, id);
    if (number == MAP_ABSENT)
        return false;
    const struct perf_feed *feed = &feeds->all.items[number];
    label->cpu = feed->cpu;
    label->is_evidence =
        feed->role == FEED_REGISTERS || (feed->role == FEED_WAKING && event->kind == EVENT_SWITCH);
    return label->is_evidence || event->kind == EVENT_SWITCH || label_capture(feeds, number, event);
}

/* A ring reports a loss only before its next record. A reading includes the rest. */
struct source_counts perf_feeds_count(const struct perf_feeds *feeds)
{
    const struct counters *counters = feeds->plan.counters;
    struct source_counts counts = {0};
    VECTOR_EACH(feed, &feeds->all) {
        struct {
            uint64_t value, running_ns, lost;
        } reading = {0};
        if (read(feed->fd, &reading, sizeof reading) < 0)
            continue;
        if (feed->role == FEED_NOTICES) {
            counts.lost_notices += reading.lost;
        } else if (feed->role == FEED_CLOCK) {
            counts.cpu_ns += reading.value;
        } else if (feed->role != FEED_REGISTERS) {
            counts.lost_captures += reading.lost;
            counts.counters[feed->metric].count += reading.value;
            counts.counters[feed->metric].counted_ns += reading.running_ns;
        }
    }
    for (size_t i = 0; i < counters->count; i++)
        counts.counters[i].count -= MIN(feeds->repeated[i], counts.counters[i].count);
    if (find_clock(counters) >= 0)
        counts.cpu_ns = counts.counters[find_clock(counters)].count;
    /* The kernel's own "time enabled" is of no use: a feed is for one CPU, and that is for all. */
    for (size_t i = 0; i < counters->count; i++) {
        counts.counters[i].wanted_ns = counts.cpu_ns;
        if (!counter_is_hardware(&counters->all[i]))
            counts.counters[i].counted_ns = counts.cpu_ns;
    }
    return counts;
}
