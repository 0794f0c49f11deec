/* The traced frames, known by their place on the stack.
 *
 * Each word of stack has a mark, in a shadow of the address space. Entering a function marks the
 * slot of its return address, and its caller is the first marked frame that unwinding leads to.
 * Nothing pairs calls with returns, so frames may be left in any way, and stacks may be switched.
 */
#pragma once

#include "agent/contexts.h"
#include "agent/sites.h"

/* A mark holds while its slot still has the return address. Without an exit hook it outlasts its
 * call, and the same site may call another function, so the frame must also run the marked one. */
struct mark {
    uintptr_t return_address;
    uint32_t node; /* the innermost context in the frame, or 0 */
    uint32_t
        hook; /* the low half of the address of the entry hook's call; 0 without an exit hook */
};

enum { MARK_BITS = 14, MARK_DIRECTORY_BITS = 16, MARK_ROOT_BITS = 15 };

extern HIDDEN void *_Atomic frames_root[1 << MARK_ROOT_BITS];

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

/* Where the caller's frame pointer is saved, if the site says that it is. */
HOT uintptr_t frames_saved_fp(const struct site *site, struct hook_registers registers,
                              uintptr_t cfa)
{
    return site->fp_offset + (site->fp_base == SITE_BASE_CFA  ? cfa
                              : site->fp_base == SITE_BASE_FP ? registers.fp
                                                              : registers.sp);
}

/* The frame of the function that called a hook from the site. False if the site has no rule. */
HOT bool frames_locate(const struct site *site, struct hook_registers registers,
                       struct hook_frame *frame)
{
    uintptr_t cfa = frames_cfa_sum(site, registers);
    enum site_kind kind = site->kind;
    if (!LIKELY(kind == SITE_PLAIN)) {
        if (kind != SITE_LOADED)
            return false;
        cfa = frames_load(cfa);
    }
    frame->slot = cfa - sizeof cfa;
    frame->caller_fp =
        site->fp_base ? frames_load(frames_saved_fp(site, registers, cfa)) : registers.fp;
    return true;
}

/* The nearest slot that holds the address; failing that, the top of the stack. */
uintptr_t frames_find_slot(uintptr_t sp, uintptr_t return_address);

struct caller {
    uint32_t node; /* 0 if no traced frame is below */
    uint32_t traits;
};

struct caller frames_unwind(const struct site *site, struct hook_registers registers);

/* Whether the mark belongs to the frame that is at the site; false if that takes a closer look. */
HOT bool frames_is_plainly_own(const struct mark *mark, const struct site *site)
{
    return mark->hook || contexts_node(mark->node)->function == site_function(site);
}

/* The context from which the frame was called; `site` is that of its return address. */
HOT struct caller frames_caller(const struct site *site, struct hook_frame frame)
{
    struct hook_registers registers = {frame.slot + sizeof frame.slot, frame.caller_fp};
    uintptr_t slot = frames_cfa_sum(site, registers) - sizeof slot;
    const struct mark *mark = frames_peek(slot);
    if (LIKELY(site->kind == SITE_PLAIN && slot > frame.slot && mark && mark->node &&
               mark->return_address == frames_load(slot) && frames_is_plainly_own(mark, site)))
        return (struct caller){mark->node};
    return frames_unwind(site, registers);
}
