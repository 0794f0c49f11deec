/* An exec runs the engine again, which loads the new program. Its arguments are a struct handover
 * in hexadecimal, the path that was given, and the program's own. */
#pragma once

#include "count/engine/thread.h"

struct handover {
    int32_t counts_fd, program_fd;
    uint32_t old_thread; /* one more than the position of its entry, or 0 */
    uint32_t last_thread_number;
    uint64_t random;
};

bool exec_read_handover(const char *text, struct handover *handover);

/* Runs the first program as execvp would, or tells backstay why it cannot. The environment is
 * hidden already. */
_Noreturn void exec_start(char **argv, char **environment);

/* execve or execveat, for a quiet thread. */
long exec_call(struct thread *thread, long number, const uint64_t arguments[6]);
