/* The memory that the recorder shares with the agents in all traced processes.
 *
 * It is one sparse file: a header and a few tables that only grow. An item is claimed by raising
 * its table's count, which may therefore pass the capacity; item 0 is never used, and stands for
 * none. Everything is counted in place, so a process that dies loses nothing. The program can write
 * anywhere in here, so the recorder checks whatever it reads, and agents whatever they follow. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* Holds "LINK TARGET": a link in /proc that opens the channel, and how its target must start. */
#define CHANNEL_VARIABLE "BACKSTAY_CHANNEL"

/* Goes before the agent's path in LD_PRELOAD, and leads to the root. Only glibc's loader knows the
 * word in it. musl's, which would refuse to start a program for the agent's symbols, finds no such
 * file and goes on in silence. */
#define CHANNEL_GLIBC_ONLY_START "/${LIB}"
#define CHANNEL_GLIBC_ONLY_END   "/../../../.."
#define CHANNEL_GLIBC_ONLY       CHANNEL_GLIBC_ONLY_START CHANNEL_GLIBC_ONLY_END

/* Without this, a program built with AddressSanitizer refuses to run with a preloaded library. */
#define CHANNEL_ASAN_OPTION "verify_asan_link_order=0"

enum {
    CHANNEL_VERSION = 5,
    CHANNEL_OBJECTS = 1 << 20,
    CHANNEL_THREADS = 1 << 18,
    CHANNEL_ANSWER_BYTES = 64 << 20,
    CHANNEL_EVENTS = 1 << 17,
    CHANNEL_CALLEES = 1 << 14, /* of one slow call */
    CHANNEL_HISTOGRAMS = 1 << 17,
    CHANNEL_OCTAVES = 1 << 19,
    CHANNEL_PROGRAMS = 1 << 10,
    CHANNEL_PATH_SIZE = 1 << 10,
    CHANNEL_NAME_SIZE = 16,
    CHANNEL_COST_CALLS = 256,
};

enum channel_mode {
    CHANNEL_COUNTS,
    CHANNEL_TIMES,
    CHANNEL_TIMELINE,
};

/* A program or library in one process, and in those forked from it. Loaded again, it is another. */
struct channel_object {
    uint64_t code_address; /* anywhere in its code */
    uint64_t load_bias;
    uint32_t tid; /* of the thread that waits for the answer */
    uint8_t is_program, is_agent;
    uint8_t is_opened;            /* it came after the program had started */
    _Atomic uint8_t is_announced; /* the agent has written the above */
    _Atomic uint32_t is_answered; /* the recorder has opened it, and written what follows */
    _Atomic uint32_t answer_offset, answer_size;
    _Atomic uint8_t stops_clock; /* it may forbid the clock unseen, so hooks must not read that */
};

/* A thread in one program: after a fork or an exec it is another. */
struct channel_thread {
    _Alignas(64) uint64_t last_ticks; /* its time is accounted for up to here */
    uint32_t running_node;            /* where the time since then belongs */
    uint32_t pid;
    _Atomic uint32_t tid;  /* written last */
    uint32_t first_thread; /* of its process, since the last fork or exec */
    uint8_t is_settled;    /* the time since then is not its own: it has ended, or called exec */
    uint8_t is_hidden;     /* its calls are the agent's own, made to measure their cost */
    uint8_t is_cut; /* of a first thread: its process has begun to exit, or is no longer timed */
    char process_name[CHANNEL_NAME_SIZE], name[CHANNEL_NAME_SIZE];
};

/* Why agents have stepped aside. */
enum channel_retreat {
    CHANNEL_LEFT_FOR_SPACE = 1 << 0,   /* a process lowered its limit */
    CHANNEL_LEFT_FOR_FILTER = 1 << 1,  /* it was confined, and a hook needed a system call */
    CHANNEL_STOPPED_CLOCK = 1 << 2,    /* it forbade itself the processor's clock */
    CHANNEL_STARTED_CONFINED = 1 << 3, /* it was confined, and started a program */
    CHANNEL_RETREATS = (1 << 4) - 1,
};

enum channel_node_trait {
    CHANNEL_NODE_HAS_EXIT = 1 << 0,     /* its function calls a hook when it returns */
    CHANNEL_NODE_INLINED = 1 << 1,      /* it lives in its parent's frame */
    CHANNEL_NODE_UNPLACED = 1 << 2,     /* the table was full, so this is not its real context */
    CHANNEL_NODE_PATCHED = 1 << 3,      /* its hook is a patch */
    CHANNEL_NODE_SEARCHED = 1 << 4,     /* its parent was found without unwind information */
    CHANNEL_NODE_ABANDONED = 1 << 5,    /* it is inlined, and was left without its exit hook */
    CHANNEL_NODE_EXIT_PATCHED = 1 << 6, /* its exit hook is a patch too */
    CHANNEL_NODE_REENTERED = 1 << 7,    /* it has had two calls open at once, as coroutines may */
};

/* The calls of one function, from one site, in one context, by one thread. The parent comes earlier
 * in the table, and is another thread's if the frame was inherited. */
struct channel_node {
    _Alignas(64) uint64_t function;
    uint64_t site; /* inside the call instruction; both are run-time addresses */
    uint32_t parent;
    _Atomic uint32_t thread; /* written last */
    uint32_t hook_object, site_object;
    uint32_t function_object : 24, traits : 8;
    uint32_t next; /* in the agent's hash chain */
    uint64_t calls;
    uint64_t own_ticks;
    uint64_t start_ticks; /* of its open call, or 0 */
};

_Static_assert(sizeof(struct channel_node) == 64, "a node is one line of the cache");

/* A histogram has equally wide bins between each power of two and the next. */
enum {
    CHANNEL_BIN_BITS = 3,
    CHANNEL_OCTAVE_BINS = 1 << CHANNEL_BIN_BITS,
    CHANNEL_HISTOGRAM_OCTAVES = 52,
    CHANNEL_BINS = CHANNEL_HISTOGRAM_OCTAVES * CHANNEL_OCTAVE_BINS,
};

struct channel_octave {
    _Alignas(64) uint64_t calls[CHANNEL_OCTAVE_BINS];
};

/* How long the calls of one function took in one thread. */
struct channel_histogram {
    _Alignas(64) uint64_t function;
    uint64_t longest_ticks;
    uint64_t unfinished_calls, shortest_unfinished_ticks; /* they took at least what is counted */
    uint32_t function_object, thread;
    _Atomic uint32_t node;                       /* any of the function's; written last */
    uint32_t next;                               /* in the agent's hash chain */
    uint32_t octaves[CHANNEL_HISTOGRAM_OCTAVES]; /* in their table; 0 until one is needed */
};

/* A slow call posts all its events when it ends: its entry, its quick callees, and its end. */
enum channel_event_kind {
    CHANNEL_EVENT_ENTRY,
    CHANNEL_EVENT_RETURN,
    CHANNEL_EVENT_UNWOUND,      /* an exception or a jump has left the call, and landed now */
    CHANNEL_EVENT_UNFINISHED,   /* it was left unseen, some time after this */
    CHANNEL_EVENT_CALLEE_CALLS, /* the ticks are a number of calls */
    CHANNEL_EVENT_CALLEE_TICKS, /* how long those took together */
    CHANNEL_EVENT_ALL_CALLEES,  /* their sums lack nothing */
    CHANNEL_EVENT_KINDS = 8,
};

/* For the timeline. One write both claims and fills its place, so a thread that is killed or jumps
 * away leaves no hole for others to wait at. */
struct channel_event {
    _Alignas(16) uint64_t ticks;
    uint32_t node;
    _Atomic uint32_t stamp; /* see channel_event_stamp */
};

/* What hooks add to the own time of callees, and of their caller, in CHANNEL_COST_CALLS calls. */
struct channel_cost {
    uint64_t callee_ticks, caller_ticks;
};

struct channel {
    /* Set by the recorder before the program starts. */
    uint32_t version;
    enum channel_mode mode;
    uint32_t node_capacity;
    uint64_t slow_ticks; /* calls that take this long are posted as events; 0 for none */

    _Atomic uint8_t is_closed;  /* nobody answers any more */
    _Atomic uint8_t is_damaged; /* an agent has found that it was written over */
    _Atomic uint32_t rounds;    /* in which the recorder has answered and taken all that it could */
    _Atomic uint32_t doorbell;  /* a futex that agents raise when they wait for the recorder */
    _Atomic uint8_t is_cost_claimed; /* an agent has set out to measure it */
    struct channel_cost cost, patch_cost;

    _Alignas(64) _Atomic uint32_t object_count, thread_count, node_count, program_count;
    _Atomic uint32_t histogram_count, octave_count;
    _Atomic uint64_t lost_calls;       /* for which there was no node at all */
    _Atomic uint32_t lost_threads;     /* that found no room, and were not traced */
    _Atomic uint32_t cramped_count;    /* programs that had less than the least space */
    _Atomic uint8_t has_lacked_memory; /* a frame went without its mark */
    _Atomic uint8_t retreats;          /* enum channel_retreat */

    _Alignas(64) _Atomic uint64_t events_hint; /* all places before this are filled */
    _Alignas(64) _Atomic uint64_t events_taken;
    _Atomic uint32_t drains; /* a futex that the recorder raises when it has taken some */

    struct channel_event events[CHANNEL_EVENTS]; /* a ring */
    struct channel_object objects[CHANNEL_OBJECTS];
    struct channel_thread threads[CHANNEL_THREADS];
    /* Those that were started, each as a path or a command. */
    char programs[CHANNEL_PROGRAMS][CHANNEL_PATH_SIZE];
    uint8_t answers[CHANNEL_ANSWER_BYTES];
    struct channel_histogram histograms[CHANNEL_HISTOGRAMS];
    struct channel_octave octaves[CHANNEL_OCTAVES];
    struct channel_node nodes[];
};

/* Tells the event at a position in the ring from those of earlier laps. */
static inline uint32_t channel_event_stamp(uint64_t position, enum channel_event_kind kind)
{
    return (uint32_t)(position / CHANNEL_EVENTS + 1) * CHANNEL_EVENT_KINDS + kind;
}

static inline bool channel_event_is_filled(uint64_t position, uint32_t stamp)
{
    return stamp >= channel_event_stamp(position, CHANNEL_EVENT_ENTRY);
}

static inline unsigned channel_bin(uint64_t ticks)
{
    unsigned shift = 63 - __builtin_clzll(ticks | CHANNEL_OCTAVE_BINS) - CHANNEL_BIN_BITS;
    unsigned bin = shift * CHANNEL_OCTAVE_BINS + (ticks >> shift);
    return bin < CHANNEL_BINS ? bin : CHANNEL_BINS - 1;
}

/* The fewest ticks that count in a bin. */
static inline uint64_t channel_bin_start(unsigned bin)
{
    unsigned shift = bin < CHANNEL_OCTAVE_BINS ? 0 : bin / CHANNEL_OCTAVE_BINS - 1;
    return (uint64_t)(bin - shift * CHANNEL_OCTAVE_BINS) << shift;
}

static inline uint64_t channel_size(uint32_t node_capacity)
{
    return sizeof(struct channel) + (uint64_t)node_capacity * sizeof(struct channel_node);
}

/* The agent stays out of a process with less address space, of which it would take too much. */
static inline uint64_t channel_least_space(uint32_t node_capacity)
{
    return 8 * channel_size(node_capacity);
}

/* An eighth of the nodes is kept for calls that find no room for their context. */
static inline uint32_t channel_placed_capacity(uint32_t node_capacity)
{
    return node_capacity - node_capacity / 8;
}

static inline uint32_t channel_node_capacity(uint32_t placed_capacity)
{
    return placed_capacity + placed_capacity / 7;
}
