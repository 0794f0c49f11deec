/* The layout of the kernel's records: what backstay asks for, and how it reads the answer. */
#pragma once

#include "base/cursor.h"
#include "record/event.h"
#include "record/perf_ring.h"

/* The kernel's limit: a record's size has 16 bits. */
enum { PERF_LARGEST_STACK_COPY = 65528 };

/* An event that follows a process and its descendants from their next exec, and yields captures. */
struct perf_event_attr perf_capture_event(uint64_t period_ns, bool with_kernel, size_t copy_size);

/* Its companion, which yields only notices. */
struct perf_event_attr perf_notice_event(void);

/* The time of the record at the tail of a ring. */
uint64_t perf_record_time(const struct perf_ring *ring);

/* Appends that record, less the part of a stack copy that the kernel left unfilled. */
void perf_record_copy(const struct perf_ring *ring, struct buffer *queue);

/* Steps over one copied record. False if it is of no interest. */
bool perf_record_read(struct cursor *queue, struct event *event);
