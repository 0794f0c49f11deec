/* The traced frames, known by their place on the stack.
 *
 * Each word of stack has a mark, in a shadow of the address space. Entering a function marks the
 * top word of its frame, and its caller is the first marked frame that unwinding leads to.
 * Nothing pairs calls with returns, so frames may be left in any way, and stacks may be switched.
 */
#pragma once

#include "agent/tracer/contexts.h"
#include "agent/tracer/sites.h"

/* A mark holds while its frame still has the return address. Without an exit hook it outlasts its
 * call, and the same site may call another function, so the frame must also run the marked one. */
struct mark {
    uintptr_t return_address;
    uint32_t node; /* the innermost context in the frame, or 0 */
    uint32_t hook; /* the low half of the entry hook's site; 0 without a compiled exit hook */
    uint64_t start_ticks; /* of the frame's own call, if that is timed */
};

enum { MARK_BITS = 14, MARK_DIRECTORY_BITS = 16, MARK_ROOT_BITS = 15 };

/* The marks of one stretch of the address space. */
struct mark_block {
    _Alignas(16) uintptr_t start;
    _Alignas(16) struct mark marks[1 << MARK_BITS];
};

extern HIDDEN void *_Atomic frames_root[1 << MARK_ROOT_BITS];
extern HIDDEN _Thread_local struct mark_block *frames_recent; /* never NULL */

/* A function that has been entered. */
struct frame {
    uintptr_t return_address;
    struct hook_registers caller;
    bool is_vague; /* the caller's stack pointer may really be higher */
};

/* Where the mark is for a frame with that CFA. If calls push, the return address is there. */
HOT uintptr_t frames_top(uintptr_t cfa)
{
    return cfa - sizeof cfa;
}

/* Sets memory aside for marks, so that the hooks seldom have to ask for any. Runs aside. */
void frames_reserve(void);

/* Unmaps what is unused of that. */
void frames_give_back(void);

struct mark *frames_grow(uintptr_t slot);

HOT struct mark_block *frames_block(uintptr_t slot)
{
    uintptr_t block = slot / sizeof slot >> MARK_BITS;
    void *_Atomic *directory = frames_root[(block >> MARK_DIRECTORY_BITS) % (1 << MARK_ROOT_BITS)];
    return directory ? directory[block % (1 << MARK_DIRECTORY_BITS)] : NULL;
}

/* NULL if nothing near it was ever marked. */
HOT struct mark *frames_peek(uintptr_t slot)
{
    struct mark_block *block = frames_block(slot);
    return block ? &block->marks[slot / sizeof slot % (1 << MARK_BITS)] : NULL;
}

/* Quicker, but NULL unless the slot is in the block. */
HOT struct mark *frames_peek_in(struct mark_block *block, uintptr_t slot)
{
    uintptr_t index = (slot - block->start) / sizeof slot;
    return LIKELY(index < COUNT_OF(block->marks)) ? &block->marks[index] : NULL;
}

/* Makes the slot's block this thread's recent one, if there is such a block. */
HOT void frames_focus(uintptr_t slot)
{
    frames_recent = frames_block(slot) ?: frames_recent;
}

/* NULL only if memory has run out. */
HOT struct mark *frames_mark(uintptr_t slot)
{
    return frames_peek(slot) ?: frames_grow(slot);
}

HOT uintptr_t frames_load(uintptr_t address)
{
    return *(const uintptr_t *)address;
}

/* The CFA at a plain site, or where it is saved at others. */
HOT uintptr_t frames_cfa_sum(const struct site *site, struct hook_registers registers)
{
    return (site->cfa_base == SITE_BASE_FP ? registers.fp : registers.sp) + site->cfa_offset;
}

/* For any base but SITE_BASE_SIGNAL. */
HOT uintptr_t frames_base(enum site_base base, struct hook_registers registers, uintptr_t cfa)
{
    return base == SITE_BASE_CFA ? cfa : base == SITE_BASE_FP ? registers.fp : registers.sp;
}

HOT uintptr_t frames_load_code(uintptr_t slot)
{
    return host_plain_address(frames_load(slot));
}

/* That of a frame at a plain or loaded site. */
HOT uintptr_t frames_return_address(const struct site *site, struct hook_registers registers,
                                    uintptr_t cfa)
{
    return frames_load_code(HOST_CALL_PUSHES ? frames_top(cfa)
                                             : frames_base(site->return_base, registers, cfa) +
                                                   site->return_offset);
}

/* The frame pointer of the caller of a frame at a plain or loaded site. */
HOT uintptr_t frames_caller_fp(const struct site *site, struct hook_registers registers,
                               uintptr_t cfa)
{
    return site->fp_base ? frames_load(frames_base(site->fp_base, registers, cfa) + site->fp_offset)
                         : registers.fp;
}

/* The frame of the function that called a hook from the site. False if the site has no rule. */
HOT bool frames_locate(const struct site *site, struct hook_registers registers,
                       struct frame *frame)
{
    uintptr_t cfa = frames_cfa_sum(site, registers);
    enum site_kind kind = site->kind;
    if (!LIKELY(kind == SITE_PLAIN)) {
        if (kind != SITE_LOADED)
            return false;
        cfa = frames_load(cfa);
    }
    *frame = (struct frame){frames_return_address(site, registers, cfa),
                            {cfa, frames_caller_fp(site, registers, cfa)}};
    return true;
}

/* These two make up for a missing rule. The first takes the frame to end at the nearest slot that
 * holds the address, and the second trusts the frame pointer. */
struct frame frames_find_by_return(struct hook_registers registers, uintptr_t return_address);
struct frame frames_find_by_pointer(struct hook_registers registers);

struct caller {
    uint32_t node; /* 0 if no traced frame is below */
    uint16_t traits;
    bool was_interrupted; /* a signal came between, so that frame may be in a hook */
};

struct caller frames_unwind(const struct site *site, struct hook_registers registers);

/* Without a rule, the best there is: the nearest mark that still holds. */
struct caller frames_search(uintptr_t sp);

/* Whether the mark belongs to the frame that is at the site; false if that takes a closer look. */
HOT bool frames_is_plainly_own(const struct mark *mark, const struct site *site)
{
    return LIKELY(mark->hook) || contexts_node(mark->node)->function == site_function(site);
}

/* The context of the frame that is at a plain site, or 0 if that takes a closer look. The mark is
 * that of its CFA, or NULL. */
HOT uint32_t frames_plain_context(const struct site *site, struct hook_registers registers,
                                  uintptr_t cfa, const struct mark *mark)
{
    return LIKELY(cfa > registers.sp && mark && mark->node &&
                  mark->return_address == frames_return_address(site, registers, cfa) &&
                  frames_is_plainly_own(mark, site))
               ? mark->node
               : 0;
}

/* The context from which the frame was called; `site` is that of its return address. */
HOT struct caller frames_caller(const struct site *site, struct frame frame)
{
    if (!HOST_CALL_PUSHES && !LIKELY(!frame.is_vague))
        return frames_search(frame.caller.sp);
    uintptr_t cfa = frames_cfa_sum(site, frame.caller);
    uint32_t node = LIKELY(site->kind == SITE_PLAIN)
                        ? frames_plain_context(site, frame.caller, cfa,
                                               frames_peek_in(frames_recent, frames_top(cfa))
                                                   ?: frames_peek(frames_top(cfa)))
                        : 0;
    return LIKELY(node) ? (struct caller){node} : frames_unwind(site, frame.caller);
}
