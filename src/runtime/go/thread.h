/* Finds the two stacks of a Go program's thread. Safe in a signal handler.
 *
 * Go calls a thread an `m` and a goroutine a `g`. Each thread has a `g0`, which stands for its
 * system stack. The scheduler, the collector, C and the vDSO run there, while the goroutine that
 * called them, the thread's `curg`, waits. target/goroutines.h goes from one stack to the other. */
#pragma once

#include "base/range.h"
#include "unwind/memory.h"

/* Offsets that every release has had, since C code and debuggers rely on them. */
enum { GO_G_STACK_START = 0, GO_G_STACK_END = 8, GO_M_G0 = 0, GO_SAVED_PC_AFTER_SP = 8 };

/* The other offsets, which binary/rows/go_runtime.h finds in the code. */
struct go_layout {
    bool is_known;
    bool has_callbacks;
    uint8_t g_register;         /* has the running `g`, in Go's own code */
    uint16_t g_m, g_sp, g_link; /* the last two are saved registers */
    uint16_t m_curg;
    uint16_t c_call_g, c_call_depth; /* from the stack pointer of GO_CALLS_C, in its call */
    uint16_t callback_outer_sp;      /* from that of GO_CALLS_BACK, on the system stack */
};

struct go_stack {
    uint64_t g; /* 0 if there is no such stack */
    struct range range;
    uint64_t saved_sp; /* where the thread last left it; may be stale or 0 */
};

struct go_thread {
    uint64_t m, curg;
    struct go_stack system, goroutine; /* the second is curg's, once that is attached */
};

/* Reads the thread that a `g` is on. Any number may be tried: false if it leads to no thread. */
bool go_thread_read(struct go_thread *thread, const struct go_layout *layout, struct memory *memory,
                    uint64_t g);

/* Whether a stack pointer is on one of its stacks, which shows that it is the right thread. */
bool go_thread_has(const struct go_thread *thread, uint64_t sp);
