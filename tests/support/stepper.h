/* Single-steps a program, and knows its true stack at every instruction: by watching calls push
 * return addresses, not by unwinding. Follows one thread, and signals on its own stack. */
#pragma once

#include "arch/host.h"
#include "base/vector.h"

struct true_frame {
    uint64_t address; /* where the caller goes on */
    uint64_t slot;    /* where that is kept; the frame is gone once the stack pointer is above it */
    bool is_interrupted; /* by a signal, so `address` is no return address */
    bool is_signal_stub; /* which no call precedes */
};

struct stepper {
    pid_t pid;
    struct registers registers;        /* before the next instruction */
    VECTOR(struct true_frame) callers; /* the outermost first */
    int exit_status;                   /* once it has ended */
};

enum stepper_start { STEP_FROM_LOADER, STEP_FROM_PROGRAM_ENTRY };

/* Exits with a message if the program cannot be traced. */
void stepper_init(struct stepper *stepper, char *const *argv, enum stepper_start start);

/* Runs one instruction. False once the program has ended. */
bool stepper_step(struct stepper *stepper);

/* Kills the program if it still runs. */
void stepper_deinit(struct stepper *stepper);
