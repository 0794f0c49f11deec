/* Does for a new program what the kernel's exec would. */
#pragma once

#include "count/engine/thread.h"

/* What the engine itself was started with. */
struct invocation {
    int program_fd;
    const char *path;
    char **argv, **environment; /* the latter is hidden, and followed by the auxiliary vector */
    char *first_argument;       /* of the engine's own */
};

/* Maps the program, its dynamic loader and its stack, and gives the thread its first registers. */
void loader_load(struct thread *thread, const struct invocation *invocation);
