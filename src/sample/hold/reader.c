#include "sample/hold/reader.h"

#include <poll.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "arch/host.h"
#include "base/clock.h"
#include "base/macros.h"
#include "sample/perf/record.h"

/* Has the scheduler run the calling thread as soon as it wakes, as far as this user may ask. */
struct hold_priority {
    bool is_real_time;
    uint64_t slice_ns, wanted_ns, longest_slice_ns;
};

/* From Linux 6.12 on, a thread that wakes with a shorter slice than the running one's takes its
 * CPU. This is the shortest that the kernel grants. */
static const uint64_t shortest_slice_ns = 100 * MICROSECOND;

/* The kernel's struct sched_attr, which the C library declares only from glibc 2.41 on. */
struct scheduling {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t runtime_ns, deadline_ns, period_ns;
};

static bool schedule_as(struct scheduling scheduling)
{
    scheduling.size = sizeof scheduling;
    return syscall(SYS_sched_setattr, 0, &scheduling, 0) == 0;
}

/* Asks for the wanted slice. For a moment when the thread can afford to lose its CPU. */
static void hold_priority_renew(struct hold_priority *priority)
{
    uint64_t slice_ns = priority->wanted_ns - priority->wanted_ns % (shortest_slice_ns / 2);
    if (priority->is_real_time || slice_ns == priority->slice_ns)
        return;
    priority->slice_ns = slice_ns;
    schedule_as((struct scheduling){
        .policy = SCHED_OTHER, .nice = getpriority(PRIO_PROCESS, 0), .runtime_ns = slice_ns});
}

/* The lowest real-time priority is above every ordinary thread, and disturbs no real-time one. */
static void hold_priority_claim(struct hold_priority *priority)
{
    struct scheduling usual = {0};
    syscall(SYS_sched_getattr, 0, &usual, sizeof usual, 0);
    *priority = (struct hold_priority){
        .longest_slice_ns = MAX(usual.runtime_ns, 2 * shortest_slice_ns) - shortest_slice_ns,
        .is_real_time = schedule_as((struct scheduling){.policy = SCHED_FIFO, .priority = 1}),
        .wanted_ns = shortest_slice_ns,
    };
    hold_priority_renew(priority);
}

/* Says how long the thread has just had to run without a break.
 * The slice grows at once, and shrinks slowly. It stays below the usual one. */
static void hold_priority_fit(struct hold_priority *priority, uint64_t run_ns)
{
    uint64_t wanted_ns = MAX(run_ns + run_ns / 2, priority->wanted_ns - priority->wanted_ns / 16);
    priority->wanted_ns = MIN(MAX(wanted_ns, shortest_slice_ns), priority->longest_slice_ns);
}

enum { STACK_SIZE = 256 << 10, COMPARED_SIZE = 4096 };

struct hold_reader {
    struct hold_reader_options options;
    struct perf_ring ring; /* a view */
    struct hold_priority priority;
    pthread_t thread;
    int quit_fd;
    struct buffer record;
    struct glimpse_plan glimpses; /* for the sample at hand */
    struct glimpser *glimpser;
};

/* Finds the last capture, and how much stack the kernel copied. An earlier one is of no use: a
 * thread has run on this CPU since. */
static bool find_sample(struct hold_reader *reader, struct event *sample, size_t *copied_size)
{
    struct perf_ring *ring = &reader->ring, last = {0};
    for (perf_ring_begin_view(ring); perf_ring_view_has_record(ring);
         ring->tail += perf_ring_header(ring).size)
        if (perf_record_has_stack(ring))
            last = *ring;
    if (!last.control)
        return false;
    reader->record.size = 0;
    *copied_size = perf_record_stack_size(&last);
    perf_record_copy(&last, COMPARED_SIZE, &reader->record);
    struct cursor cursor =
        cursor_over(reader->record.bytes, reader->record.size, HOST_IS_BIG_ENDIAN);
    return perf_record_read(&cursor, sample, &(uint64_t){0}) &&
           sample->capture.kind == CAPTURE_NATIVE;
}

static bool is_top_changed(const struct memory *kernels, const struct hold_copy *copy, size_t size)
{
    struct memory ours = hold_copy_memory(copy);
    return size && (!memory_in_window(&ours, kernels->start, size) ||
                    memcmp(ours.bytes, kernels->bytes, size) != 0);
}

/* Returns the recorder's backlog of copies, in bytes. */
static size_t make_copy(struct hold_reader *reader, const struct event *sample,
                        const struct hold_plan *plan, struct hold_report *report)
{
    /* A thread in the kernel may have its address space locked. It must then run on until it lets
     * go, and that had better be before the copy begins. */
    if (sample->capture.in_kernel)
        proc_read_memory(sample->tid, report->copy.pieces[0].start, &(char){0}, 1);
    size_t backlog = hold_exchange_borrow(reader->options.exchange, &report->copy);
    if (!report->copy.bytes)
        return backlog;
    /* Past the end of one of Go's small stacks lies another thread's. */
    const struct memory *kernels = &sample->capture.stack;
    size_t compared = kernels->size;
    if (plan->go.layout.is_known)
        compared = MIN(compared, report->copy.pieces[0].end - kernels->start);
    report->began_ns = clock_now_ns();
    hold_copy_read(&report->copy, sample->tid);
    report->is_top_changed = is_top_changed(kernels, &report->copy, compared);
    return backlog;
}

static size_t read_thread(void *sample, uint64_t address, void *out, size_t size)
{
    return proc_read_memory(((const struct event *)sample)->tid, address, out, size);
}

static size_t gather_thread(void *sample, const struct iovec *pieces, size_t count, void *out)
{
    return proc_gather_memory(((const struct event *)sample)->tid, pieces, count, out);
}

static void take_glimpse(struct hold_reader *reader, const struct event *sample,
                         struct hold_subject *subject, struct hold_report *report)
{
    struct glimpsed_thread thread = {host_arch,
                                     sample->pid,
                                     sample->tid,
                                     &sample->capture.registers,
                                     hold_copy_stack_end(&report->copy, &subject->mappings),
                                     {read_thread, (void *)sample, gather_thread},
                                     &subject->hints};
    reader->glimpser = reader->glimpser ?: xcalloc(1, sizeof *reader->glimpser);
    struct glimpse_bytes taken = glimpser_take(reader->glimpser, &reader->glimpses, &thread);
    report->glimpse = (struct glimpse_bytes){xcopy(taken.bytes, taken.size), taken.size};
}

/* A glimpse goes with a walk of the same moment, and so needs a copy of the stack too. */
static size_t plan_spans(const struct hold_reader *reader, const struct event *sample,
                         struct hold_subject *subject, uint64_t copied_end,
                         struct memory_span spans[HOLD_SPANS])
{
    const struct hold_plan *plan = &subject->plan;
    uint64_t sp = sample->capture.stack.start;
    size_t count;
    struct go_search search = {&plan->go,
                               host_arch,
                               &sample->capture.registers,
                               {read_thread, (void *)sample},
                               plan->go_clue,
                               &subject->mappings.g0,
                               copied_end,
                               plan->reach};
    if (!plan->go.layout.is_known || !go_spans_find(&search, spans, &count))
        count = hold_plan_spans(plan, sp, copied_end, spans);
    if (count || !reader->glimpses.count)
        return count;
    bool is_below_root = sp < plan->root && plan->root <= copied_end;
    spans[0] = (struct memory_span){
        sp, sp, is_below_root ? MIN(MAX(plan->root, sp + COMPARED_SIZE), copied_end) : copied_end};
    return 1;
}

static bool adds_nothing(const struct hold_reader *reader, const struct hold_copy *copy,
                         uint64_t copied_end)
{
    return !reader->glimpses.count && copy->count == 1 && copy->pieces[0].end <= copied_end;
}

static enum hold_outcome follow_plan(struct hold_reader *reader, const struct event *sample,
                                     size_t copied_size, struct hold_subject *subject,
                                     struct hold_report *report)
{
    uint64_t copied_end = sample->capture.stack.start + copied_size;
    struct memory_span spans[HOLD_SPANS];
    struct hold_copy *copy = &report->copy;
    size_t count = plan_spans(reader, sample, subject, copied_end, spans);
    hold_copy_lay_out(copy, spans, count, sample->tid, &subject->mappings, false);
    bool calls_for_copy = count && !adds_nothing(reader, copy, copied_end);
    if (!hold_pace_is_turn(&subject->pace, calls_for_copy, report->woken_ns,
                           reader->options.interval_ns))
        return calls_for_copy ? HOLD_SKIPPED : HOLD_NEEDLESS;

    uint64_t start_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    hold_copy_lay_out(copy, spans, count, sample->tid, &subject->mappings, true);
    bool is_needless = adds_nothing(reader, copy, copied_end);
    size_t backlog =
        copy->count && !is_needless ? make_copy(reader, sample, &subject->plan, report) : 0;
    if (copy->bytes && reader->glimpses.count)
        take_glimpse(reader, sample, subject, report);
    uint64_t cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
    hold_pace_count_copy(&subject->pace, cost_ns, backlog);
    hold_priority_fit(&reader->priority, cost_ns);
    return is_needless ? HOLD_NEEDLESS : HOLD_UNPROVEN;
}

static void serve(struct hold_reader *reader)
{
    struct hold_report report = {.woken_ns = clock_now_ns()};
    struct event sample;
    size_t copied_size;
    if (!find_sample(reader, &sample, &copied_size))
        return;
    report.pid = sample.pid;
    report.tid = sample.tid;
    report.sample_ns = sample.time_ns;
    struct hold_subject subject = hold_exchange_subject(reader->options.exchange, sample.tid);
    if (subject.mappings.failures != subject.plan.failures)
        subject.mappings = (struct hold_mappings){.failures = subject.plan.failures};
    if (!subject.plan.go.layout.is_known && sample.tid != sample.pid)
        subject.plan.go = hold_exchange_subject(reader->options.exchange, sample.pid).plan.go;
    hold_exchange_glimpses(reader->options.exchange, sample.pid, &reader->glimpses);
    report.outcome = follow_plan(reader, &sample, copied_size, &subject, &report);
    hold_exchange_post(reader->options.exchange, &report, &subject);
}

static void *keep_reading(void *context)
{
    struct hold_reader *reader = context;
    pthread_setname_np(pthread_self(), "reader");
    hold_priority_claim(&reader->priority);
    struct pollfd watched[] = {{reader->quit_fd, POLLIN}, {reader->ring.fd, POLLIN}};
    while (poll(watched, COUNT_OF(watched), -1), !watched[0].revents) {
        serve(reader);
        hold_priority_renew(&reader->priority);
        if (perf_ring_backlog(&reader->ring) > reader->ring.size / 2)
            eventfd_write(reader->options.drain_fd, 1);
    }
    return NULL;
}

static bool start_pinned(struct hold_reader *reader)
{
    int cpu = reader->ring.cpu;
    size_t size = CPU_ALLOC_SIZE(cpu + 1);
    AUTO_FREE cpu_set_t *cpus = xcalloc(1, size);
    CPU_SET_S(cpu, size, cpus);
    pthread_attr_t attr;
    pthread_attr_init(&attr);
    pthread_attr_setstacksize(&attr, STACK_SIZE);
    bool has_started = pthread_attr_setaffinity_np(&attr, size, cpus) == 0 &&
                       pthread_create(&reader->thread, &attr, keep_reading, reader) == 0;
    pthread_attr_destroy(&attr);
    return has_started;
}

static void free_reader(struct hold_reader *reader)
{
    close_indirect(&reader->quit_fd);
    buffer_deinit(&reader->record);
    free(reader->glimpser);
    free(reader);
}

struct hold_reader *hold_reader_start(const struct perf_ring *ring,
                                      const struct hold_reader_options *options)
{
    struct hold_reader *reader = xmalloc(sizeof *reader);
    *reader =
        (struct hold_reader){*options, perf_ring_view(ring), .quit_fd = eventfd(0, EFD_CLOEXEC)};
    if (reader->quit_fd >= 0 && start_pinned(reader))
        return reader;
    free_reader(reader);
    return NULL;
}

void hold_reader_end(struct hold_reader *reader)
{
    /* A real-time thread may be keeping its CPU from it. */
    cpu_set_t anywhere;
    memset(&anywhere, 0xff, sizeof anywhere);
    pthread_setaffinity_np(reader->thread, sizeof anywhere, &anywhere);
    eventfd_write(reader->quit_fd, 1);
    pthread_join(reader->thread, NULL);
    free_reader(reader);
}
