#include "sample/perf/events.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>

#include "linux/vitals.h"
#include "sample/perf/record.h"

enum event_role {
    ROLE_CAPTURES,
    ROLE_SILENT,    /* captures that have a twin */
    ROLE_WAKING,    /* that twin */
    ROLE_REGISTERS, /* of threads that leave their CPUs, while the twins are on */
    ROLE_NOTICES,
    ROLE_CLOCK, /* only counts CPU time, where no counter does */
};

struct perf_descriptor {
    int fd;
    enum event_role role;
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

struct error *perf_events_init(struct perf_events *events, const struct perf_plan *plan)
{
    *events = (struct perf_events){.plan = *plan,
                                   .sees_kernel = perf_may_sample_kernel(),
                                   .is_enabled = plan->start == PERF_START_AT_EXEC};
    for (size_t metric = 0; metric < plan->counters->count; metric++)
        events->waking_count += has_twin(plan, metric);
    events->is_waking = events->waking_count;
    return perf_rings_init(&events->rings, capture_interval_ns(plan));
}

void perf_events_deinit(struct perf_events *events)
{
    VECTOR_EACH(descriptor, &events->all)
        close(descriptor->fd);
    vector_deinit(&events->all);
    map_deinit(&events->numbers);
    map_deinit(&events->first_heard);
    perf_rings_deinit(&events->rings);
}

static bool has_turn(const struct perf_events *events, enum event_role role)
{
    bool is_for_holds = role == ROLE_WAKING || role == ROLE_REGISTERS;
    return events->is_waking ? role != ROLE_SILENT : !is_for_holds;
}

static int open_event(const struct perf_events *events, struct perf_event_attr attr, pid_t tid,
                      int cpu)
{
    bool is_by_cpu = scope_is_by_cpu(events->plan.scope);
    attr.inherit = !is_by_cpu;
    attr.exclude_idle = is_by_cpu && attr.type == PERF_TYPE_SOFTWARE;
    return is_by_cpu ? perf_event_open_on_cpu(&attr, events->cgroup_fd, cpu)
                     : perf_event_open(&attr, tid, cpu);
}

/* Without a ring, the perf event only counts, on all CPUs. */
static struct error *add_descriptor(struct perf_events *events, struct perf_descriptor descriptor,
                                    struct perf_event_attr attr, pid_t tid,
                                    const struct perf_ring *ring)
{
    int cpu = descriptor.cpu = ring ? ring->cpu : -1;
    if (descriptor.role != ROLE_NOTICES)
        attr.enable_on_exec =
            events->plan.start == PERF_START_AT_EXEC && has_turn(events, descriptor.role);
    attr.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING | PERF_FORMAT_LOST;
    descriptor.fd = open_event(events, attr, tid, cpu);
    if (descriptor.fd < 0 && errno == EINVAL) {
        attr.read_format &= ~PERF_FORMAT_LOST; /* it came with Linux 6.0 */
        descriptor.fd = open_event(events, attr, tid, cpu);
    }
    /* Where cores differ, only some have a counter. It is scaled as if it had taken turns. */
    if (descriptor.fd < 0)
        return errno == ENOENT ? NULL : error_from_errno("perf_event_open failed");
    vector_push(&events->all, descriptor);
    uint64_t id;
    if (ioctl(descriptor.fd, PERF_EVENT_IOC_ID, &id) != 0 ||
        (ring && !perf_ring_connect(ring, descriptor.fd)))
        return error_from_errno("cannot connect an event to its buffer");
    map_set(&events->numbers, id, events->all.count - 1);
    return NULL;
}

static struct perf_event_attr event_for(const struct perf_events *events,
                                        const struct counter *counter)
{
    if (counter->kind == COUNTER_WALL)
        return events->sees_kernel ? perf_switch_event_with_registers() : perf_switch_event();
    return perf_capture_event(counter_attr(counter, events->plan.period_ns, events->sees_kernel),
                              events->rings.copy_size);
}

static struct error *add_captures(struct perf_events *events, pid_t tid,
                                  const struct perf_ring *ring)
{
    const struct perf_plan *plan = &events->plan;
    for (size_t metric = 0; metric < plan->counters->count; metric++) {
        struct perf_event_attr attr = event_for(events, &plan->counters->all[metric]);
        enum event_role role = has_twin(plan, metric) ? ROLE_SILENT : ROLE_CAPTURES;
        TRY(add_descriptor(events, (struct perf_descriptor){.role = role, .metric = metric}, attr,
                           tid, ring));
    }
    return NULL;
}

static struct error *add_twins(struct perf_events *events, pid_t tid, const struct perf_ring *ring)
{
    const struct perf_plan *plan = &events->plan;
    size_t count_before = events->all.count;
    for (size_t metric = 0; metric < plan->counters->count; metric++) {
        if (!has_twin(plan, metric))
            continue;
        struct perf_event_attr attr = event_for(events, &plan->counters->all[metric]);
        attr.wakeup_events = 1;
        attr.context_switch = events->all.count == count_before;
        TRY(add_descriptor(events, (struct perf_descriptor){.role = ROLE_WAKING, .metric = metric},
                           attr, tid, ring));
    }
    if (!events->waking_count || !events->sees_kernel)
        return NULL;
    struct perf_event_attr attr = perf_switch_event_with_registers();
    attr.context_switch = false;
    return add_descriptor(events, (struct perf_descriptor){.role = ROLE_REGISTERS}, attr, tid,
                          ring);
}

static struct error *add_notices(struct perf_events *events, pid_t tid,
                                 const struct perf_ring *ring)
{
    struct perf_event_attr attr = perf_notice_event();
    attr.enable_on_exec = attr.disabled = !events->plan.is_running;
    return add_descriptor(events, (struct perf_descriptor){.role = ROLE_NOTICES}, attr, tid, ring);
}

static struct error *add_clock(struct perf_events *events, pid_t tid, const struct perf_ring *ring)
{
    if (find_clock(events->plan.counters) >= 0)
        return NULL;
    struct perf_event_attr attr = perf_quiet_event();
    attr.config = PERF_COUNT_SW_CPU_CLOCK;
    return add_descriptor(events, (struct perf_descriptor){.role = ROLE_CLOCK}, attr, tid, ring);
}

static struct error *add_to_rings(struct perf_events *events, pid_t tid)
{
    VECTOR_EACH(ring, &events->rings.all) {
        if (ring->is_for_notices) {
            TRY(add_notices(events, tid, ring));
        } else {
            TRY(add_captures(events, tid, ring));
            TRY(add_twins(events, tid, ring));
        }
    }
    return NULL;
}

struct error *perf_events_add(struct perf_events *events, pid_t tid)
{
    return add_to_rings(events, tid) ?: add_clock(events, tid, NULL);
}

static bool is_of_machine(const struct perf_events *events)
{
    return events->plan.scope && events->plan.scope->kind == SCOPE_MACHINE;
}

struct error *perf_events_add_cpus(struct perf_events *events)
{
    const char *folder = is_of_machine(events) ? NULL : events->plan.scope->cgroup;
    AUTO_CLOSE int fd = events->cgroup_fd = folder ? open(folder, O_RDONLY | O_CLOEXEC) : -1;
    if (folder && fd < 0)
        return error_from_errno("cannot open %s", folder);
    TRY(perf_check_cpu_access(fd));
    VECTOR_EACH(ring, &events->rings.all)
        if (!ring->is_for_notices)
            TRY(add_clock(events, 0, ring));
    return add_to_rings(events, 0);
}

/* The CPU time that the machine has used while the events were enabled. */
static uint64_t machine_cpu_ns(const struct perf_events *events)
{
    uint64_t now_ns = events->is_enabled ? vitals_machine_busy_ns() : 0;
    return events->busy_ns + now_ns - MIN(events->busy_at_enabling_ns, now_ns);
}

static void command_events(const struct perf_events *events)
{
    VECTOR_EACH(descriptor, &events->all) {
        bool is_on = events->is_enabled && has_turn(events, descriptor->role);
        if (descriptor->role != ROLE_NOTICES)
            ioctl(descriptor->fd, is_on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
    }
}

void perf_events_enable(struct perf_events *events, bool is_enabled)
{
    if (is_of_machine(events)) {
        events->busy_ns = machine_cpu_ns(events);
        events->busy_at_enabling_ns = vitals_machine_busy_ns();
    }
    events->is_enabled = is_enabled;
    command_events(events);
}

void perf_events_set_waking(struct perf_events *events, bool is_waking)
{
    events->is_waking = is_waking;
    command_events(events);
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

static void forget_hearings(struct perf_events *events, pid_t tid)
{
    VECTOR_EACH(ring, &events->rings.all)
        for (size_t i = 0; i < 2 * events->plan.counters->count; i++)
            map_remove(&events->first_heard, hearing_key(tid, ring->cpu, i / 2, i % 2));
}

static bool label_capture(struct perf_events *events, uint32_t number, struct event *event)
{
    const struct perf_descriptor *descriptor = &events->all.items[number];
    struct capture *capture = &event->capture;
    capture->metric = descriptor->metric;
    capture->weight = weight_of(&events->plan, descriptor->metric, capture->weight);
    capture->wakes_reader = descriptor->role == ROLE_WAKING;
    uint64_t key =
        hearing_key(event->tid, descriptor->cpu, descriptor->metric, capture->wakes_reader);
    if (!events->may_repeat || map_intern(&events->first_heard, key, number) == number)
        return true;
    bool is_clock = counter_is_clock(&events->plan.counters->all[descriptor->metric]);
    events->repeated[descriptor->metric] += is_clock ? events->plan.period_ns : capture->weight;
    return false;
}

/* A notice does no harm if it comes twice. */
bool perf_events_label(struct perf_events *events, uint64_t id, struct event *event,
                       struct perf_label *label)
{
    *label = (struct perf_label){0};
    if (events->may_repeat && (event->kind == EVENT_FORK || event->kind == EVENT_EXIT))
        forget_hearings(events, event->tid);
    if (event->kind != EVENT_CAPTURE && event->kind != EVENT_SWITCH)
        return true;
    uint32_t number = map_get(&events->numbers, id);
    if (number == MAP_ABSENT)
        return false;
    const struct perf_descriptor *descriptor = &events->all.items[number];
    label->cpu = descriptor->cpu;
    label->is_evidence = descriptor->role == ROLE_REGISTERS ||
                         (descriptor->role == ROLE_WAKING && event->kind == EVENT_SWITCH);
    return label->is_evidence || event->kind == EVENT_SWITCH ||
           label_capture(events, number, event);
}

/* A counter's share of the time stays what it was. */
static void leave_out_idle_time(const struct perf_events *events, struct source_counts *counts)
{
    uint64_t all_ns = MAX(counts->cpu_ns, 1);
    counts->cpu_ns = machine_cpu_ns(events);
    for (size_t i = 0; i < events->plan.counters->count; i++) {
        struct profile_counting *counting = &counts->counters[i];
        counting->counted_ns = (unsigned __int128)counting->counted_ns * counts->cpu_ns / all_ns;
        if (counter_is_clock(&events->plan.counters->all[i]))
            counting->count = counts->cpu_ns;
    }
}

/* A ring reports a loss only before its next record. A reading includes the rest. */
struct source_counts perf_events_count(const struct perf_events *events)
{
    const struct counters *counters = events->plan.counters;
    struct source_counts counts = {0};
    VECTOR_EACH(descriptor, &events->all) {
        struct {
            uint64_t value, running_ns, lost;
        } reading = {0};
        if (read(descriptor->fd, &reading, sizeof reading) < 0)
            continue;
        if (descriptor->role == ROLE_NOTICES) {
            counts.lost_notices += reading.lost;
        } else if (descriptor->role == ROLE_CLOCK) {
            counts.cpu_ns += reading.value;
        } else if (descriptor->role != ROLE_REGISTERS) {
            counts.lost_captures += reading.lost;
            counts.counters[descriptor->metric].count += reading.value;
            counts.counters[descriptor->metric].counted_ns += reading.running_ns;
        }
    }
    for (size_t i = 0; i < counters->count; i++)
        counts.counters[i].count -= MIN(events->repeated[i], counts.counters[i].count);
    if (find_clock(counters) >= 0)
        counts.cpu_ns = counts.counters[find_clock(counters)].count;
    if (is_of_machine(events))
        leave_out_idle_time(events, &counts);
    /* The kernel's own "time enabled" is of no use: an event is for one CPU, and that is for all.
     */
    for (size_t i = 0; i < counters->count; i++) {
        counts.counters[i].wanted_ns = counts.cpu_ns;
        if (!counter_is_hardware(&counters->all[i]))
            counts.counters[i].counted_ns = counts.cpu_ns;
    }
    return counts;
}
