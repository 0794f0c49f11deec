/* What translated code reads and writes while it counts, on any architecture. The offsets are for
 * assembly. */
#pragma once

#define FAST_UNCHARGED    0
#define FAST_CONTEXT      8
#define FAST_SITE         12
#define FAST_TOP          16
#define FAST_LAST         24
#define FAST_BUCKETS      32
#define FAST_BUCKET_MASK  40
#define FAST_CONTEXTS     48
#define FAST_EXIT         56
#define FAST_IS_IN_HELPER 60
#define FAST_SPILLED      64
#define FAST_RESUME_AT    104
#define FAST_MACHINE      112
#define FAST_ROUTINES     120
#define FAST_LOGGED       144
#define FAST_SIZE         1024

#define FRAME_SLOT     0
#define FRAME_CONTEXT  8
#define FRAME_FUNCTION 12
#define FRAME_TOGGLER  16
#define FRAME_SIZE     24

#define CONTEXT_PARENT   0
#define CONTEXT_SITE     4
#define CONTEXT_FUNCTION 8
#define CONTEXT_CALLS    16
#define CONTEXT_EVENTS   24

#define CONTEXT_SITE_FACTOR     0x2c1b3c6d
#define CONTEXT_FUNCTION_FACTOR 0x297a2d39
#define CONTEXT_MIX_FACTOR      0x61c88647
#define CONTEXT_HASH_SHIFT      8

#ifndef __ASSEMBLER__

#include <stddef.h>
#include <stdint.h>

/* A function, called from one site in one context. Contexts go by their offsets in bytes from the
 * first, which is not used. */
struct call_context {
    uint32_t parent, site, function;
    uint32_t next; /* in its bucket */
    uint64_t calls;
    uint64_t events[]; /* the instructions, and then whatever is simulated */
};

/* A call that has not returned. */
struct call_frame {
    uint64_t slot; /* the stack pointer at its entry; one less if there is a toggler */
    uint32_t context, function;
    uint32_t toggler; /* a function whose call toggled collection, or 0 */
};

enum { FAST_LOGGED_VALUES = (FAST_SIZE - FAST_LOGGED) / 8 };

/* Each thread has one, which translated code reaches without a register. */
struct fast_state {
    uint64_t uncharged; /* instructions that the context has yet to get */
    uint32_t context;
    uint32_t site; /* of the call that is being made */
    struct call_frame *top, *last;
    uint32_t *buckets;
    uint64_t bucket_mask; /* for an offset in bytes */
    uint8_t *contexts;
    uint32_t exit; /* by which the thread left translated code */

    /* These belong to the architecture. */
    uint32_t is_in_helper;
    uint64_t spilled[5];
    const void *resume_at;
    struct machine_thread *machine;
    void (*routines[3])(void);

    uint64_t logged[FAST_LOGGED_VALUES]; /* registers that addresses were made of */
    uint64_t counters[];
};

_Static_assert(offsetof(struct fast_state, exit) == FAST_EXIT &&
                   offsetof(struct fast_state, logged) == FAST_LOGGED &&
                   sizeof(struct fast_state) == FAST_SIZE &&
                   sizeof(struct call_frame) == FRAME_SIZE &&
                   sizeof(struct call_context) == CONTEXT_EVENTS,
               "the offsets are out of date");

/* Where translated code looks for a context. It tries only the first in the bucket. */
static inline uint32_t *context_bucket(const struct fast_state *fast, uint32_t parent,
                                       uint32_t site, uint32_t function)
{
    uint32_t sum = parent + site * CONTEXT_SITE_FACTOR + function * CONTEXT_FUNCTION_FACTOR;
    uint32_t offset = (sum * CONTEXT_MIX_FACTOR >> CONTEXT_HASH_SHIFT) & fast->bucket_mask;
    return fast->buckets + offset / sizeof(uint32_t);
}

#endif
