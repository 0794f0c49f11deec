/* What the agent knows about an address of code: its object, and how to get from a frame there to
 * the caller's. Read from .eh_frame once, and then kept. */
#pragma once

#include "agent/tracer/agent.h"

enum {
    SITE_BITS = 18,
    SITE_COUNT = 1 << SITE_BITS,
    SITE_GRAIN = 4
}; /* few calls are shorter than that */

/* Here the CFA is always the caller's stack pointer. */
enum site_kind {
    SITE_UNREAD,
    SITE_PLAIN,  /* the CFA is a register plus an offset, and the return address is in the frame */
    SITE_LOADED, /* the same, but the CFA is loaded from there: the stack was realigned */
    SITE_LEAF,   /* as the first, but the return address or frame pointer is in another register */
    SITE_SIGNAL, /* all three are saved at offsets from the stack pointer */
    SITE_ROOT,
    SITE_NO_RULE,
};

enum site_base {
    SITE_BASE_NONE,
    SITE_BASE_SP,
    SITE_BASE_FP,
    SITE_BASE_CFA,
    SITE_BASE_SIGNAL, /* where the signal that interrupted the frame has saved its address */
};

struct site {
    _Atomic uintptr_t address;
    int32_t function_offset; /* from the address to where the FDE starts, or else 0 */
    int32_t part_offset;     /* from an entry to the function's other FDE; or else the same */
    uint32_t object;
    int32_t cfa_offset;
    int16_t fp_offset, return_offset;       /* of where they are saved */
    _Atomic uint8_t kind;                   /* enum site_kind */
    uint8_t cfa_base, fp_base, return_base; /* enum site_base */
};

/* Maps the table, and returns whether it could. Runs aside. */
bool sites_reserve(void);

/* Unmaps it. No hook may be under way. */
void sites_give_back(void);

HOT uintptr_t site_function(const struct site *site)
{
    return site->address + site->function_offset;
}

const struct site *sites_learn(uintptr_t address, struct site *spare);

/* Where the site is, unless another took the place first or it is new. Neighbours in the code are
 * neighbours here: scattered over megabytes, each would cost a miss in the processor's TLB. */
HOT const struct site *sites_home(uintptr_t address)
{
    return &agent.sites[address / SITE_GRAIN % SITE_COUNT];
}

/* The spare is used if the table is full. */
HOT const struct site *sites_get(uintptr_t address, struct site *spare)
{
    const struct site *site = sites_home(address);
    return LIKELY(site->address == address && site->kind) ? site : sites_learn(address, spare);
}

/* Calls nothing. NULL unless the site is at home and plain. */
HOT const struct site *sites_get_plain(uintptr_t address)
{
    const struct site *site = sites_home(address);
    return LIKELY(site->address == address && site->kind == SITE_PLAIN) ? site : NULL;
}

/* Whether the site lies in the function, or in a part that the compiler split off from it. */
bool sites_is_within(const struct site *site, uintptr_t function);

/* For code that has been unloaded. */
void sites_forget(uintptr_t start, uintptr_t end);
