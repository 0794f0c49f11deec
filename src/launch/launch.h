/* Starts a program in two steps, so that it can be watched from its first instruction.
 * It gets what backstay itself was given: descriptors, environment, limits and signal state. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

struct launch_outcome {
    int status;         /* as a shell gives it */
    uint64_t kernel_ns; /* of the program, and of the descendants that it waited for */
    uint64_t cpu_ns;    /* likewise */
    int signal;         /* that it died of, or 0 */
};

struct launch {
    const char *command;
    pid_t pid;
    int exit_fd; /* readable once the program has ended */
    int channel; /* to the child, until it has called exec */
    bool has_outcome;
    struct launch_outcome outcome;
};

/* Makes a process that waits. Call it before starting threads or changing signals or limits. */
MUST_CHECK struct error *launch_init(struct launch *launch, char *const *argv);

/* Instead, takes a child that is already running. */
MUST_CHECK struct error *launch_inherit(struct launch *launch, pid_t pid);

/* Has the process run the program. If it cannot, the process ends as a shell's would. */
MUST_CHECK struct error *launch_release(struct launch *launch);

/* Explains the errno of an exec. */
MUST_CHECK struct error *launch_failure(const char *command, int code);

/* Waits for the process to end. A second call gives the same. */
struct launch_outcome launch_wait(struct launch *launch);

/* A process that was never released ends; a running program is left alone. */
void launch_deinit(struct launch *launch);
