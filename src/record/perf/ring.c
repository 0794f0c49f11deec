#include "record/perf/ring.h"

#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "record/proc.h"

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
