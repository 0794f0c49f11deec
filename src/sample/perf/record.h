/* The layout of the kernel's records: what backstay asks for, and how it reads the answer. */
#pragma once

#include "base/cursor.h"
#include "sample/perf/ring.h"
#include "target/event.h"

/* The kernel's limit: a record's size has 16 bits. */
enum { PERF_LARGEST_STACK_COPY = 65528 };

/* A disabled event that yields nothing, but can share a ring with those below. */
struct perf_event_attr perf_quiet_event(void);

/* The same event, made to yield captures. */
struct perf_event_attr perf_capture_event(struct perf_event_attr attr, size_t copy_size);

/* Its companion, which yields only notices. */
struct perf_event_attr perf_notice_event(void);

/* One that tells when its threads go onto a CPU and off it. */
struct perf_event_attr perf_switch_event(void);

/* The same, with a capture that has no stack before each switch off a CPU. It takes the right to
 * sample the kernel. */
struct perf_event_attr perf_switch_event_with_registers(void);

/* The time of the record at the tail of a ring. */
uint64_t perf_record_time(const struct perf_ring *ring);

/* Whether it is a capture with room for a stack, and how much of that the kernel filled. */
bool perf_record_has_stack(const struct perf_ring *ring);
size_t perf_record_stack_size(const struct perf_ring *ring);

/* Appends that record, with no more of its stack than was filled, or than `most_stack`. */
void perf_record_copy(const struct perf_ring *ring, size_t most_stack, struct buffer *queue);

/* Steps over one copied record, and gives the ID of the event that wrote it. False if it is of no
 * interest. A capture has no metric yet, and a weight only if its period varies. */
bool perf_record_read(struct cursor *queue, struct event *event, uint64_t *id);
