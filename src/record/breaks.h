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
    BREAK_BETWEEN_STOPS,
    BREAK_IN_KERNEL,
    BREAK_NO_STOP,
    BREAK_BLOCKS_SIGNAL,
    BREAK_LEAK_SANITIZER,
    BREAK_CANNOT_TRACE,
    BREAK_TOO_MANY_STACKS,
    BREAK_PAST_THE_COPY,
    BREAK_EVENT_WITHOUT_STOPS,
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
        [BREAK_BETWEEN_STOPS] = "large stack, between stops",
        [BREAK_IN_KERNEL] = "large stack, in the kernel",
        [BREAK_NO_STOP] = "large stack, --no-stop",
        [BREAK_BLOCKS_SIGNAL] = "large stack, thread blocks SIGURG",
        [BREAK_LEAK_SANITIZER] = "large stack, program has LeakSanitizer",
        [BREAK_CANNOT_TRACE] = "large stack, thread cannot be traced",
        [BREAK_TOO_MANY_STACKS] = "too many stacks",
        [BREAK_PAST_THE_COPY] = "large stack, past the copy",
        [BREAK_EVENT_WITHOUT_STOPS] = "large stack, no stops for this event",
        [BREAK_SLEEPER_UNREADABLE] = "asleep, thread cannot be read",
        [BREAK_SLEEPER_REGISTER] = "asleep, register not known",
        [BREAK_WAIT_NOT_SEEN] = "wait ended before it was seen",
        [BREAK_RUN_NOT_SAMPLED] = "kernel may not be sampled",
    };
    return texts[kind];
}
