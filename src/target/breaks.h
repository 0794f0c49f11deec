/* Why a stack is broken, where the recorder knows better than the walk's own ending.
 * analysis/remedies.c has a remedy for each, by its text. */
#pragma once

enum stack_break {
    BREAK_NO_FRAME_POINTER,
    BREAK_UNREADABLE_BINARY,
    BREAK_BETWEEN_PROGRAMS,
    BREAK_32_BIT,
    BREAK_CALL_CHAIN,
    BREAK_NO_STACK,
    BREAK_KERNEL_THREAD,
    BREAK_EARLY_END,
    BREAK_SHORT_COPY,
    BREAK_BEFORE_HOLDS,
    BREAK_NOT_HELD,
    BREAK_NO_STOP,
    BREAK_CANNOT_READ,
    BREAK_EVENT_WITHOUT_HOLDS,
    BREAK_PAST_THE_COPY,
    BREAK_TOO_MANY_STACKS,
    BREAK_SLEEPER_UNREADABLE,
    BREAK_SLEEPER_REGISTER,
    BREAK_WAIT_NOT_SEEN,
    BREAK_RUN_NOT_SAMPLED,
    BREAK_KINDS
};

static inline const char *break_text(enum stack_break kind)
{
    static const char *const texts[BREAK_KINDS] = {
        [BREAK_NO_FRAME_POINTER] = "no frame pointer in generated code",
        [BREAK_UNREADABLE_BINARY] = "binary not readable",
        [BREAK_BETWEEN_PROGRAMS] = "in exec or exit",
        [BREAK_32_BIT] = "32-bit code",
        [BREAK_CALL_CHAIN] = "call chain not known to be whole",
        [BREAK_NO_STACK] = "no stack recorded",
        [BREAK_KERNEL_THREAD] = "kernel thread",
        [BREAK_EARLY_END] = "stack copy ended early",
        [BREAK_SHORT_COPY] = "large stack, past perf's copy",
        [BREAK_BEFORE_HOLDS] = "large stack, before holding began",
        [BREAK_NOT_HELD] = "large stack, thread could not be held",
        [BREAK_NO_STOP] = "large stack, --no-stop",
        [BREAK_CANNOT_READ] = "large stack, thread cannot be read",
        [BREAK_EVENT_WITHOUT_HOLDS] = "large stack, no holds for this event",
        [BREAK_PAST_THE_COPY] = "large stack, past the copy",
        [BREAK_TOO_MANY_STACKS] = "too many stacks",
        [BREAK_SLEEPER_UNREADABLE] = "asleep, thread cannot be read",
        [BREAK_SLEEPER_REGISTER] = "asleep, register not known",
        [BREAK_WAIT_NOT_SEEN] = "wait ended before it was seen",
        [BREAK_RUN_NOT_SAMPLED] = "kernel may not be sampled",
    };
    return texts[kind];
}
