#include "agent/tracer/frames.h"

#include <sys/mman.h>

#include "agent/common/footprint.h"
#include "agent/tracer/aside.h"

enum {
    LARGEST_FRAME = 1 << 30,
    LONGEST_SEARCH = 1 << 20,
    LARGEST_SEARCHED_FRAME = 4096,
    UNGUARDED_STACK_SIZE = 64 << 10,
    MOST_SIGNAL_FRAMES = 64,
    RESERVE_SIZE = 48 << 20, /* the marks of a stack take three times its size */
    WAS_READABLE = 1,        /* as the hook of a mark without a node */
};

void *_Atomic frames_root[1 << MARK_ROOT_BITS];

/* It stands for the lowest addresses, where no stack is. */
static struct mark_block no_block;

_Thread_local struct mark_block *frames_recent = &no_block;

static struct reserve {
    _Atomic size_t used;
    _Alignas(64) char bytes[RESERVE_SIZE];
} * _Atomic reserve;

void frames_reserve(void)
{
    struct reserve *fresh = footprint_map(NULL, sizeof *fresh);
    if (!fresh)
        return;
    madvise(fresh, sizeof *fresh, MADV_NOHUGEPAGE);
    reserve = fresh;
}

void frames_give_back(void)
{
    struct reserve *last = reserve;
    size_t used = last ? atomic_exchange(&last->used, RESERVE_SIZE) : RESERVE_SIZE;
    if (used < RESERVE_SIZE)
        footprint_trim(last->bytes + used, last + 1);
}

/* NULL if the reserve has run out. */
static void *take(size_t size)
{
    struct reserve *from = reserve;
    size_t start = from ? atomic_fetch_add(&from->used, size) : RESERVE_SIZE;
    return start + size <= RESERVE_SIZE ? from->bytes + start : NULL;
}

/* What loses a race is never touched again. */
static struct mark *grow(uintptr_t slot)
{
    uintptr_t number = slot / sizeof number >> MARK_BITS;
    void *_Atomic *root = &frames_root[(number >> MARK_DIRECTORY_BITS) % COUNT_OF(frames_root)];
    if (!*root)
        atomic_compare_exchange_strong(root, &(void *){NULL},
                                       take(sizeof *root << MARK_DIRECTORY_BITS));
    void *_Atomic *directory = *root;
    struct mark_block *block = directory ? take(sizeof *block) : NULL;
    if (block) {
        block->start = (number << MARK_BITS) * sizeof number;
        atomic_compare_exchange_strong(&directory[number % (1 << MARK_DIRECTORY_BITS)],
                                       &(void *){NULL}, block);
    }
    return frames_peek(slot);
}

static void replenish_and_grow(void *context)
{
    uintptr_t slot = *(uintptr_t *)context;
    if (grow(slot))
        return;
    frames_reserve();
    grow(slot);
}

struct mark *frames_grow(uintptr_t slot)
{
    if (!grow(slot))
        agent_run_aside(replenish_and_grow, &slot);
    struct mark *mark = frames_peek(slot);
    if (!mark && !agent.has_left)
        agent.channel->has_lacked_memory = true;
    return mark;
}

/* Unwind information can be wrong, and that must not crash the program. */
HOT bool is_stack(uintptr_t address)
{
    struct mark *mark = frames_peek(address);
    if (LIKELY(mark && (mark->node || mark->hook)) || agent_is_on_stack(address))
        return true;
    if (!agent_is_readable(address))
        return false;
    mark = frames_mark(address);
    if (mark)
        mark->hook = WAS_READABLE;
    return true;
}

/* The context of a frame that is at the site, if it is marked. */
HOT uint32_t own_node(const struct site *site, const struct frame *frame)
{
    const struct mark *mark = frames_peek(frames_top(frame->caller.sp));
    return mark && mark->node && mark->return_address == frame->return_address &&
                   (frames_is_plainly_own(mark, site) ||
                    sites_is_within(site, contexts_node(mark->node)->function))
               ? mark->node
               : 0;
}

/* Every program's exit takes a search near the top of its stack, and by then it may have a filter.
 * A deeper stack may hold a coroutine's, with a guard page. */
static bool may_search(uintptr_t slot, uintptr_t sp)
{
    if (agent_is_on_stack(sp) && agent_thread.stack_top - sp < UNGUARDED_STACK_SIZE)
        return slot < agent_thread.stack_top;
    return slot - sp < LONGEST_SEARCH &&
           ((slot != sp && slot % AGENT_PAGE_SIZE) || agent_is_readable(slot));
}

static uintptr_t find_slot(uintptr_t sp, uintptr_t return_address)
{
    sp -= sp % sizeof sp;
    for (uintptr_t slot = sp; may_search(slot, sp); slot += sizeof slot)
        if (frames_load_code(slot) == return_address)
            return slot;
    return sp;
}

struct frame frames_find_by_return(struct hook_registers registers, uintptr_t return_address)
{
    registers.sp = find_slot(registers.sp, return_address) + sizeof registers.sp;
    return (struct frame){return_address, registers, !HOST_CALL_PUSHES};
}

struct frame frames_find_by_pointer(struct hook_registers registers)
{
    uintptr_t fp = registers.fp, slot = fp + sizeof fp;
    if (fp - registers.sp >= LARGEST_FRAME || !is_stack(fp) || !is_stack(slot))
        return (struct frame){0, {registers.sp + sizeof fp, fp}, true};
    return (struct frame){
        frames_load_code(slot), {slot + sizeof fp, frames_load(fp)}, !HOST_CALL_PUSHES};
}

/* A return address that came in a register may be anywhere in the frame, or in the save area that
 * its caller lends. All from `sp` to `top` is readable. */
static bool is_still_there(uintptr_t return_address, uintptr_t top, uintptr_t sp)
{
    uintptr_t low = HOST_CALL_PUSHES ? top : top - MIN(top - sp, LARGEST_SEARCHED_FRAME);
    for (uintptr_t slot = low; slot <= top + host_arch->cfa_above_sp; slot += sizeof slot) {
        if (slot > top && !may_search(slot, top))
            break;
        if (frames_load_code(slot) == return_address)
            return true;
    }
    return false;
}

struct caller frames_search(uintptr_t sp)
{
    sp -= sp % sizeof sp;
    for (uintptr_t top = sp; may_search(top, sp); top += sizeof top) {
        const struct mark *mark = frames_peek(top);
        if (mark && mark->node && is_still_there(mark->return_address, top, sp))
            return (struct caller){mark->node, CHANNEL_NODE_SEARCHED};
    }
    return (struct caller){0};
}

/* Where an unwinding is. */
struct position {
    struct frame frame;     /* the last one passed */
    uintptr_t signal_place; /* if that was a signal's, SITE_BASE_SIGNAL; or else 0 */
};

HOT uintptr_t slot_of(const struct position *position, enum site_base base, int offset,
                      uintptr_t cfa)
{
    return offset + (base == SITE_BASE_SIGNAL ? position->signal_place
                                              : frames_base(base, position->frame.caller, cfa));
}

/* Passes the frame that is at the site. */
HOT bool step(const struct site *site, struct position *position)
{
    enum site_kind kind = site->kind;
    struct hook_registers registers = position->frame.caller;
    uintptr_t cfa = frames_cfa_sum(site, registers);
    bool is_loaded = kind == SITE_LOADED || kind == SITE_SIGNAL;
    if (kind == SITE_NO_RULE || (kind == SITE_LEAF && !position->signal_place) ||
        (is_loaded && !is_stack(cfa)))
        return false;
    if (is_loaded)
        cfa = frames_load(cfa);
    if (kind != SITE_SIGNAL && cfa - registers.sp - (kind != SITE_LEAF) >= LARGEST_FRAME)
        return false;
    uintptr_t slot = slot_of(position, site->return_base, site->return_offset, cfa);
    uintptr_t saved_fp = slot_of(position, site->fp_base, site->fp_offset, cfa);
    if (!is_stack(slot) || (site->fp_base && !is_stack(saved_fp)))
        return false;
    uintptr_t fp = site->fp_base ? frames_load(saved_fp) : registers.fp;
    *position =
        (struct position){{frames_load_code(slot), {cfa, fp}}, kind == SITE_SIGNAL ? slot : 0};
    return true;
}

struct caller frames_unwind(const struct site *site, struct hook_registers registers)
{
    struct site spare;
    struct position position = {{.caller = registers}};
    for (unsigned signals = 0; site->kind != SITE_ROOT && signals < MOST_SIGNAL_FRAMES;) {
        if (!step(site, &position))
            return frames_search(position.frame.caller.sp);
        bool was_interrupted = position.signal_place;
        uint32_t node = was_interrupted ? 0 : own_node(site, &position.frame);
        if (node || !position.frame.return_address)
            return (struct caller){node, .was_interrupted = signals};
        signals += was_interrupted;
        site = sites_get(position.frame.return_address - !was_interrupted, &spare);
    }
    return (struct caller){0};
}
