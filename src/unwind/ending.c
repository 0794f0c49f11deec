#include "unwind/ending.h"

enum { CODE, REASON };

static const char *const texts[ENDING_KINDS][2] = {
    [ENDING_WHOLE] = {"whole", "whole"},
    [ENDING_OTHER] = {"other", "unknown"},
    [ENDING_NO_CODE] = {"unknown-code", "unknown code"},
    [ENDING_NO_RULE] = {"no-unwind-info", "no unwind information"},
    [ENDING_BAD_RULE] = {"invalid-unwind-info", "invalid unwind information"},
    [ENDING_NO_REGISTER] = {"lost-register", "register not recoverable"},
    [ENDING_UNREADABLE] = {"unreadable-stack", "stack not readable"},
    [ENDING_BAD_RETURN] = {"bad-return-address", "bad return address"},
    [ENDING_NO_PROGRESS] = {"no-progress", "stack pointer went backward"},
    [ENDING_TOO_DEEP] = {"too-deep", "too many frames"},
    [ENDING_NO_FRAME_POINTER] = {"no-frame-pointer", "no frame pointer in generated code"},
    [ENDING_UNREADABLE_BINARY] = {"unreadable-binary", "binary not readable"},
    [ENDING_BETWEEN_PROGRAMS] = {"exec-or-exit", "in exec or exit"},
    [ENDING_32_BIT] = {"32-bit", "32-bit code"},
    [ENDING_CALL_CHAIN] = {"call-chain", "call chain not known to be whole"},
    [ENDING_NO_STACK] = {"no-stack", "no stack recorded"},
    [ENDING_ESTIMATED] = {"estimated", "callers estimated from a call graph"},
    [ENDING_KERNEL_THREAD] = {"kernel-thread", "kernel thread"},
    [ENDING_EARLY_END] = {"copy-ended-early", "stack copy ended early"},
    [ENDING_SHORT_COPY] = {"past-perf-copy", "large stack, past perf's copy"},
    [ENDING_BEFORE_HOLDS] = {"before-holds", "large stack, before holding began"},
    [ENDING_NOT_HELD] = {"not-held", "large stack, thread could not be held"},
    [ENDING_NO_STOP] = {"no-stop", "large stack, --no-stop"},
    [ENDING_CANNOT_READ] = {"unreadable-thread", "large stack, thread cannot be read"},
    [ENDING_EVENT_WITHOUT_HOLDS] = {"event-without-holds", "large stack, no holds for this event"},
    [ENDING_PAST_THE_COPY] = {"past-copy", "large stack, past the copy"},
    [ENDING_TOO_MANY_STACKS] = {"too-many-stacks", "too many stacks"},
    [ENDING_SLEEPER_UNREADABLE] = {"asleep-unreadable", "asleep, thread cannot be read"},
    [ENDING_SLEEPER_REGISTER] = {"asleep-lost-register", "asleep, register not known"},
    [ENDING_WAIT_NOT_SEEN] = {"wait-not-seen", "wait ended before it was seen"},
    [ENDING_RUN_NOT_SAMPLED] = {"kernel-not-sampled", "kernel may not be sampled"},
    [ENDING_RUN_BETWEEN_SAMPLES] = {"run-not-sampled", "no sample fell in this run"},
    [ENDING_RUNNING] = {"not-sampled", "running, thread could not be sampled"},
    [ENDING_NOT_IN_CORE] = {"not-in-core", "stack not in the core"},
    [ENDING_MOVED_STACK] = {"moved-stack", "returned onto an unknown stack"},
    [ENDING_TOO_MANY_CONTEXTS] = {"too-many-contexts", "too many contexts"},
    [ENDING_WILD_JUMP] = {"wild-jump", "returned or jumped to a bad address"},
    [ENDING_NO_GOROUTINE] = {"goroutine-not-read", "Go's other stack not read"},
    [ENDING_NO_GLIMPSE] = {"interpreter-not-read", "interpreter's frames not read in time"},
    [ENDING_RUNTIME_UNSOUND] = {"runtime-frames-unsound", "runtime's frames half-built or changed"},
    [ENDING_FRAMES_ON_HEAP] = {"frames-on-heap", "virtual thread's outer frames on the heap"},
};

enum ending ending_of_walk(enum walk_end end)
{
    static const enum ending endings[] = {
        [WALK_ONWARD] = ENDING_OTHER,
        [WALK_ROOT] = ENDING_WHOLE,
        [WALK_NO_CODE] = ENDING_NO_CODE,
        [WALK_NO_RULE] = ENDING_NO_RULE,
        [WALK_BAD_RULE] = ENDING_BAD_RULE,
        [WALK_NO_REGISTER] = ENDING_NO_REGISTER,
        [WALK_UNREADABLE] = ENDING_UNREADABLE,
        [WALK_BAD_RETURN] = ENDING_BAD_RETURN,
        [WALK_NO_PROGRESS] = ENDING_NO_PROGRESS,
        [WALK_TOO_DEEP] = ENDING_TOO_DEEP,
    };
    return endings[end];
}

const char *ending_code(enum ending ending)
{
    return texts[ending][CODE];
}

const char *ending_reason(enum ending ending)
{
    return texts[ending][REASON];
}

static enum ending find(int column, const char *text)
{
    for (enum ending ending = ENDING_OTHER; ending < ENDING_KINDS; ending++)
        if (strcmp(texts[ending][column], text) == 0)
            return ending;
    return ENDING_OTHER;
}

enum ending ending_from_code(const char *code)
{
    return find(CODE, code);
}

enum ending ending_from_reason(const char *reason)
{
    return find(REASON, reason);
}
