/* The traced frames, known by their place on the stack.
 *
 * Each word of stack has a mark, in a shadow of the address space. Entering a function marks the
 * top word of its frame, and its caller is the first marked frame that unwinding leads to.
 * Nothing pairs calls with returns, so frames may be left in any way, and stacks may be switched.
 */
#pragma once

#include "agent/contexts.h"
#include "agent/sites.h"

/* A mark holds while its frame still has the return address. Without an exit hook it outlasts its
 * call, and the same site may call another function, so the frame must also run the marked one. */
struct mark {
    uintptr_t return_address;
    uint32_t node; /* the innermost context in the frame, or 0 */
    uint32_t
        hook; /* the low half of the address of the entry hook's call; 0 without an exit hook */
};

enum { MARK_BITS = 14, MARK_DIRECTORY_BITS = 16, MARK_ROOT_BITS = 15 };

extern HIDDEN void *_Atomic frames_root[1 << MARK_ROOT_BITS];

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

struct mark *frames_grow(uintptr_t slot);

/* NULL if nothing near it was ever marked. */
HOT struct mark *frames_peek(uintptr_t slot)
{
    uintptr_t word = slot / sizeof slot;
    void *_Atomic *directory =
        frames_root[(word >> (MARK_BITS + MARK_DIRECTORY_BITS)) % (1 << MARK_ROOT_BITS)];
    struct mark *marks =
        directory ? directory[(word >> MARK_BITS) % (1 << MARK_DIRECTORY_BITS)] : NULL;
    return marks ? &marks[word % (1 << MARK_BITS)] : NULL;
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

/* The frame of the function that called a hook from the site. False if the site has no rule. */
HOT bool frames_locate(const struct site *site, struct hook_registers registers,
                       struct frame *frame)
{
    uintptr_t cfa = frames_cfa_sum(site, registers), fp = registers.fp;
    enum site_kind kind = site->kind;
    if (!LIKELY(kind == SITE_PLAIN)) {
        if (kind != SITE_LOADED)
            return false;
        cfa = frames_load(cfa);
    }
    if (site->fp_base)
        fp = frames_load(frames_base(site->fp_base, registers, cfa) + site->fp_offset);
    *frame = (struct frame){frames_return_address(site, registers, cfa), {cfa, fp}};
    return true;
}

/* These two make up for a missing rule. The first takes the frame to end at the nearest slot that
 * holds the address, and the second trusts the frame pointer. */
struct frame frames_find_by_return(struct hook_registers registers, uintptr_t return_address);
struct frame frames_find_by_pointer(struct hook_registers registers);

struct caller {
    uint32_t node; /* 0 if no traced frame is below */
    uint32_t traits;
};

struct caller frames_unwind(const struct site *site, struct hook_registers registers);

/* Without a rule, the best there is: the nearest mark that still holds. */
struct caller frames_search(uintptr_t sp);

/* Whether the mark belongs to the frame that is at the site; false if that takes a closer look. */
HOT bool frames_is_plainly_own(const struct mark *mark, const struct site *site)
{
    return mark->hook || contexts_node(mark->node)->function == site_function(site);
}

/* The context from which the frame was called; `site` is that of its return address. */
HOT struct caller frames_caller(const struct site *site, struct frame frame)
{
    if (!HOST_CALL_PUSHES && !LIKELY(!frame.is_vague))
        return frames_search(frame.caller.sp);
    uintptr_t cfa = frames_cfa_sum(site, frame.caller);
    const struct mark *mark = frames_peek(frames_top(cfa));
    if (LIKELY(site->kind == SITE_PLAIN && cfa > frame.caller.sp && mark && mark->node &&
               mark->return_address == frames_return_address(site, frame.caller, cfa) &&
               frames_is_plainly_own(mark, site)))
        return (struct caller){mark->node};
    return frames_unwind(site, frame.caller);
}
