/* The memory in which watched programs count their allocations, waits and transfers.
 *
 * An entry holds the sums of one thread's stack. The agent describes it once, through the mailbox,
 * and from then on only adds to it. So nothing is lost while the recorder is slow, or when the
 * program crashes. A process takes entries a page at a time, and the recorder frees the pages when
 * it has ended. */
#pragma once

#include "channel/mailbox.h"

enum {
    LEDGER_PAGE_ENTRIES = 256,
    LEDGER_PAGES = 32 << 10,
    LEDGER_ENTRIES = LEDGER_PAGES * LEDGER_PAGE_ENTRIES,
    LEDGER_MAX_DEPTH = 64 << 10,
    LEDGER_HANDOVER_BITS = 12,
    LEDGER_CALL_SIZE = 32,
    LEDGER_FILE_SIZE = 4096,
};

/* What an option asks for. */
enum ledger_topic { LEDGER_HEAP, LEDGER_LOCKS, LEDGER_IO, LEDGER_TOPICS };

/* What an entry counts. */
enum ledger_kind {
    LEDGER_ALLOCATION,
    LEDGER_MAPPING,
    LEDGER_WAIT,         /* for a lock */
    LEDGER_BLAME,        /* others' waits, by the stack that released the lock */
    LEDGER_UNSEEN_BLAME, /* those in which no release was seen; its stack means nothing */
    LEDGER_CONDITION,
    LEDGER_TRANSFER,
    LEDGER_KINDS
};

/* What tells a lock, or a condition, from others. */
struct ledger_lock {
    enum {
        LEDGER_NO_LOCK,
        LEDGER_LOCK_STATIC,    /* the address is its own, in a loaded file */
        LEDGER_LOCK_ALLOCATED, /* it is the return address of the call that allocated it */
        LEDGER_LOCK_ELSEWHERE,
        LEDGER_LOCK_PLACES
    } place;
    uint64_t address;
};

/* Each process has a peak entry, which has only `peak_number`, and in `live_bytes` the sum of the
 * others'. Entry 0 stands for none. */
struct ledger_entry {
    uint64_t key;  /* the agent's; 0 once its process has ended */
    uint32_t next; /* the agent's own */
    /* For one whose stack comes as a capture: the recorder has told the mailbox of Go's runtime, if
     * the process has one. */
    _Atomic uint32_t is_answered;
    _Atomic uint64_t count, bytes;
    union {
        _Atomic uint64_t wait_ns;
        uint64_t live_bytes;
    };
    uint64_t live_count;
    /* The peak entry's number goes up at each new peak of the heap. An entry with that number has
     * saved what it had then, and any other has not changed since. */
    uint64_t peak_number, peak_bytes;
};

/* The body of a MAIL_ENTRY. The stack follows as addresses inside calls, the leaf first; or, if the
 * agent could not walk it, comes next as a capture of MAIL_METRIC_ENTRY. */
struct ledger_notice {
    uint32_t entry, peak_entry;
    uint32_t kind;
    uint32_t file_size; /* of the name that follows the addresses */
    uint32_t depth;
    uint32_t is_overflow;        /* it has no stack, and takes all that find no entry */
    uint64_t caller;             /* the return address of the program's own call; or 0 */
    char call[LEDGER_CALL_SIZE]; /* the function to show under that; or empty */
    uint64_t taker; /* the same of the call that took the lock, if its caller is off the stack */
    struct ledger_lock lock;
};

/* The latest release of a lock that processes share. Only agents use it. */
struct ledger_handover {
    uint64_t lock;
    uint64_t since_ns; /* before then, another thread may have held it */
    uint64_t released_ns;
    uint64_t key; /* of the holder's entry */
    uint32_t entry;
};

struct ledger {
    struct mailbox mailbox;

    /* Written by the recorder. */
    uint32_t topics;        /* a bit for each */
    uint32_t heap_interval; /* bytes allocated for each sample; 1 for all */
    _Atomic uint8_t is_paused;

    _Alignas(64) _Atomic uint64_t uncounted;   /* calls for which there was no memory */
    _Atomic uint64_t taken[LEDGER_PAGES / 64]; /* a bit for each page */
    struct ledger_handover handovers[1 << LEDGER_HANDOVER_BITS];
    _Alignas(64) struct ledger_entry entries[LEDGER_ENTRIES];
};

static inline void ledger_free_page(struct ledger *ledger, uint32_t page)
{
    ledger->taken[page / 64] &= ~(UINT64_C(1) << page % 64);
}

static inline uint64_t ledger_peak_bytes(const struct ledger_entry *entry,
                                         const struct ledger_entry *peak_entry)
{
    return entry->peak_number == peak_entry->peak_number ? entry->peak_bytes : entry->live_bytes;
}
