/* What one file's Go runtime does with stacks, as its own code shows.
 *
 * Go calls a thread an `m` and a goroutine a `g`. Each thread has a `g0`, which stands for its
 * system stack. The scheduler, the collector, C and the vDSO run there, while the goroutine that
 * called them, the thread's `curg`, waits. target/goroutines.h goes from one stack to the other. */
#pragma once

#include "binary/elf/elf_file.h"
#include "binary/rows/go_stack_flow.h"

enum go_role {
    GO_ORDINARY,
    GO_SCHEDULES,  /* the goroutine that switched to the system stack has let go of the thread */
    GO_INTERRUPTS, /* a signal handler has made it look as if it had been called */

    /* Go's tables are wrong for the rest. */
    GO_CALLED_BY_C, /* it keeps C's conventions */

    /* From here on they move the stack pointer, and have a flow. */
    GO_MOVES_SP,
    GO_BORROWS_STACK, /* runs a function on the system stack, and comes back */
    GO_YIELDS,        /* goes there for good; the goroutine will be resumed in its caller */
    GO_GROWS_STACK,   /* likewise, but that caller has yet to save its own return address */
    GO_CALLS_C,
    GO_CALLS_BACK, /* goes from C, on the system stack, to the goroutine's */
};

struct go_function {
    struct range range;
    enum go_role role;
    struct go_stack_flow flow;
};

/* Offsets that every release has had, since C code and debuggers rely on them. */
enum { GO_G_STACK_START = 0, GO_G_STACK_END = 8, GO_M_G0 = 0, GO_SAVED_PC_AFTER_SP = 8 };

/* The other offsets. */
struct go_layout {
    bool is_known;
    bool has_callbacks;
    uint8_t g_register;         /* has the running `g`, in Go's own code */
    uint16_t g_m, g_sp, g_link; /* the last two are saved registers */
    uint16_t m_curg;
    uint16_t c_call_g, c_call_depth; /* from the stack pointer of GO_CALLS_C, in its call */
    uint16_t callback_outer_sp;      /* from that of GO_CALLS_BACK, on the system stack */
};

/* A zeroed one is that of a file without Go. */
struct go_runtime {
    struct range text;
    struct go_layout layout;
    VECTOR(struct go_function) functions; /* that have a role; by address */
};

/* The file's machine must be known. */
void go_runtime_init(struct go_runtime *runtime, const struct elf_file *file);
void go_runtime_deinit(struct go_runtime *runtime);

/* Never NULL: other functions share one that is GO_ORDINARY. */
const struct go_function *go_runtime_function(const struct go_runtime *runtime,
                                              uint64_t link_address);
