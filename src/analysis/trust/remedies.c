/* What to do about each kind of broken stack. docs/broken-stacks.md says the same at length. */
#include "analysis/trust/caveats.h"

// NOLINTBEGIN(bugprone-suspicious-missing-comma): long texts take two lines
static const char *const remedies[ENDING_KINDS] = {
    [ENDING_NO_RULE] =
        "Build that code with -fasynchronous-unwind-tables or install its debug file; "
        "for assembly, see 'backstay cfi suggest'.",
    [ENDING_BAD_RULE] = "Run 'backstay cfi check' on the binary.",
    [ENDING_NO_REGISTER] = "Run 'backstay cfi check' on the binary and on those it calls.",
    [ENDING_BAD_RETURN] = "Run 'backstay cfi check' on the binary.",
    [ENDING_NO_PROGRESS] =
        "Run 'backstay cfi check' on the binary, unless the function switches stacks.",
    [ENDING_NO_FRAME_POINTER] =
        "Have the runtime keep frame pointers, if it has an option for that.",
    [ENDING_NO_CODE] = "If notices of mappings were lost, record at a lower rate, with -F.",
    [ENDING_UNREADABLE] =
        "Run 'backstay cfi check' on the binary, unless the function switches stacks.",
    [ENDING_TOO_DEEP] = "Look for runaway recursion in the frames that are shown.",
    [ENDING_BETWEEN_PROGRAMS] = "This is harmless: the kernel was starting or ending a program.",
    [ENDING_TOO_MANY_STACKS] = "Record a shorter run, or sample the heap less often: see --heap.",
    [ENDING_32_BIT] = "Profile a 64-bit build.",
    [ENDING_CALL_CHAIN] = "Use 'perf record --call-graph dwarf', or 'backstay record'.",
    [ENDING_NO_STACK] = "Use 'perf record --call-graph dwarf', or 'backstay record'.",
    [ENDING_ESTIMATED] = "Self costs are exact, and so are totals outside recursion. For true "
                         "stacks, use 'backstay count' or 'backstay record'.",
    [ENDING_KERNEL_THREAD] = "This is harmless: it has no frames but the kernel's.",
    [ENDING_EARLY_END] = "The kernel met a page that it could not read; 'backstay record' maps it "
                         "for later samples.",
    [ENDING_SHORT_COPY] =
        "Use 'perf record --call-graph dwarf,65528', or 'backstay record', which has no limit.",
    [ENDING_BEFORE_HOLDS] =
        "Give the program more work: threads are held only once a few samples have shown the need.",
    [ENDING_NOT_HELD] =
        "Record with sudo, on CPUs that backstay may use too; a real-time thread is never held.",
    [ENDING_EVENT_WITHOUT_HOLDS] =
        "Give the event no period, and record the scheduler's events separately.",
    [ENDING_SLEEPER_UNREADABLE] =
        "Record with sudo, or have backstay start the program: that gives the right to read it.",
    [ENDING_SLEEPER_REGISTER] =
        "A sleeper shows only its stack pointer; record with sudo, from before it falls asleep.",
    [ENDING_WAIT_NOT_SEEN] = "Record at a higher rate, with -F, or leave a CPU free for backstay.",
    [ENDING_RUN_NOT_SAMPLED] =
        "Record with sudo, or after 'sudo sysctl kernel.perf_event_paranoid=1'.",
    [ENDING_RUN_BETWEEN_SAMPLES] = "Record at a higher rate, with -F.",
    [ENDING_UNREADABLE_BINARY] = "Record as a user who can read the binary.",
    [ENDING_PAST_THE_COPY] =
        "Give the program more work: more of a stack is copied once that proves needed.",
    [ENDING_NO_STOP] = "Record without --no-stop.",
    [ENDING_CANNOT_READ] =
        "Record with sudo; 'backstay doctor' says whether a program's memory may be read.",
    [ENDING_RUNNING] = "Use sudo, or see 'backstay doctor'.",
    [ENDING_NOT_IN_CORE] = "See that 'ulimit -c' and the disk leave room for a whole core.",
    [ENDING_MOVED_STACK] = "Each function's own count is exact. For its callers, use record.",
    [ENDING_TOO_MANY_CONTEXTS] = "Make room with --max-contexts.",
    [ENDING_WILD_JUMP] = "Look for a write past the end of a local array.",
    [ENDING_NO_GOROUTINE] =
        "A few are missed as a Go program starts. If there are many, record with sudo, and "
        "without '--no-stop'.",
    [ENDING_NO_GLIMPSE] =
        "A few are missed as an interpreter starts. If there are many, record with "
        "sudo, or with '--sampler signal'.",
    [ENDING_RUNTIME_UNSOUND] =
        "A few are harmless: the runtime was entering a call, or moving its objects.",
    [ENDING_FRAMES_ON_HEAP] = "The frames that are shown are right. To see all, run the same work "
                              "on platform threads.",
};
// NOLINTEND(bugprone-suspicious-missing-comma)

const char *caveats_remedy(enum ending ending)
{
    return remedies[ending] ?: "";
}
