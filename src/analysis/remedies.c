/* What to do about each kind of broken stack. docs/broken-stacks.md says the same at length. */
#include "analysis/caveats.h"

/* By the reason, as the recorder words it. */
static const struct remedy {
    const char *reason, *text;
} break_remedies[] = {
    {"no unwind information",
     "Build that code with -fasynchronous-unwind-tables or install its debug file; for assembly, "
     "see 'backstay cfi suggest'."},
    {"invalid unwind information", "Run 'backstay cfi check' on the binary."},
    {"register not recoverable", "Run 'backstay cfi check' on the binary and on those it calls."},
    {"bad return address",
     "Run 'backstay cfi check' on the binary. Generated code must keep a frame pointer."},
    {"stack pointer went backward",
     "Run 'backstay cfi check' on the binary, unless the function switches stacks."},
    {"no frame pointer in generated code",
     "Have the runtime keep frame pointers, as Java does with -XX:+PreserveFramePointer."},
    {"unknown code", "If notices of mappings were lost, record at a lower rate, with -F."},
    {"stack not readable",
     "Run 'backstay cfi check' on the binary, unless the function switches stacks."},
    {"too many frames", "Look for runaway recursion in the frames that are shown."},
    {"in exec or exit", "This is harmless: the kernel was starting or ending a program."},
    {"too many stacks", "Record a shorter run, or sample the heap less often: see --heap."},
    {"32-bit code", "Profile a 64-bit build."},
    {"call chain not known to be whole",
     "Use 'perf record --call-graph dwarf', or 'backstay record'."},
    {"no stack recorded", "Use 'perf record --call-graph dwarf', or 'backstay record'."},
    {"kernel thread", "This is harmless: it has no frames but the kernel's."},
    {"stack copy ended early",
     "The kernel met a page that it could not read; in a longer 'backstay record', stops can."},
    {"large stack, past perf's copy",
     "Use 'perf record --call-graph dwarf,65528', or 'backstay record', which has no limit."},
    {"large stack, between stops",
     "Give the program more work: a thread is stopped only once its stack stays large."},
    {"large stack, in the kernel",
     "A thread cannot be stopped in the kernel; a smaller stack at its system calls would fit."},
    {"large stack, no stops for this event",
     "Stops serve clocks, cycles and faults, unless those are given a period."},
    {"asleep, thread cannot be read",
     "Record with sudo, or have backstay start the program: reading it takes the right to trace."},
    {"asleep, register not known",
     "A sleeper shows only its stack pointer; record with sudo, from before it falls asleep."},
    {"wait ended before it was seen",
     "Record at a higher rate, with -F, or leave a CPU free for backstay."},
    {"kernel may not be sampled",
     "Record with sudo, or after 'sudo sysctl kernel.perf_event_paranoid=1'."},
    {"binary not readable", "Record as a user who can read the binary."},
    {"large stack, past the copy",
     "Give the program more work: more of a coroutine's stack is copied once that proves needed."},
    {"large stack, --no-stop", "Record without --no-stop."},
    {"large stack, thread blocks SIGURG", "Leave SIGURG unblocked in that thread."},
    {"large stack, program has LeakSanitizer", "Profile a build without that sanitizer."},
    {"large stack, thread cannot be traced",
     "Detach any debugger; 'backstay doctor' says whether tracing is allowed."},
};

const char *caveats_remedy(const char *reason)
{
    for (size_t i = 0; i < COUNT_OF(break_remedies); i++)
        if (strcmp(reason, break_remedies[i].reason) == 0)
            return break_remedies[i].text;
    return "";
}
