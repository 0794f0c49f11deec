/* The calls that are open in a thread. Translated code keeps them in the usual cases; this has all
 * cases. A frame is known by its position on the stack, and never by pairing calls with returns, so
 * longjmp and exceptions need nothing more. Each stack of a coroutine has frames of its own. */
#pragma once

#include "count/engine/contexts.h"

/* Code at which a thread arrives. */
struct destination {
    uint32_t function;
    bool is_entry, toggles;
};

/* In the place of a site, for a jump whose target is in the instruction. */
enum { SITE_OF_DIRECT_JUMP = 1 };

/* Whether counting is on in this process. Each thread heeds it at frames_follow_collection. */
extern _Atomic bool frames_are_instrumented;

/* Gives a new thread a copy of another's frames, before it begins. */
void frames_inherit(struct thread *thread, const struct thread *parent);

/* For a thread that has just joined. */
void frames_begin(struct thread *thread);

/* The thread's stack pointer is as the transfer has left it. */
void frames_arrive(struct thread *thread, enum arrival arrival, uint32_t site,
                   struct destination destination);

/* Before the call to a signal's handler, which will return to the restorer. */
void frames_enter_signal(struct thread *thread, uint32_t restorer);

/* Before the thread gets back the registers that it had. */
void frames_leave_signal(struct thread *thread);

void frames_follow_collection(struct thread *thread);
