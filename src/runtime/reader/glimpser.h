/* Takes glimpses (interpreter.h), and writes each down as bytes that need nothing else: they have
 * the names, and not only the addresses. So whoever reads them keeps no state, and a function may
 * be long gone by then. Safe in a signal handler. */
#pragma once

#include "runtime/reader/interpreter.h"

enum {
    GLIMPSE_MOST_RUNTIMES = 4, /* in one process */
    GLIMPSE_MOST_CALLS = 32 << 10,
    GLIMPSE_MOST_TEXT = 256 << 10,
    GLIMPSER_MEMORY_BITS = 12,
};

/* The interpreters of one process. A zeroed one has none. */
struct glimpse_plan {
    size_t count;
    struct planned_runtime {
        uint64_t load_bias;
        struct runtime_build build;
    } runtimes[GLIMPSE_MOST_RUNTIMES];
};

struct glimpse_hints {
    uint64_t words[GLIMPSE_MOST_RUNTIMES];
};

struct glimpsed_thread {
    const struct arch *arch;
    int32_t pid, tid;
    const struct registers *registers;
    uint64_t stack_end;
    struct peek_source memory;
    struct glimpse_hints *hints;
};

enum glimpse_end { GLIMPSE_WHOLE, GLIMPSE_UNSOUND, GLIMPSE_TOO_DEEP };

/* The bytes have one of these for each interpreter. Its calls follow, and then their texts. */
struct glimpse_part {
    uint64_t load_bias;
    uint32_t language, end;
    uint32_t call_count, text_size;
};

struct glimpse_bytes {
    const uint8_t *bytes; /* NULL if there was no glimpse */
    size_t size;
};

/* For one glimpse at a time. It starts zeroed, and most of it is never touched. */
struct glimpser {
    struct peek peek;
    int32_t pid; /* of the last glimpse */
    uint64_t memos[1 << GLIMPSER_MEMORY_BITS];
    struct runtime_frame described;

    /* The calls that were described lately, and by a hash where each ends. They are kept close
     * together, since the program has cooled the caches by the time of each glimpse. */
    uint32_t remembered[1 << GLIMPSER_MEMORY_BITS];
    size_t remembered_size;
    _Alignas(8) char remembered_calls[2 * GLIMPSE_MOST_TEXT];

    /* The part that is being written. */
    const struct interpreter *interpreter;
    struct glimpse_part *part;
    uint64_t part_number, key_seed;
    char texts[GLIMPSE_MOST_TEXT];

    _Alignas(8) uint8_t bytes[GLIMPSE_MOST_CALLS * sizeof(struct glimpsed_call) +
                              GLIMPSE_MOST_TEXT + GLIMPSE_MOST_RUNTIMES * 64];
};

/* The result lasts until the next call. */
struct glimpse_bytes glimpser_take(struct glimpser *glimpser, const struct glimpse_plan *plan,
                                   const struct glimpsed_thread *thread);

/* A word that a reader may keep from one glimpse to the next, as for where it found something. It
 * may have become another key's since, so it is only a hint. */
uint64_t *glimpse_memo(struct glimpse *glimpse, uint64_t key);

/* Whether a result of glimpser_take shows that the thread runs no call at all. */
static inline bool glimpse_is_empty(struct glimpse_bytes glimpse)
{
    for (size_t at = 0; at < glimpse.size;) {
        const struct glimpse_part *part = (const struct glimpse_part *)(glimpse.bytes + at);
        if (part->call_count || part->end != GLIMPSE_WHOLE)
            return false;
        at += sizeof *part + part->text_size;
    }
    return true;
}

/* One interpreter's part, which points into the bytes. Those need not be aligned. */
struct glimpse_view {
    enum glimpse_end end;
    const uint8_t *calls;
    size_t call_count;
    const char *texts; /* end with two zeros */
    size_t text_size;
};

/* False if there is no such part. The bytes may be anything. */
bool glimpse_find_part(struct glimpse_bytes glimpse, enum language language, uint64_t load_bias,
                       struct glimpse_view *view);
