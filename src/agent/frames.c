#include "agent/frames.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>

enum {
    LARGEST_FRAME = 1 << 30,
    LONGEST_SEARCH = 1 << 20,
    MOST_SIGNAL_FRAMES = 64,
    WAS_READABLE = 1, /* as the hook of a mark without a node */
};

void *_Atomic frames_root[1 << MARK_ROOT_BITS];

static void *ensure(void *_Atomic *table, size_t size)
{
    void *found = *table, *fresh = found ? NULL : agent_reserve(size);
    if (fresh && !atomic_compare_exchange_strong(table, &found, fresh))
        munmap(fresh, size);
    return *table;
}

static void grow(void *context)
{
    uintptr_t block = *(uintptr_t *)context / sizeof block >> MARK_BITS;
    void *_Atomic *directory =
        ensure(&frames_root[(block >> MARK_DIRECTORY_BITS) % COUNT_OF(frames_root)],
               sizeof *directory << MARK_DIRECTORY_BITS);
    if (directory)
        ensure(&directory[block % (1 << MARK_DIRECTORY_BITS)], sizeof(struct mark) << MARK_BITS);
}

struct mark *frames_grow(uintptr_t slot)
{
    agent_run_aside(grow, &slot);
    return frames_peek(slot);
}

/* The kernel reads the new mask before it rejects the request. */
static bool is_readable_now(uintptr_t address)
{
    return hook_system_call(SYS_rt_sigprocmask, -1, address, 0, sizeof(uint64_t)) == -EINVAL;
}

/* Unwind information can be wrong, and that must not crash the program. */
HOT bool is_stack(uintptr_t address)
{
    struct mark *mark = frames_peek(address);
    if (LIKELY(mark && (mark->node || mark->hook)))
        return true;
    if (address < AGENT_PAGE_SIZE || !is_readable_now(address))
        return false;
    mark = frames_mark(address);
    if (mark)
        mark->hook = WAS_READABLE;
    return true;
}

HOT uint32_t node_at(uintptr_t slot)
{
    const struct mark *mark = frames_peek(slot);
    return mark && mark->node && mark->return_address == frames_load(slot) ? mark->node : 0;
}

/* The same, for a frame that is known to be at the site. */
HOT uint32_t own_node_at(uintptr_t slot, const struct site *site)
{
    uint32_t node = node_at(slot);
    return node && (frames_is_plainly_own(frames_peek(slot), site) ||
                    sites_is_within(site, contexts_node(node)->function))
               ? node
               : 0;
}

static bool may_search(uintptr_t slot, uintptr_t sp)
{
    return slot - sp < LONGEST_SEARCH &&
           ((slot != sp && slot % AGENT_PAGE_SIZE) || is_readable_now(slot));
}

uintptr_t frames_find_slot(uintptr_t sp, uintptr_t return_address)
{
    sp -= sp % sizeof sp;
    for (uintptr_t slot = sp; may_search(slot, sp); slot += sizeof slot)
        if (frames_load(slot) == return_address)
            return slot;
    return sp;
}

/* Without a rule, the best there is: the nearest mark that still holds. */
static struct caller search(uintptr_t sp)
{
    sp -= sp % sizeof sp;
    for (uintptr_t slot = sp; may_search(slot, sp); slot += sizeof slot) {
        uint32_t node = node_at(slot);
        if (node)
            return (struct caller){node, CHANNEL_NODE_SEARCHED};
    }
    return (struct caller){0};
}

/* Moves the registers to the caller. Returns the slot of its address, or 0. */
HOT uintptr_t step(const struct site *site, struct hook_registers *registers)
{
    enum site_kind kind = site->kind;
    uintptr_t cfa = frames_cfa_sum(site, *registers);
    if (kind == SITE_NO_RULE || (kind != SITE_PLAIN && !is_stack(cfa)))
        return 0;
    if (kind != SITE_PLAIN)
        cfa = frames_load(cfa);
    if (kind != SITE_SIGNAL && cfa - registers->sp - 1 >= LARGEST_FRAME)
        return 0;
    uintptr_t slot = (kind == SITE_SIGNAL ? registers->sp : cfa) + site->return_offset;
    uintptr_t saved_fp = frames_saved_fp(site, *registers, cfa);
    if (!is_stack(slot) || (site->fp_base && !is_stack(saved_fp)))
        return 0;
    *registers =
        (struct hook_registers){cfa, site->fp_base ? frames_load(saved_fp) : registers->fp};
    return slot;
}

struct caller frames_unwind(const struct site *site, struct hook_registers registers)
{
    struct site spare;
    for (unsigned signals = 0; site->kind != SITE_ROOT && signals < MOST_SIGNAL_FRAMES;) {
        uintptr_t slot = step(site, &registers);
        if (!slot)
            return search(registers.sp);
        uint32_t node = own_node_at(slot, site);
        if (node || !frames_load(slot))
            return (struct caller){node};
        bool was_interrupted = site->kind == SITE_SIGNAL;
        signals += was_interrupted;
        site = sites_get(frames_load(slot) - !was_interrupted, &spare);
    }
    return (struct caller){0};
}
