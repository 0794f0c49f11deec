/* The translations of one process, which all its threads share. Changing them needs the engine's
 * lock, and running them does not. */
#pragma once

#include "count/engine/frames.h"

enum { CACHE_SIZE = 256 << 20 };

/* Instructions in a row, which are entered at the first and may be left at any branch. */
struct block {
    uint64_t address;
    struct count_stretch stretch;
    struct destination destination;
    const uint8_t *body;            /* NULL until it is emitted */
    const uint8_t *gates[ARRIVALS]; /* each leads from open code to the body; or NULL */
    struct simulated_step *steps;   /* or NULL */
    uint32_t (*step_counters)[3];   /* one more than those for its event and its misses, or 0 */
    uint32_t incoming;              /* the latest exit that was linked to it */
    uint32_t next_in_page;
    uint16_t size, body_size;
    bool needs_flags; /* it may read some before it has replaced them */
    bool is_void;     /* the program's code has changed */
    struct __attribute__((packed)) {
        uint16_t offset; /* in the body */
        uint8_t borrowed;
    } translations[];
};

enum exit_kind {
    EXIT_EDGE,     /* a direct jump, or running on; closed, and not yet counted */
    EXIT_CALL,     /* a direct one; open and counted */
    EXIT_INDIRECT, /* open and counted; never taken, since a lookup follows */
    EXIT_LOOKUP,   /* which found nothing; it belongs to no block */
    EXIT_GATE,     /* of its block, which met an unusual case */
    EXIT_CHANGED,  /* its block has found that its code has */
    EXIT_SPECIAL,  /* at an instruction that the engine runs; closed, and not yet counted */
};

struct exit {
    struct block *block;
    struct simulated_step *steps;                /* the block's */
    uint8_t step_count, reads, writes, branches; /* of the instructions that have run */
    uint8_t kind, arrival, flow;
    uint64_t target;
    uint8_t *link;           /* or NULL */
    const uint8_t *unlinked; /* where the link leads at first */
    uint32_t next_incoming;
    uint32_t counter;
    uint8_t length; /* how many of the block's instructions have run */
    bool is_taken;  /* by a conditional branch */
    bool is_linked;
};

/* Guards the translations, the regions and the list of threads. */
extern struct lock engine_lock;
extern LIST_HEAD(thread_list, thread) engine_threads;

/* What runs often, and what runs once or seldom. */
extern struct code_buffer cache_hot, cache_cold;

/* Rises whenever all blocks and exits are forgotten. */
extern uint32_t cache_generation;

/* Blocks and exits have numbers, which are not 0. */
extern uint8_t *cache_records;

static inline void *cache_record(uint32_t number)
{
    return cache_records + number;
}

static inline uint32_t cache_number(const void *record)
{
    return (const uint8_t *)record - cache_records;
}

/* Its code will lie at that address, if that is free. */
void cache_init(uint64_t address);
bool cache_overlaps(uint64_t start, uint64_t end);

/* Zeroed. */
void *cache_allocate(size_t size);

/* Makes sure that one more block and its links fit. The calling thread must not be inside. */
void cache_make_room(void);

/* Waits until no thread is inside, and forgets everything. */
void cache_clear(void);

/* NULL if there is none. */
struct block *cache_find(uint64_t address);

/* Once its body is emitted. */
void cache_add(struct block *block);

void cache_link(struct exit *exit, struct block *block, const uint8_t *code);

/* Emits the lookup for an indirect transfer. */
void cache_emit_lookup(enum arrival arrival);

/* Where that lookup leads now for the address, and making it lead elsewhere. */
const uint8_t *cache_landing(enum arrival arrival, uint64_t address);
void cache_set_landing(enum arrival arrival, uint64_t address, const uint8_t *code);

/* Nothing leads to the block any more, or to those that overlap the range. */
void cache_void(struct block *block);
void cache_void_range(uint64_t start, uint64_t end);

/* The block whose body holds the place, or NULL. Safe in a signal handler of a thread inside. */
const struct block *cache_block_at(const uint8_t *code);
