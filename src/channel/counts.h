/* The memory that `backstay count` shares with its engine in each process of the program. All
 * counts are made in place here, so that they outlast a crash or a kill. The program can write to
 * any of it, so backstay checks what it reads. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "arch/translator_state.h"

/* The engine is itself a program, which must not heed the counted one's environment. So it gets
 * each variable with this letter in front. */
#define COUNTS_HIDING_LETTER '_'

/* Its arguments are this word, the path of the memory, and the command. */
#define COUNTS_START_WORD "start"

enum {
    COUNTS_VERSION = 1,
    COUNTS_REFUSAL_STATUS = 125,
    COUNTS_MOST_THREADS = 8192,      /* at once */
    COUNTS_MOST_SPACES = 1 << 22,    /* processes, each of which counts again after an exec */
    COUNTS_MOST_FUNCTIONS = 1 << 24, /* in all files */
    COUNTS_MOST_CONTEXTS = 16000000,
    COUNTS_SPARE_CONTEXTS = 1 << 22, /* for calls that find no room */
    COUNTS_CONTEXTS_IN_CHUNK = 64,
    COUNTS_CONTEXT_CHUNKS = (COUNTS_MOST_CONTEXTS + COUNTS_SPARE_CONTEXTS) / 64,
    COUNTS_STRETCHES_IN_CHUNK = 256,
    COUNTS_STRETCH_CHUNKS = 1 << 18,
    COUNTS_AREA_SIZE = 16 << 20, /* a thread's fast state and counters */
    COUNTS_MOST_COUNTERS = (COUNTS_AREA_SIZE - FAST_SIZE) / 8 / 256 * 256,
    COUNTS_LONGEST_STRETCH = 32,
    COUNTS_MOST_WAYS = 4096,
    COUNTS_TEXT_SIZE = 256,
    COUNTS_NAME_SIZE = 16,
};

/* In Callgrind's order. */
enum count_event {
    COUNT_INSTRUCTIONS,
    COUNT_READS,
    COUNT_WRITES,
    COUNT_FETCH_MISSES,
    COUNT_READ_MISSES,
    COUNT_WRITE_MISSES,
    COUNT_LAST_FETCH_MISSES,
    COUNT_LAST_READ_MISSES,
    COUNT_LAST_WRITE_MISSES,
    COUNT_BRANCHES,
    COUNT_BRANCH_MISSES,
    COUNT_INDIRECT_BRANCHES,
    COUNT_INDIRECT_MISSES,
    COUNT_EVENTS
};

enum count_cache { CACHE_CODE, CACHE_DATA, CACHE_LAST, CACHE_KINDS };

struct cache_shape {
    uint32_t size, ways, line_size;
};

struct count_settings {
    uint32_t most_contexts;
    uint32_t cpu_model; /* an enum cpu_model */
    bool fixes_addresses, fixes_random;
    bool follows_exec;
    bool collects_at_start, instruments_at_start;
    bool simulates_caches, simulates_branches;
    bool poses_as_valgrind;
    struct cache_shape caches[CACHE_KINDS];
};

/* Functions have numbers. These stand for no code in a file. */
enum {
    FUNCTION_NONE,
    FUNCTION_ROOT,         /* above a thread's outermost calls */
    FUNCTION_IGNORED_ROOT, /* the same while collection is off */
    FUNCTION_UNPLACED,     /* above calls that found no room for their context */
    FUNCTION_BROKEN,       /* above a function whose callers are not known */
    FUNCTION_GENERATED,
    FUNCTION_UNKNOWN,
    FUNCTION_FIRST_REAL
};

/* Likewise for images. */
enum { COUNTS_GENERATED_IMAGE, COUNTS_UNKNOWN_IMAGE };

/* A run of code that belongs to one function, in link-time addresses. */
struct count_function {
    uint64_t start, end;
    uint32_t number;
    bool is_entry; /* its start is, and so it is not a part that the compiler split off */
    bool toggles;
};

/* Instructions in a row. A counter says how often all of them ran; or, if the event is another, how
 * often that happened at the one instruction. A call's site is the number of such a stretch. */
struct count_stretch {
    uint64_t link_address;
    uint32_t image;
    uint8_t length, event;
    bool ends_indirectly;
    uint8_t sizes[COUNTS_LONGEST_STRETCH / 2]; /* four bits each, the low ones first */
    uint32_t reads, writes, branches;          /* a bit for each instruction that makes one */
};

/* Why counts are missing. */
enum count_obstacle {
    OBSTACLE_NONE,
    /* Of a program, which then runs uncounted unless it is the first. */
    OBSTACLE_32_BIT,
    OBSTACLE_FOREIGN,
    OBSTACLE_PRIVILEGED,
    OBSTACLE_UNREADABLE,
    OBSTACLE_NO_ENGINE,
    OBSTACLE_CONFINED,
    /* These end the process. */
    OBSTACLE_INSTRUCTION,
    OBSTACLE_SYSTEM_CALL,
    OBSTACLE_FAILURE,
    /* This does what it would on a processor that does not know it. */
    OBSTACLE_UNKNOWN_INSTRUCTION,
    OBSTACLE_KINDS /* in an incident that is being written */
};

struct count_incident {
    _Atomic uint32_t obstacle;
    char text[COUNTS_TEXT_SIZE];
};

/* Bits for what happened anywhere in the program. */
enum count_sign {
    SIGN_STARTED = 1 << 0,
    SIGN_RANDOM = 1 << 1,
    SIGN_CLOCK = 1 << 2,
    SIGN_THREADS = 1 << 3,
    SIGN_SIGNALS = 1 << 4, /* that came at no fixed instruction */
    SIGN_LESSER_CPU = 1 << 5,
    SIGN_STRAY_ADDRESSES = 1 << 6,
    SIGN_NO_THREAD_ROOM = 1 << 7,
    SIGN_NO_COUNTER_ROOM = 1 << 8,
    SIGN_REFUSED = 1 << 9,
};

enum count_question {
    QUESTION_NONE,
    QUESTION_IMAGE,    /* which file is mapped at the address, with that inode */
    QUESTION_FUNCTION, /* what lies at a link-time address that the image's list leaves out */
    QUESTION_ZERO,     /* forget the process's counts so far */
    QUESTION_DUMP,     /* make a part of them, with that label */
};

enum count_thread_state { THREAD_FREE, THREAD_CLAIMED, THREAD_RUNNING, THREAD_ENDED };

struct count_thread {
    _Atomic uint32_t state;
    uint32_t serial; /* rises with each thread that starts */
    uint32_t pid, tid, parent_pid;
    uint32_t number; /* in its process, from 1 */
    uint32_t space;
    uint32_t last_context_chunk;
    uint64_t pid_namespace;
    char process_name[COUNTS_NAME_SIZE], name[COUNTS_NAME_SIZE];

    /* The thread waits until backstay has put QUESTION_NONE here. */
    _Atomic uint32_t question;
    uint32_t image;
    uint64_t address, inode;
    char label[COUNTS_TEXT_SIZE];
    uint64_t load_bias;
    uint32_t first_function, function_count;
    struct count_function function;
};

struct counts {
    uint32_t version;
    char path[64]; /* by which a new program finds this memory */
    struct count_settings settings;
    pthread_mutex_t presence; /* robust, and held for as long as backstay answers */
    _Atomic uint32_t doorbell;
    _Atomic uint32_t signs;
    int start_error; /* why the command could not be run, or 0 */

    struct count_incident incidents[256];

    /* Number 0 of each kind is not used. */
    _Atomic uint32_t last_serial, last_space, last_stretch_chunk, last_context_chunk;
    _Atomic uint32_t thread_extent; /* no later entry has been used */
    struct count_thread threads[COUNTS_MOST_THREADS];

    /* The counters of a space's threads are for the stretches in a list of chunks, which is linked
     * from its end. A forked space shares the start of its parent's list. */
    uint32_t last_chunks[COUNTS_MOST_SPACES];
    uint32_t earlier_stretch_chunks[COUNTS_STRETCH_CHUNKS];
    uint32_t earlier_context_chunks[COUNTS_CONTEXT_CHUNKS]; /* of the same thread */

    struct count_function functions[COUNTS_MOST_FUNCTIONS]; /* each image's, by address */
    struct count_stretch stretches[COUNTS_STRETCH_CHUNKS * COUNTS_STRETCHES_IN_CHUNK];
    _Alignas(4096) uint8_t contexts[(size_t)COUNTS_CONTEXT_CHUNKS * COUNTS_CONTEXTS_IN_CHUNK *
                                    (CONTEXT_EVENTS + 8 * COUNT_EVENTS)];
    _Alignas(4096) uint8_t areas[COUNTS_MOST_THREADS][COUNTS_AREA_SIZE];
};

static inline bool counts_simulates(const struct count_settings *settings)
{
    return settings->simulates_caches || settings->simulates_branches;
}

/* How many each context has. */
static inline uint32_t counts_events(const struct count_settings *settings)
{
    return counts_simulates(settings) ? COUNT_EVENTS : 1;
}

static inline uint32_t counts_context_size(const struct count_settings *settings)
{
    return sizeof(struct call_context) + counts_events(settings) * sizeof(uint64_t);
}

static inline uint8_t counts_instruction_size(const struct count_stretch *stretch, unsigned index)
{
    return stretch->sizes[index / 2] >> index % 2 * 4 & 0xf;
}
