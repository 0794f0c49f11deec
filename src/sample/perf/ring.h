/* The ring buffer through which the kernel delivers one event's records. */
#pragma once

#include "base/buffer.h"
#include "sample/perf/event.h"

struct perf_ring {
    int fd;
    struct perf_event_mmap_page *control;
    const uint8_t *data;
    size_t size;
    int64_t clock_offset_ns; /* the kernel's times take no account of a time namespace */
    uint64_t head, tail;     /* the records that are being read lie between these */
    int cpu;
    bool is_for_notices;
};

/* The descriptor stays the caller's. `size` is a power of two. On failure errno says why. */
bool perf_ring_init(struct perf_ring *ring, int fd, size_t size);
void perf_ring_deinit(struct perf_ring *ring);

/* Has another event of the same CPU write to it. On failure errno says why. */
bool perf_ring_connect(const struct perf_ring *ring, int fd);

/* Takes in what the kernel has written so far. */
void perf_ring_begin(struct perf_ring *ring);

/* A second view of the ring, for a thread that looks at records but releases none. Another may
 * release them meanwhile, so it can find them overwritten, and must not trust what it reads. */
struct perf_ring perf_ring_view(const struct perf_ring *ring);

/* Its perf_ring_begin, which also skips what has surely been overwritten. */
void perf_ring_begin_view(struct perf_ring *view);

/* Whether there is a record at its tail. If what is there is none, it skips to the head. */
bool perf_ring_view_has_record(struct perf_ring *view);

/* How much has been written and not released. */
size_t perf_ring_backlog(const struct perf_ring *ring);

/* Gives the kernel back the room of the records up to `tail`. */
void perf_ring_release(struct perf_ring *ring);

/* An aligned word, `offset` bytes after the tail. */
uint64_t perf_ring_word(const struct perf_ring *ring, size_t offset);

/* Such a word that is a time, as clock_now_ns would give it. */
uint64_t perf_ring_time(const struct perf_ring *ring, size_t offset);

struct perf_event_header perf_ring_header(const struct perf_ring *ring);

/* Appends the first bytes after the tail. */
void perf_ring_copy(const struct perf_ring *ring, size_t size, struct buffer *out);
