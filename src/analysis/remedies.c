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
     "The kernel met a page that it could not read; 'backstay record' maps it for later samples."},
    {"large stack, past perf's copy",
     "Use 'perf record --call-graph dwarf,65528', or 'backstay record', which has no limit."},
    {"large stack, before holding began",
     "Give the program more work: threads are held only once a few samples have shown the need."},
    {"large stack, thread could not be held",
     "Record with sudo, on CPUs that backstay may use too; a real-time thread is never held."},
    {"large stack, no holds for this event",
     "Give the event no period, and record the scheduler's events separately."},
    {"asleep, thread cannot be read",
     "Record with sudo, or have backstay start the program: that gives the right to read it."},
    {"asleep, register not known",
     "A sleeper shows only its stack pointer; record with sudo, from before it falls asleep."},
    {"wait ended before it was seen",
     "Record at a higher rate, with -F, or leave a CPU free for backstay."},
    {"kernel may not be sampled",
     "Record with sudo, or after 'sudo sysctl kernel.perf_event_paranoid=1'."},
    {"binary not readable", "Record as a user who can read the binary."},
    {"large stack, past the copy",
     "Give the program more work: more of a stack is copied once that proves needed."},
    {"large stack, --no-stop", "Record without --no-stop."},
    {"large stack, thread cannot be read",
     "Record with sudo; 'backstay doctor' says whether a program's memory may be read."},
};

const char *caveats_remedy(const char *reason)
{
    for (size_t i = 0; i < COUNT_OF(break_remedies); i++)
        if (strcmp(reason, break_remedies[i].reason) == 0)
            return break_remedies[i].text;
    return "";
}
