/* The memory through which the sampling agents of all processes send messages to the recorder.
 *
 * A message is a chain of blocks. Its sender claims them, fills them, and only then posts the
 * chain, in one step. So nobody ever waits, and a sender that is killed costs only the blocks that
 * it held. The lowest free blocks are taken first, which keeps the touched memory small. The
 * program can write anywhere in here, so the recorder checks whatever it reads. */
#pragma once

#include <stdatomic.h>

#include "runtime/go/spans.h"

/* Holds the same as CHANNEL_VARIABLE. */
#define MAILBOX_VARIABLE "BACKSTAY_MAILBOX"

enum {
    MAILBOX_VERSION = 6,
    MAILBOX_BLOCK_SIZE = 16 << 10,
    MAILBOX_BLOCKS = 8 << 10,
    MAILBOX_NAME_SIZE = 16,
    MAILBOX_RANGES =
        GO_SPANS, /* others need three: a handler's stack, a coroutine's, the thread's */
    MAILBOX_GO_THREADS = 256,
    MAILBOX_LARGEST_COPY = 96 << 20,
};

/* The kernel's number for the clock of the calling thread that counts its ticks in user mode. */
enum { MAILBOX_TIMER_CLOCK = -3 };

enum mail_kind {
    MAIL_CAPTURE,   /* the bytes of its ranges follow, and then its glimpse */
    MAIL_MAPPING,   /* a path follows */
    MAIL_STUB,      /* a mapping of the code that handlers return to; its bytes follow */
    MAIL_UNMAPPING, /* it has a mapping's start and end */
    MAIL_EXEC,      /* the agent has started in a program */
    MAIL_FORK,      /* a new thread or process */
    MAIL_EXIT,
    MAIL_RENAME,
    MAIL_PROGRAM, /* is about to be started; its path or command follows */
    MAIL_NOTE,    /* for the profile; its text follows */
    MAIL_ENTRY,   /* of the ledger; a ledger_notice follows */
    MAIL_KINDS
};

struct mail_range {
    uint64_t start, size;
    uint32_t is_limited; /* it ends where it does only because of a limit */
};

struct mail_capture {
    uint64_t weight;
    uint32_t metric; /* says what the weight is */
    uint32_t glimpse_size;
    struct mail_range ranges[MAILBOX_RANGES]; /* the first is at the stack pointer */
    struct registers registers;
};

enum {
    MAIL_METRIC_SAMPLES, /* periods */
    MAIL_METRIC_ENTRY,   /* the number of the ledger's entry whose stack this is */
};

struct mail_mapping {
    uint64_t start, end, file_offset, inode;
};

/* The start of every message. A negative `tid` is a stand-in: a copy of a forking thread, which
 * keeps that moment's mappings for the child whatever the parent does next. */
struct mail {
    uint32_t kind;
    int32_t pid, tid;
    char name[MAILBOX_NAME_SIZE]; /* the thread's, for MAIL_EXEC and MAIL_RENAME */
    uint64_t time_ns;
    union {
        struct mail_capture capture;
        struct mail_mapping mapping;
        int32_t parent_tid;
    };
};

/* Block 0 is never used, and stands for none. */
struct mailbox_block {
    uint32_t next;   /* of the same message */
    uint32_t size;   /* of what `bytes` holds */
    uint32_t before; /* in a message's first block: that of the one posted before it */
    _Alignas(16) uint8_t bytes[MAILBOX_BLOCK_SIZE - 16];
};

struct mailbox {
    /* Written by the recorder. */
    uint32_t version;
    uint64_t period_ns;   /* 0 if no timers are wanted */
    uint64_t least_space; /* the agent stays out of a process with less address space */
    _Atomic uint8_t is_closed;
    _Atomic uint64_t emptied_ns;     /* when it last took the messages */
    _Atomic uint32_t slack_rounds;   /* collections that found it far from full */
    _Atomic uint64_t unbounded_copy; /* how much to copy of a stack whose end is unknown */
    /* By the thread's ID. Nothing guards these: a torn one can only make a copy useless. */
    struct mail_go_thread {
        int32_t tid;
        struct go_process process;
        uint64_t clue;
    } go_threads[MAILBOX_GO_THREADS];

    _Alignas(64) _Atomic uint32_t latest; /* message, by its first block */
    _Atomic uint32_t stand_in_count;
    _Atomic uint64_t lost_periods, lost_notices;
    _Atomic uint8_t is_damaged;           /* someone has found that it was written over */
    _Atomic uint32_t cramped_count;       /* programs that had less than the least space */
    char cramped_name[MAILBOX_NAME_SIZE]; /* of the first */

    _Alignas(64) _Atomic uint64_t taken[MAILBOX_BLOCKS / 64]; /* a bit for each block */
    _Alignas(MAILBOX_BLOCK_SIZE / 4) struct mailbox_block blocks[MAILBOX_BLOCKS];
};

/* Sets the lowest clear bit in the words that hold those from `from` up to `limit`, and returns its
 * number; or 0 if all are set. */
static inline uint32_t mailbox_claim_bit(_Atomic uint64_t *words, uint32_t from, uint32_t limit)
{
    for (uint32_t word = from / 64; word < limit / 64; word++) {
        for (uint64_t taken = words[word]; ~taken;) {
            uint64_t bit = ~taken & (taken + 1);
            if (atomic_compare_exchange_weak(&words[word], &taken, taken | bit))
                return word * 64 + __builtin_ctzll(bit);
        }
    }
    return 0;
}

static inline void mailbox_free(struct mailbox *mailbox, uint32_t block)
{
    mailbox->taken[block / 64] &= ~(UINT64_C(1) << block % 64);
}
