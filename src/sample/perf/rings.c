#include "sample/perf/rings.h"

#include <errno.h>
#include <sys/sysinfo.h>

#include "base/clock.h"
#include "sample/perf/record.h"

enum {
    SMALLEST_RING = 32 << 10,
    LEAST_WANTED_RING = 1 << 20,
    MOST_FOR_ALL_RINGS = 32 << 20,
    LARGEST_NOTICE_RING = 256 << 10,
    LEAST_CAPTURES_IN_A_RING = 8,
};

/* How long a busy CPU should take to fill its ring. */
static const uint64_t ring_span_ns = 50 * MILLISECOND;

static size_t wanted_ring_size(uint64_t interval_ns)
{
    size_t size = LEAST_WANTED_RING;
    if (size * get_nprocs() > MOST_FOR_ALL_RINGS &&
        LEAST_CAPTURES_IN_A_RING * interval_ns >= ring_span_ns)
        return size / 2; /* the least that has room for whole copies */
    while (size / PERF_LARGEST_STACK_COPY * interval_ns < ring_span_ns &&
           2 * size * get_nprocs() <= MOST_FOR_ALL_RINGS)
        size *= 2;
    return size;
}

/* Returns 0 or an errno; that for too little lockable memory is EPERM. */
static int add_ring(struct perf_rings *rings, int cpu, bool is_for_notices)
{
    size_t size = rings->ring_size;
    if (is_for_notices)
        size = MAX(MIN(size / 2, LARGEST_NOTICE_RING), (size_t)getpagesize());
    struct perf_event_attr attr = perf_quiet_event();
    attr.watermark = true;
    attr.wakeup_watermark = is_for_notices ? 1 : size / 4;
    int fd = perf_event_open(&attr, 0, cpu);
    if (fd < 0)
        return errno == ENODEV ? 0 : errno; /* the CPU is offline */
    struct perf_ring ring;
    if (!perf_ring_init(&ring, fd, size)) {
        int code = errno;
        close(fd);
        return code;
    }
    ring.cpu = cpu;
    ring.is_for_notices = is_for_notices;
    vector_push(&rings->all, ring);
    return 0;
}

static int add_rings(struct perf_rings *rings)
{
    rings->copy_size = MIN(rings->ring_size / LEAST_CAPTURES_IN_A_RING, PERF_LARGEST_STACK_COPY);
    int code = 0;
    for (int cpu = 0, cpu_count = get_nprocs_conf(); cpu < cpu_count && !code; cpu++)
        code = add_ring(rings, cpu, false) ?: add_ring(rings, cpu, true);
    if (code)
        perf_rings_deinit(rings);
    return code;
}

static bool is_for_lack_of_memory(int code)
{
    return code == EPERM || code == ENOMEM;
}

struct error *perf_rings_init(struct perf_rings *rings, uint64_t interval_ns)
{
    *rings = (struct perf_rings){.ring_size = wanted_ring_size(interval_ns)};
    int code;
    while (is_for_lack_of_memory(code = add_rings(rings)) && rings->ring_size > SMALLEST_RING)
        rings->ring_size /= 2;
    if (code == EPERM)
        return error_advise(error_new("there is too little lockable memory for the sample buffers"),
                            "raise 'ulimit -l', or end other profilers");
    errno = code;
    return code ? error_from_errno("cannot make the sample buffers") : NULL;
}

void perf_rings_deinit(struct perf_rings *rings)
{
    VECTOR_EACH(ring, &rings->all) {
        perf_ring_deinit(ring);
        close(ring->fd);
    }
    vector_deinit(&rings->all);
}

/* A ring that has a record, in a heap with the earliest first. */
struct waiting_ring {
    uint64_t time_ns;
    struct perf_ring *ring;
};

static void sift_down(struct waiting_ring *heap, size_t count, size_t at)
{
    struct waiting_ring moved = heap[at];
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && heap[child + 1].time_ns < heap[child].time_ns;
        if (moved.time_ns <= heap[child].time_ns)
            break;
        heap[at] = heap[child];
    }
    heap[at] = moved;
}

/* A notice is in its ring before any capture that depends on it is taken. So once the rings have
 * been looked at, nothing from before that moment can still be missing its explanation. */
uint64_t perf_rings_drain(struct perf_rings *rings, struct buffer *queue, size_t limit)
{
    uint64_t horizon_ns = clock_now_ns(), dropped = 0;
    AUTO_VECTOR(struct waiting_ring) waiting = {0};
    VECTOR_EACH(ring, &rings->all) {
        perf_ring_begin(ring);
        if (ring->tail != ring->head)
            vector_push(&waiting, (struct waiting_ring){perf_record_time(ring), ring});
    }
    for (size_t i = waiting.count / 2; i--;)
        sift_down(waiting.items, waiting.count, i);
    while (waiting.count && waiting.items->time_ns <= horizon_ns) {
        struct perf_ring *ring = waiting.items->ring;
        struct perf_event_header header = perf_ring_header(ring);
        if (header.type == PERF_RECORD_SAMPLE && queue->size >= limit)
            dropped++;
        else
            perf_record_copy(ring, SIZE_MAX, queue);
        ring->tail += header.size;
        perf_ring_release(ring);
        if (ring->tail != ring->head)
            waiting.items->time_ns = perf_record_time(ring);
        else
            *waiting.items = waiting.items[--waiting.count];
        sift_down(waiting.items, waiting.count, 0);
    }
    return dropped;
}
