#include "sample/perf/ring.h"

#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "linux/proc.h"

bool perf_ring_init(struct perf_ring *ring, int fd, size_t size)
{
    size_t page = getpagesize();
    uint8_t *mapping = mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (mapping == MAP_FAILED)
        return false;
    *ring = (struct perf_ring){fd, (void *)mapping, mapping + page, size, proc_clock_offset_ns()};
    return true;
}

void perf_ring_deinit(struct perf_ring *ring)
{
    munmap(ring->control, getpagesize() + ring->size);
}

bool perf_ring_connect(const struct perf_ring *ring, int fd)
{
    return ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) == 0;
}

void perf_ring_begin(struct perf_ring *ring)
{
    ring->head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
}

static uint64_t released_tail(const struct perf_ring *ring)
{
    return __atomic_load_n(&ring->control->data_tail, __ATOMIC_ACQUIRE);
}

struct perf_ring perf_ring_view(const struct perf_ring *ring)
{
    return (struct perf_ring){ring->fd,        ring->control,         ring->data,
                              ring->size,      ring->clock_offset_ns, .tail = released_tail(ring),
                              .cpu = ring->cpu};
}

void perf_ring_begin_view(struct perf_ring *view)
{
    uint64_t released = released_tail(view);
    perf_ring_begin(view);
    if (view->head - view->tail > view->size / 2)
        view->tail = MAX(view->tail, released);
}

bool perf_ring_view_has_record(struct perf_ring *view)
{
    size_t size = view->tail == view->head ? 0 : perf_ring_header(view).size;
    if (!size || size % sizeof(uint64_t) || size > MIN(view->head - view->tail, view->size))
        view->tail = view->head;
    return view->tail != view->head;
}

size_t perf_ring_backlog(const struct perf_ring *ring)
{
    return ring->head - MIN(released_tail(ring), ring->head);
}

void perf_ring_release(struct perf_ring *ring)
{
    __atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_RELEASE);
}

uint64_t perf_ring_word(const struct perf_ring *ring, size_t offset)
{
    return *(const uint64_t *)(ring->data + ((ring->tail + offset) & (ring->size - 1)));
}

uint64_t perf_ring_time(const struct perf_ring *ring, size_t offset)
{
    return perf_ring_word(ring, offset) + ring->clock_offset_ns;
}

struct perf_event_header perf_ring_header(const struct perf_ring *ring)
{
    return *(const struct perf_event_header *)(ring->data + (ring->tail & (ring->size - 1)));
}

void perf_ring_copy(const struct perf_ring *ring, size_t size, struct buffer *out)
{
    size_t start = ring->tail & (ring->size - 1), before_wrap = MIN(size, ring->size - start);
    buffer_bytes(out, ring->data + start, before_wrap);
    buffer_bytes(out, ring->data, size - before_wrap);
}
