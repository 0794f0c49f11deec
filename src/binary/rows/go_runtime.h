/* What one file's Go runtime does with stacks, as its own code shows. */
#pragma once

#include "binary/elf/elf_file.h"
#include "binary/rows/go_stack_flow.h"
#include "runtime/go/thread.h"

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
