/* What the engine keeps for each thread of the program. */
#pragma once

#include <sys/queue.h>

#include "channel/counts.h"
#include "count/engine/own.h"

enum { SIGNAL_COUNT = 64, MOST_POSTPONED_SIGNALS = 10 };

/* What the threads of one process share. A child of vfork has its own, in its parent's memory. */
struct process {
    struct signal_action actions[SIGNAL_COUNT + 1]; /* as the program has set them */
    _Atomic uint32_t last_thread_number;
    bool is_confined; /* by a seccomp filter or a tracer, which a new engine could not live with */
};

struct thread_signals {
    siginfo_t pending; /* if the machine has_signal */
    /* Those that came while the thread was quiet: of five kinds, for it and for its process. */
    siginfo_t postponed[MOST_POSTPONED_SIGNALS];
    volatile unsigned postponed_count;
    uint64_t mask; /* the program's, while the thread is quiet or has a signal */
    uint64_t waiting_mask;
    bool has_waiting_mask; /* the signal ended a call that had set that mask for its own duration */
    volatile bool is_quiet;
    stack_t alternate; /* the program's */
};

struct thread_contexts {
    uint32_t next, end; /* the room in its chunk */
    uint32_t count;
    uint32_t *buckets; /* as in its fast state, which backstay takes back when the thread ends */
    uint32_t roots[2], unplaced[2]; /* by whether it collects */
    bool is_full;
};

struct thread {
    struct machine_thread machine;
    LIST_ENTRY(thread) others;
    struct process *process;
    struct count_thread *shared;

    /* It counts into the one while it collects, and otherwise into the other, which nobody reads.
     */
    struct fast_state *fast, *counted, *ignored;
    bool wants_collection;
    struct thread_contexts contexts;
    struct call_frame *frames; /* the first is for the root */
    size_t inherited_frames;
    struct simulator *simulator;

    /* It runs translated code, or uses what belongs to that. Set only under the engine's lock. */
    _Atomic bool is_inside;
    bool is_in_system_call;
    bool
        is_astray; /* it has jumped to its pc, where there is no code, to get the kernel's signal */
    /* Where a signal took it out of translated code. */
    const struct block *interrupted;
    uint8_t interrupted_at;
    struct thread_signals signals;

    uint64_t random; /* the state of --fixed-random's generator */
    /* For an exec, which leaves them behind in the parent of a vfork. */
    VECTOR(char) exec_texts;
    VECTOR(uint64_t) exec_pointers;
};

static inline struct thread *thread_of(struct machine_thread *machine)
{
    return (struct thread *)machine;
}

static inline bool thread_collects(const struct thread *thread)
{
    return thread->fast == thread->counted;
}
