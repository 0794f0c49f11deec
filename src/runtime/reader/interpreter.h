/* A runtime whose frames are on the heap. They change within microseconds, so they are read while
 * the thread keeps still: in a hold, in its sleep, in a core, or in its own signal handler. That
 * reading is a *glimpse*. Code that runs in one uses no allocation, no locks, no system calls and
 * at most 8 KB of stack. Other threads of the program may be running. */
#pragma once

#include "runtime/reader/runtime.h"

/* The thread that is being read, and the means to read it. */
struct glimpse {
    const void *layout; /* the build's */
    uint64_t load_bias;
    const struct arch *arch;
    struct peek *peek;

    const struct registers *registers; /* of a sleeper, perhaps only the stack pointer */
    uint64_t sp, stack_end;            /* the thread's stack is between these, and no other's */
    int32_t tid;                       /* only a hint: the program may know it by another */
    /* The reader's own, kept from one glimpse of the thread to the next where that is possible, as
     * for the address of its state. It may be 0, or stale. */
    uint64_t *hint;

    struct glimpser *glimpser;
};

/* The anchor of a call that starts a native frame of which `place_calls` will tell. */
enum { ANCHOR_UNKNOWN = 1 };

/* A call that is under way. The first three fields are the reader's own. If they are equal to an
 * earlier call's, it is taken to have that one's name, file and line. */
struct interpreted_call {
    uint64_t function; /* such as the address of its code */
    uint64_t stamp;    /* differs if that address has come to hold another function */
    uint64_t position; /* within it */
    /* One native frame runs a group of calls. The outermost of them has an address within that
     * frame, or ANCHOR_UNKNOWN. The others have 0. */
    uint64_t anchor;
    uint32_t mark; /* for `place_calls` */
};

/* A call once the glimpse is over. */
struct glimpsed_call {
    uint64_t anchor;
    uint32_t mark;
    uint32_t line;
    uint32_t text; /* the offset of its name, which its file follows */
    uint32_t is_hidden;
};

struct interpreter {
    /* Gives each of the thread's calls to glimpse_add, the innermost first. A thread that the
     * runtime does not know has none. Returns false if they are half-built or make no sense; a
     * failed peek counts as that too. */
    bool (*list_calls)(struct glimpse *glimpse);

    /* Names a call that has not been met lately. The frame is empty at first. If its function
     * stays so, the call is not shown, but its anchor counts. False is as above. `call` is the very
     * pointer that glimpse_add got, so it may be the start of a larger struct. */
    bool (*describe)(struct glimpse *glimpse, const struct interpreted_call *call,
                     struct runtime_frame *frame);

    /* May be NULL. Runs later, in the recorder, and replaces each ANCHOR_UNKNOWN. It may hide calls
     * that the stack shows to have not begun or to have ended. False if the two do not fit. */
    bool (*place_calls)(const void *layout, const struct native_stack *stack,
                        struct glimpsed_call *calls, size_t count);
};

/* Returns false if the list must end: it is too long, or the call cannot be described. */
bool glimpse_add(struct glimpse *glimpse, const struct interpreted_call *call);

static inline bool glimpse_is_on_stack(const struct glimpse *glimpse, uint64_t address)
{
    return address >= glimpse->sp && address < glimpse->stack_end;
}
