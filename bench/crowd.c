/* crowd CPUS PROCESSES STARTS SECONDS HZ: replays to a recorder what `record --all` would get from
 * a busy machine, with STARTS new processes each second; 0 Hz is the default rate. Prints the rate,
 * the share of one core that the recorder took, its peak memory in MB, and the share of whole
 * stacks.
 *
 * The samples are real ones of this program. The processes are real too, so that /proc costs what
 * it would, but they only sleep. For every 50 there is a copy of the program to read. */
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "linux/proc.h"
#include "linux/rlimits.h"
#include "record/sources.h"
#include "sample/perf/events.h"
#include "sample/perf/record.h"

enum {
    PROCESSES_PER_PROGRAM = 50,
    SLEEPER_STACK_SIZE = 512,
    MODELS = 256,
    DEEPEST = 40,
    STEPS_PER_SECOND = 20,
    RING_SIZE = 256 << 10
};
enum { WORD = sizeof(uint64_t), IDS_AT = 2 * WORD, TIME_AT = 3 * WORD };

static struct {
    VECTOR(struct buffer) samples;   /* as the kernel writes them */
    VECTOR(struct mapping) mappings; /* the program's first */
    VECTOR(struct mapping) programs; /* copies of that one */
} model;

static struct {
    struct perf_rings rings;
    struct buffer queue;
    VECTOR(pid_t) living;
    uint8_t (*stacks)[SLEEPER_STACK_SIZE]; /* by place among the living */
    size_t due_samples, due_starts;
    uint64_t own_cpu_ns; /* for starting and ending processes, which is not the recorder's */
} machine;

static void check(struct error *error)
{
    if (error) {
        fprintf(stderr, "crowd: %s\n", error->message);
        exit(EXIT_FAILURE);
    }
}

static void require(bool has_worked, const char *what)
{
    check(has_worked ? NULL : error_from_errno("cannot %s", what));
}

static size_t any_below(size_t count)
{
    return lrand48() % count;
}

static __attribute__((noinline)) void descend(size_t depth)
{
    volatile char frame[128];
    if (depth)
        descend(depth - 1);
    for (int i = 0; i < (depth ? 1 : 100000); i++)
        frame[i % sizeof frame] = 0;
}

static void keep_mapping(void *context, const struct mapping *mapping, bool is_code)
{
    (void)context;
    if (!is_code)
        return;
    vector_push(&model.mappings, *mapping);
    vector_last(&model.mappings)->path = xstrdup(mapping->path);
}

/* A copied record lacks its last word, which says how much stack it has. */
static void keep_sample(const uint8_t *record, size_t size, size_t stack_size)
{
    struct buffer sample = {0};
    buffer_bytes(&sample, record, size);
    buffer_bytes(&sample, &(uint64_t){stack_size}, WORD);
    ((struct perf_event_header *)sample.bytes)->size = sample.size;
    vector_push(&model.samples, sample);
}

static void make_model(void)
{
    AUTO(perf_events_deinit) struct perf_events events;
    struct perf_plan plan = {&counters_default, MILLISECOND, PERF_START_ON_REQUEST};
    check(perf_events_init(&events, &plan) ?: perf_events_add(&events, getpid()));
    perf_events_enable(&events, true);
    while (model.samples.count < MODELS) {
        descend(any_below(DEEPEST));
        AUTO(buffer_deinit) struct buffer queue = {0};
        perf_rings_drain(&events.rings, &queue, SIZE_MAX);
        struct cursor records = cursor_over(queue.bytes, queue.size, HOST_IS_BIG_ENDIAN);
        for (struct event event; queue.size && cursor_left(&records);) {
            const uint8_t *record = records.at;
            if (perf_record_read(&records, &event, &(uint64_t){0}) && event.kind == EVENT_CAPTURE)
                keep_sample(record, records.at - record, event.capture.stack.size);
        }
    }
    proc_each_mapping(getpid(), keep_mapping, NULL);
}

static void copy_program(void)
{
    struct mapping copy = model.mappings.items[0];
    AUTO_CLOSE int from = open(copy.path, O_RDONLY);
    AUTO_FREE char *folder = memory_check(get_current_dir_name());
    copy.path = xformat("%s/crowd.%zu", folder, model.programs.count);
    AUTO_CLOSE int to = creat(copy.path, S_IRWXU);
    struct stat status = {0};
    require(sendfile(to, from, NULL, INT32_MAX) > 0 && fstat(to, &status) == 0, "copy the program");
    copy.inode = status.st_ino;
    vector_push(&model.programs, copy);
}

static void tell(const struct event_handler *handler, struct event notice)
{
    notice.time_ns = clock_now_ns();
    handler->handle(handler->context, &notice);
}

/* It shares this process's memory, and so calls nothing that has yet to be bound. */
static int sleep_for_life(void *parent)
{
    syscall(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL);
    while (syscall(SYS_getppid) == (intptr_t)parent)
        syscall(SYS_ppoll, NULL, 0, NULL, NULL);
    return 0;
}

/* Ends the process that has this place, if any, and puts a new one there. */
static pid_t replace_sleeper(size_t place)
{
    uint64_t start_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    pid_t *pid = &machine.living.items[place];
    if (*pid && kill(*pid, SIGKILL) == 0)
        waitpid(*pid, NULL, 0);
    *pid = clone(sleep_for_life, machine.stacks + place + 1, CLONE_VM | CLONE_FILES | SIGCHLD,
                 (void *)syscall(SYS_getpid));
    require(*pid > 0, "start a process");
    machine.own_cpu_ns += clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
    return *pid;
}

static void start_process(const struct event_handler *handler, size_t place)
{
    pid_t earlier = machine.living.items[place], pid = replace_sleeper(place);
    if (earlier)
        tell(handler, (struct event){EVENT_EXIT, 0, earlier, earlier});
    if (place)
        tell(handler, (struct event){EVENT_FORK, 0, pid, pid, .parent_tid = *machine.living.items});
    tell(handler, (struct event){EVENT_EXEC, 0, pid, pid, .name = "crowd"});
    const struct mapping *program = &model.programs.items[any_below(model.programs.count)];
    VECTOR_EACH(mapping, &model.mappings)
        tell(handler,
             (struct event){EVENT_MAPPING, 0, pid, pid,
                            .mapping = mapping == model.mappings.items ? *program : *mapping});
}

static void write_sample(struct perf_ring *ring)
{
    struct buffer *sample = &model.samples.items[any_below(model.samples.count)];
    pid_t pid = machine.living.items[any_below(machine.living.count)];
    memcpy(sample->bytes + IDS_AT, (pid_t[]){pid, pid}, WORD);
    memcpy(sample->bytes + TIME_AT, &(uint64_t){clock_now_ns()}, WORD);
    size_t at = ring->control->data_head % RING_SIZE, part = MIN(sample->size, RING_SIZE - at);
    memcpy((uint8_t *)ring->data + at, sample->bytes, part);
    memcpy((uint8_t *)ring->data, sample->bytes + part, sample->size - part);
    ring->control->data_head += sample->size;
}

static void deliver_samples(const struct event_handler *handler)
{
    for (; machine.due_samples; machine.due_samples--)
        write_sample(&machine.rings.all.items[machine.due_samples % machine.rings.all.count]);
    machine.queue.size = 0;
    perf_rings_drain(&machine.rings, &machine.queue, SIZE_MAX);
    struct cursor records =
        cursor_over(machine.queue.bytes, machine.queue.size, HOST_IS_BIG_ENDIAN);
    for (struct event event; cursor_left(&records);) {
        perf_record_read(&records, &event, &(uint64_t){0});
        event.capture.weight = 1;
        handler->handle(handler->context, &event);
    }
}

/* The first process is everyone's parent. A newcomer takes the place of any other. */
static void deliver(void *population, const struct event_handler *handler)
{
    while (machine.living.count < *(size_t *)population) {
        vector_push(&machine.living, 0);
        start_process(handler, machine.living.count - 1);
    }
    for (; machine.due_starts; machine.due_starts--)
        start_process(handler, 1 + any_below(machine.living.count - 1));
    if (machine.due_samples)
        deliver_samples(handler);
}

static struct source_counts count_nothing(void *context)
{
    (void)context;
    return (struct source_counts){0};
}

static struct recorder *open_recorder(size_t *population, uint64_t period_ns)
{
    struct profile_writer *writer;
    check(profile_writer_open("crowd.data", &(struct profile_origin){"", "", "", 0, period_ns},
                              &writer));
    profile_write_metric(writer, &metric_samples);
    struct source source = {"made up",          .cuts_stacks = true,    .samples_cpus = true,
                            .deliver = deliver, .count = count_nothing, .context = population};
    static const struct watch_plan nothing;
    return recorder_create(&source, writer,
                           &(struct recorder_options){period_ns, .watching = {&nothing}});
}

static uint64_t recorder_cpu_ns(void)
{
    return clock_read_ns(CLOCK_PROCESS_CPUTIME_ID) - machine.own_cpu_ns;
}

int main(int argc, char **argv)
{
    if (argc != 6)
        return EXIT_FAILURE;
    size_t cpus = atol(argv[1]), population = atol(argv[2]), starts = atol(argv[3]);
    size_t seconds = atol(argv[4]), hertz = atol(argv[5]) ?: sources_hertz_for_cpus(cpus);
    rlimits_raise_descriptors();
    make_model();
    while (model.programs.count * PROCESSES_PER_PROGRAM < population)
        copy_program();
    machine.stacks = xcalloc(population, sizeof *machine.stacks);
    for (size_t cpu = 0; cpu < cpus; cpu++)
        vector_push(&machine.rings.all,
                    (struct perf_ring){-1, xcalloc(1, sizeof(struct perf_event_mmap_page)),
                                       xmalloc(RING_SIZE), RING_SIZE});
    struct recorder *recorder = open_recorder(&population, SECOND / hertz);
    recorder_catch_up(recorder);

    struct recorder_progress progress = {0};
    uint64_t start_ns = clock_now_ns(), start_cpu_ns = recorder_cpu_ns();
    for (size_t step = 1; step <= seconds * STEPS_PER_SECOND; step++) {
        struct timespec due = clock_timespec(start_ns + step * SECOND / STEPS_PER_SECOND);
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
        machine.due_samples = cpus * hertz / STEPS_PER_SECOND;
        machine.due_starts = starts / STEPS_PER_SECOND;
        recorder_catch_up(recorder);
        if (step % (STEPS_PER_SECOND / 2) == 0)
            check(recorder_tick(recorder, &progress));
    }
    double cores = (double)(recorder_cpu_ns() - start_cpu_ns) / (double)(seconds * SECOND);
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("%zu %.4f %.1f %.4f\n", hertz, cores, (double)usage.ru_maxrss / 1e3,
           (double)progress.samples.whole_weight / (double)progress.samples.weight);
    VECTOR_EACH(program, &model.programs)
        unlink(program->path);
    VECTOR_EACH(pid, &machine.living)
        if (kill(*pid, SIGKILL) == 0)
            waitpid(*pid, NULL, 0);
    return EXIT_SUCCESS;
}
