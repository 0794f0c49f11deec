#include "sample/perf/record.h"

#include <time.h>

#include "arch/host.h"

/* A sample is: header, ID, pid and tid, time, period, kernel call chain, registers, stack.
 * Every other record ends with: pid and tid, time, ID. */
enum {
    WORD = sizeof(uint64_t),
    SAMPLE_TIME_AT = 3 * WORD,
    SAMPLE_CHAIN_AT = 5 * WORD,
    TRAILER_SIZE = 3 * WORD,
    TIME_FROM_END = 2 * WORD,
};

/* Nothing in a report of lost records says what they were, so its copy is marked. */
enum { MISC_OF_NOTICES = UINT16_MAX };

static struct perf_event_attr stamped(struct perf_event_attr attr)
{
    attr.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
    attr.sample_id_all = true;
    attr.use_clockid = true;
    attr.clockid = CLOCK_MONOTONIC;
    return attr;
}

struct perf_event_attr perf_quiet_event(void)
{
    struct perf_event_attr attr = stamped(perf_cpu_clock(0));
    attr.config = PERF_COUNT_SW_DUMMY;
    return attr;
}

struct perf_event_attr perf_capture_event(struct perf_event_attr attr, size_t copy_size)
{
    attr = stamped(attr);
    attr.exclude_callchain_kernel = attr.exclude_kernel;
    attr.exclude_callchain_user = true;
    /* Asked for its period, a software event with a fixed one would be sampled every time. The
     * address only fills that place, so that all samples have one layout. */
    attr.sample_type |= attr.freq ? PERF_SAMPLE_PERIOD : PERF_SAMPLE_ADDR;
    attr.sample_type |= PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attr.sample_regs_user = host_perf_register_mask;
    attr.sample_stack_user = copy_size;
    return attr;
}

struct perf_event_attr perf_notice_event(void)
{
    struct perf_event_attr attr = perf_quiet_event();
    attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = true;
    return attr;
}

struct perf_event_attr perf_switch_event(void)
{
    struct perf_event_attr attr = perf_quiet_event();
    attr.context_switch = true;
    return attr;
}

struct perf_event_attr perf_switch_event_with_registers(void)
{
    struct perf_event_attr attr = perf_switch_event();
    attr.config = PERF_COUNT_SW_CONTEXT_SWITCHES;
    attr.sample_period = 1;
    attr.exclude_kernel = false;
    attr = perf_capture_event(attr, 0);
    attr.exclude_callchain_kernel = true;
    return attr;
}

static size_t registers_size(uint64_t abi)
{
    return abi == PERF_SAMPLE_REGS_ABI_NONE ? 0
                                            : __builtin_popcountll(host_perf_register_mask) * WORD;
}

static size_t time_offset(struct perf_event_header header)
{
    return header.type == PERF_RECORD_SAMPLE ? SAMPLE_TIME_AT : header.size - TIME_FROM_END;
}

uint64_t perf_record_time(const struct perf_ring *ring)
{
    return perf_ring_time(ring, time_offset(perf_ring_header(ring)));
}

/* Where a sample says how much room it has for a stack. The stack comes next. */
static size_t room_offset(const struct perf_ring *ring)
{
    size_t abi_at = SAMPLE_CHAIN_AT + WORD + perf_ring_word(ring, SAMPLE_CHAIN_AT) * WORD;
    return abi_at + WORD + registers_size(perf_ring_word(ring, abi_at));
}

bool perf_record_has_stack(const struct perf_ring *ring)
{
    return perf_ring_header(ring).type == PERF_RECORD_SAMPLE &&
           perf_ring_word(ring, room_offset(ring));
}

size_t perf_record_stack_size(const struct perf_ring *ring)
{
    if (!perf_record_has_stack(ring))
        return 0;
    return perf_ring_word(ring, (perf_ring_header(ring).size - WORD) / WORD * WORD) / WORD * WORD;
}

void perf_record_copy(const struct perf_ring *ring, size_t most_stack, struct buffer *queue)
{
    struct perf_event_header header = perf_ring_header(ring);
    if (header.type == PERF_RECORD_SAMPLE)
        header.size = MIN(room_offset(ring) + WORD + MIN(perf_record_stack_size(ring), most_stack),
                          header.size);
    if (header.type == PERF_RECORD_LOST && ring->is_for_notices)
        header.misc = MISC_OF_NOTICES;
    size_t start = queue->size;
    perf_ring_copy(ring, header.size, queue);
    memcpy(queue->bytes + start, &header, sizeof header);
    uint64_t time_ns = perf_record_time(ring);
    memcpy(queue->bytes + start + time_offset(header), &time_ns, sizeof time_ns);
}

static void read_kernel_chain(struct cursor *body, struct capture *capture)
{
    size_t depth = cursor_u64(body);
    const uint64_t *chain = (const uint64_t *)cursor_take(body, depth * WORD);
    /* The chain starts with a marker that says whose it is. */
    if (chain && depth > 1 && chain[0] == (uint64_t)PERF_CONTEXT_KERNEL) {
        capture->kernel_addresses = chain + 1;
        capture->kernel_depth = depth - 1;
    }
}

static void read_capture(struct cursor *body, uint16_t misc, struct event *event)
{
    struct capture *capture = &event->capture;
    capture->weight = cursor_u64(body);
    capture->in_kernel = (misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER;
    read_kernel_chain(body, capture);
    uint64_t abi = cursor_u64(body);
    const uint64_t *values = (const uint64_t *)cursor_take(body, registers_size(abi));
    if (abi == PERF_SAMPLE_REGS_ABI_NONE || !values)
        return;
    capture->kind = abi == PERF_SAMPLE_REGS_ABI_64 ? CAPTURE_NATIVE : CAPTURE_32_BIT;
    host_registers_from_perf(values, &capture->registers);
    capture->stack_room = cursor_u64(body);
    capture->stack = (struct memory){.start = capture->registers.value[host_arch->sp],
                                     .size = cursor_left(body),
                                     .bytes = body->at};
}

static void read_mapping(struct cursor *body, struct event *event)
{
    struct mapping *mapping = &event->mapping;
    event->pid = cursor_u32(body);
    event->tid = cursor_u32(body);
    mapping->start = cursor_u64(body);
    mapping->end = mapping->start + cursor_u64(body);
    mapping->file_offset = cursor_u64(body);
    cursor_u64(body); /* the device, which stat does not report alike on every file system */
    mapping->inode = cursor_u64(body);
    cursor_take(body, 2 * WORD); /* generation, protection and flags */
    mapping->path = cursor_string(body);
}

static void read_task(struct cursor *body, struct event *event)
{
    event->pid = cursor_u32(body);
    cursor_u32(body); /* the parent's process */
    event->tid = cursor_u32(body);
    event->parent_tid = cursor_u32(body);
}

static void read_name(struct cursor *body, struct event *event)
{
    event->pid = cursor_u32(body);
    event->tid = cursor_u32(body);
    event->name = cursor_string(body);
}

static enum switch_direction direction_of(uint16_t misc)
{
    if (!(misc & PERF_RECORD_MISC_SWITCH_OUT))
        return SWITCH_IN;
    return misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? SWITCH_TO_WAIT : SWITCH_TO_SLEEP;
}

/* Reads what all records have, and leaves the rest in the body. */
static uint64_t read_stamp(struct cursor *body, bool is_sample, struct event *event)
{
    struct cursor trailer = cursor_over(body->end - TRAILER_SIZE, TRAILER_SIZE, HOST_IS_BIG_ENDIAN);
    struct cursor *stamp = is_sample ? body : &trailer;
    uint64_t id = is_sample ? cursor_u64(stamp) : 0;
    *event = (struct event){0};
    event->pid = cursor_u32(stamp);
    event->tid = cursor_u32(stamp);
    event->time_ns = cursor_u64(stamp);
    return is_sample ? id : cursor_u64(stamp);
}

bool perf_record_read(struct cursor *queue, struct event *event, uint64_t *id)
{
    uint32_t type = cursor_u32(queue);
    uint16_t misc = cursor_u16(queue), size = cursor_u16(queue);
    struct cursor body = cursor_split(queue, size - sizeof(struct perf_event_header));
    if (cursor_left(&body) < TRAILER_SIZE)
        return false;
    *id = read_stamp(&body, type == PERF_RECORD_SAMPLE, event);
    switch (type) {
    case PERF_RECORD_SAMPLE:
        event->kind = EVENT_CAPTURE;
        read_capture(&body, misc, event);
        break;
    case PERF_RECORD_MMAP2:
        event->kind = EVENT_MAPPING;
        read_mapping(&body, event);
        break;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        event->kind = type == PERF_RECORD_FORK ? EVENT_FORK : EVENT_EXIT;
        read_task(&body, event);
        break;
    case PERF_RECORD_COMM:
        event->kind = misc & PERF_RECORD_MISC_COMM_EXEC ? EVENT_EXEC : EVENT_RENAME;
        read_name(&body, event);
        break;
    case PERF_RECORD_LOST:
        event->kind = misc == MISC_OF_NOTICES ? EVENT_LOST_NOTICES : EVENT_LOST_CAPTURES;
        cursor_u64(&body); /* the event's ID */
        event->lost_count = cursor_u64(&body);
        break;
    case PERF_RECORD_LOST_SAMPLES: /* by the processor, so no reading of the event includes them */
        event->kind = EVENT_DROPPED_CAPTURES;
        event->lost_count = cursor_u64(&body);
        break;
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        event->kind = EVENT_SWITCH;
        event->direction = direction_of(misc);
        break;
    case PERF_RECORD_THROTTLE:
        event->kind = EVENT_THROTTLE;
        break;
    default:
        return false;
    }
    return !body.failed;
}
