/* Tells the recorder what a new entry counts. Safe in a signal handler, and no cancellation point.
 */
#pragma once

#include "agent/watch/aside.h"
#include "agent/watch/entries.h"

/* The calling thread's stack, and what else would be too large to keep on it. */
struct walked_stack {
    size_t depth;   /* 0 if it must go as a capture */
    bool is_broken; /* the agent could not walk it */
    void *addresses[LEDGER_MAX_DEPTH];
    struct aside aside;
    char file[LEDGER_FILE_SIZE];
};

/* An overflow has no stack. Waits for room, and returns false if the recorder has gone. May change
 * errno. */
bool notice_send(uint32_t entry, uint32_t peak_entry, const struct watched_call *call,
                 struct walked_stack *stack);

/* Sleeps for a moment. If the recorder has gone, or this has lasted too long, it ends the recording
 * and returns false. `since_ns` starts as 0. */
bool notice_wait(uint64_t *since_ns);
