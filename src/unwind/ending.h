/* How a stack ends: at its thread's entry point, or short of it for a reason.
 * docs/broken-stacks.md explains each. */
#pragma once

#include "unwind/step.h"

enum ending {
    ENDING_WHOLE,
    ENDING_OTHER, /* one of another tool, or of another release */

    /* The walk's own: see enum walk_end. */
    ENDING_NO_CODE,
    ENDING_NO_RULE,
    ENDING_BAD_RULE,
    ENDING_NO_REGISTER,
    ENDING_UNREADABLE,
    ENDING_BAD_RETURN,
    ENDING_NO_PROGRESS,
    ENDING_TOO_DEEP,

    /* Where the walk's caller knows better. */
    ENDING_NO_FRAME_POINTER,
    ENDING_UNREADABLE_BINARY,
    ENDING_BETWEEN_PROGRAMS,
    ENDING_32_BIT,
    ENDING_CALL_CHAIN,
    ENDING_NO_STACK,
    ENDING_KERNEL_THREAD,
    ENDING_EARLY_END,
    ENDING_SHORT_COPY,
    ENDING_BEFORE_HOLDS,
    ENDING_NOT_HELD,
    ENDING_NO_STOP,
    ENDING_CANNOT_READ,
    ENDING_EVENT_WITHOUT_HOLDS,
    ENDING_PAST_THE_COPY,
    ENDING_TOO_MANY_STACKS,
    ENDING_SLEEPER_UNREADABLE,
    ENDING_SLEEPER_REGISTER,
    ENDING_WAIT_NOT_SEEN,
    ENDING_RUN_NOT_SAMPLED,
    ENDING_RUN_BETWEEN_SAMPLES,
    ENDING_RUNNING,
    ENDING_NOT_IN_CORE,
    ENDING_MOVED_STACK,
    ENDING_TOO_MANY_CONTEXTS,
    ENDING_WILD_JUMP,
    ENDING_NO_GOROUTINE,
    ENDING_NO_GLIMPSE,
    ENDING_RUNTIME_UNSOUND,
    ENDING_FRAMES_ON_HEAP,
    ENDING_ESTIMATED,
    ENDING_KINDS
};

/* For a walk that has ended. */
enum ending ending_of_walk(enum walk_end end);

/* Its name in profiles and in JSON, such as "no-unwind-info". A code never changes. */
const char *ending_code(enum ending ending);

/* A few words for people. Folded stacks have only these, and so do profiles of release 0.1. */
const char *ending_reason(enum ending ending);

/* ENDING_OTHER unless the text is that of a broken stack's ending. */
enum ending ending_from_code(const char *code);
enum ending ending_from_reason(const char *reason);
