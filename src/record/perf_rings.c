#include "record/perf_rings.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/sysinfo.h>

#include "base/clock.h"
#include "record/perf_record.h"

enum {
    SMALLEST_RING = 32 << 10,
    LEAST_WANTED_RING = 1 << 20,
    MOST_FOR_ALL_RINGS = 32 << 20,
    LARGEST_NOTICE_RING = 256 << 10,
    LEAST_CAPTURES_IN_A_RING = 8,
};

/* How long a busy CPU should take to fill its ring. */
static const uint64_t ring_span_ns = 50 * MILLISECOND;

static size_t wanted_ring_size(uint64_t period_ns)
{
    size_t size = LEAST_WANTED_RING;
    while (size / PERF_LARGEST_STACK_COPY * period_ns < ring_span_ns &&
           2 * size * get_nprocs() <= MOST_FOR_ALL_RINGS)
        size *= 2;
    return size;
}

/* Returns 0 or an errno; that for too little lockable memory is ENOMEM. */
static int add_ring(struct perf_rings *rings, struct perf_event_attr attr, pid_t pid, int cpu)
{
    bool is_for_notices = !attr.sample_period;
    size_t size = rings->ring_size;
    if (is_for_notices)
        size = MAX(MIN(size / 2, LARGEST_NOTICE_RING), (size_t)getpagesize());
    attr.wakeup_watermark = is_for_notices ? 1 : size / 4;
    attr.read_format = PERF_FORMAT_LOST;
    int fd = perf_event_open(&attr, pid, cpu);
    if (fd < 0 && errno == EINVAL) {
        attr.read_format = 0;
        fd = perf_event_open(&attr, pid, cpu);
    }
    if (fd < 0)
        return errno == ENODEV ? 0 : errno; /* the CPU is offline */
    struct perf_ring ring;
    if (!perf_ring_init(&ring, fd, size))
        return errno == EPERM ? ENOMEM : errno;
    ring.is_for_notices = is_for_notices;
    vector_push(&rings->all, ring);
    return 0;
}

static int add_rings(struct perf_rings *rings, pid_t pid, uint64_t period_ns, enum perf_start start)
{
    rings->copy_size = MIN(rings->ring_size / LEAST_CAPTURES_IN_A_RING, PERF_LARGEST_STACK_COPY);
    struct perf_event_attr captures =
        perf_capture_event(period_ns, rings->sees_kernel, rings->copy_size);
    captures.enable_on_exec = start == PERF_START_AT_EXEC;
    int code = 0;
    for (int cpu = 0, cpu_count = get_nprocs_conf(); cpu < cpu_count && !code; cpu++) {
        code = add_ring(rings, captures, pid, cpu);
        code = code ? code : add_ring(rings, perf_notice_event(), pid, cpu);
    }
    if (code)
        perf_rings_deinit(rings);
    return code;
}

struct error *perf_rings_init(struct perf_rings *rings, pid_t pid, uint64_t period_ns,
                              enum perf_start start)
{
    *rings = (struct perf_rings){.ring_size = wanted_ring_size(period_ns),
                                 .sees_kernel = perf_may_sample_kernel()};
    int code;
    while ((code = add_rings(rings, pid, period_ns, start)) == ENOMEM &&
           rings->ring_size > SMALLEST_RING)
        rings->ring_size /= 2;
    if (code == ENOMEM)
        return error_new("there is too little lockable memory for the sample buffers; raise "
                         "'ulimit -l', or end other profilers");
    return code ? error_new("perf_event_open failed: %s", strerror(code)) : NULL;
}

void perf_rings_deinit(struct perf_rings *rings)
{
    VECTOR_EACH(ring, &rings->all)
        perf_ring_deinit(ring);
    vector_deinit(&rings->all);
}

/* The ring whose next record is the earliest, if that is no later than the horizon. */
static struct perf_ring *earliest(struct perf_ring **waiting, size_t count, uint64_t horizon_ns)
{
    struct perf_ring *found = NULL;
    for (size_t i = 0; i < count; i++) {
        if (waiting[i]->tail != waiting[i]->head && perf_record_time(waiting[i]) <= horizon_ns) {
            found = waiting[i];
            horizon_ns = perf_record_time(found);
        }
    }
    return found;
}

/* A notice is in its ring before any capture that depends on it is taken. So once the rings have
 * been looked at, nothing from before that moment can still be missing its explanation. */
uint64_t perf_rings_drain(struct perf_rings *rings, struct buffer *queue, size_t limit)
{
    uint64_t horizon_ns = clock_now_ns(), dropped = 0;
    AUTO_VECTOR(struct perf_ring *) waiting = {0};
    VECTOR_EACH(ring, &rings->all) {
        perf_ring_begin(ring);
        if (ring->tail != ring->head)
            vector_push(&waiting, ring);
    }
    for (struct perf_ring *ring; (ring = earliest(waiting.items, waiting.count, horizon_ns));) {
        struct perf_event_header header = perf_ring_header(ring);
        if (header.type == PERF_RECORD_SAMPLE && queue->size >= limit)
            dropped++;
        else
            perf_record_copy(ring, queue);
        ring->tail += header.size;
        perf_ring_release(ring);
    }
    return dropped;
}

void perf_rings_enable(const struct perf_rings *rings)
{
    VECTOR_EACH(ring, &rings->all)
        ioctl(ring->fd, PERF_EVENT_IOC_ENABLE, 0);
}

void perf_rings_disable(const struct perf_rings *rings)
{
    VECTOR_EACH(ring, &rings->all)
        ioctl(ring->fd, PERF_EVENT_IOC_DISABLE, 0);
}

struct perf_counts perf_rings_count(const struct perf_rings *rings)
{
    struct perf_counts counts = {0};
    VECTOR_EACH(ring, &rings->all) {
        struct {
            uint64_t value, lost;
        } reading = {0};
        if (read(ring->fd, &reading, sizeof reading) < 0)
            continue;
        counts.cpu_ns += reading.value;
        *(ring->is_for_notices ? &counts.lost_notices : &counts.lost_captures) += reading.lost;
    }
    return counts;
}
