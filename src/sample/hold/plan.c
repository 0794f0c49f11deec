#include "sample/hold/plan.h"

#include <string.h>

#include "base/macros.h"

enum {
    GUESS_WITHOUT_ROOT = 1 << 20,
    GUESS_WITH_ROOT = 8 << 20, /* the usual size of a thread's stack */
    LEAST_REACH = 128 << 10,
    GROWTH = 4, /* each round of learning costs a batch of samples, so there should be few */
    HUGE_FRAME = 256 << 10,
    BELOW_A_LANDING = 32 << 10, /* the next walk may land a little deeper */
    ROOT_FRAME = 512,           /* what the outermost frame's own row may read */
    SAME_STACK = 64 << 10,      /* a loader's entry point and its program's have different roots */
};

static uint64_t end_of_span(const struct hold_plan *plan, uint64_t anchor)
{
    bool is_below_root = anchor < plan->root;
    size_t guess = is_below_root ? GUESS_WITH_ROOT : GUESS_WITHOUT_ROOT;
    uint64_t end = anchor + MAX(plan->reach, plan->is_scattered ? 0 : guess);
    return is_below_root ? MIN(end, plan->root) : end;
}

size_t hold_plan_spans(const struct hold_plan *plan, uint64_t sp, uint64_t copied_end,
                       struct memory_span spans[HOLD_SPANS])
{
    if (sp < plan->root && plan->root <= copied_end)
        return 0;
    size_t count = 0;
    spans[count++] = (struct memory_span){sp, sp, MAX(end_of_span(plan, sp), copied_end)};
    for (size_t i = 0; i < HOLD_LANDINGS && plan->landings[i]; i++) {
        uint64_t landing = plan->landings[i];
        spans[count++] = (struct memory_span){landing - MIN(landing, BELOW_A_LANDING), landing,
                                              end_of_span(plan, landing)};
    }
    return count > 1 || spans[0].end > copied_end ? count : 0;
}

bool hold_plan_learn_root(struct hold_plan *plan, uint64_t last_sp)
{
    uint64_t root = last_sp + ROOT_FRAME;
    if (root <= plan->root && plan->root - root < SAME_STACK)
        return false;
    plan->is_scattered |= plan->root && root - plan->root >= SAME_STACK;
    plan->root = root;
    return true;
}

/* The anchor of the span that should have had the address, or 0. */
static uint64_t anchor_below(const struct hold_plan *plan, const struct hold_miss *miss)
{
    uint64_t found = 0;
    for (size_t i = 0; i <= HOLD_LANDINGS; i++) {
        uint64_t anchor = i < HOLD_LANDINGS ? plan->landings[i] : miss->sp;
        if (anchor >= miss->mapping_start && anchor <= miss->address)
            found = MAX(found, anchor);
    }
    return found;
}

static void add_landing(struct hold_plan *plan, uint64_t address)
{
    size_t replaced = 0;
    while (replaced < HOLD_LANDINGS - 1 && plan->landings[replaced] - address >= LEAST_REACH)
        replaced++;
    memmove(plan->landings + 1, plan->landings, replaced * sizeof *plan->landings);
    plan->landings[0] = address;
    plan->is_scattered = true;
    plan->reach = MAX(plan->reach, LEAST_REACH);
}

void hold_plan_learn_miss(struct hold_plan *plan, const struct hold_miss *miss)
{
    uint64_t anchor = anchor_below(plan, miss);
    bool ends_huge_frame = anchor <= miss->last_sp && miss->address > miss->last_sp + HUGE_FRAME;
    if (anchor < plan->root && plan->root <= miss->address + sizeof(uint64_t))
        plan->root = 0;
    if (!anchor || ends_huge_frame || miss->address > end_of_span(plan, anchor) + HUGE_FRAME) {
        add_landing(plan, miss->address);
        return;
    }
    size_t wanted = MAX(GROWTH * (miss->address - anchor), LEAST_REACH);
    plan->reach = MIN(MAX(plan->reach, wanted), HOLD_LARGEST_COPY);
}
