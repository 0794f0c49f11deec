/* What the agent knows about an address of code: its object, and how to get from a frame there to
 * the caller's. Each is read once, and then kept here. */
#pragma once

#include "agent/tracer/state.h"

enum {
    SITE_BITS = 18,
    SITE_COUNT = 1 << SITE_BITS,
    SITE_GRAIN = 4, /* few calls are shorter than that */
    SITE_ADDRESS_BITS = 56,
};

/* Here the CFA is always the caller's stack pointer. */
enum site_kind {
    SITE_UNREAD,
    SITE_SCALED, /* the rule depends on the length of a vector, and each length has its own site */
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

/* The key of a scaled site's rule for one vector length. */
HOT uintptr_t site_scaled_key(uintptr_t address, uint64_t vector_length)
{
    return address | vector_length << SITE_ADDRESS_BITS;
}

/* Maps the table, and returns whether it could. Runs aside. */
bool site_table_reserve(void);

/* Unmaps it. No hook may be under way. */
void site_table_give_back(void);

/* Where the site is, unless another took the place first or it is new. Neighbours in the code are
 * neighbours here: scattered over megabytes, each would cost a miss in the processor's TLB. */
HOT const struct site *site_table_home(uintptr_t address)
{
    return &agent.sites[address / SITE_GRAIN % SITE_COUNT];
}

/* Finds or adds the site with that key as its address. NULL if the table is full. */
struct site *site_table_claim(uintptr_t key);

/* For code that has been unloaded. */
void site_table_forget(uintptr_t start, uintptr_t end);
