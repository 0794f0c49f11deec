/* Does numbered tasks on several threads, and hands in their results in order. */
#pragma once

#include <stddef.h>

struct parallel_job {
    size_t task_count;
    unsigned threads; /* at least 1, counting the caller's */
    void *context;

    /* On any thread, whose number is below `threads`. */
    void (*work)(void *context, size_t task, unsigned thread);

    /* On the caller's thread, in the order of the tasks. The work stays only a few tasks ahead. */
    void (*collect)(void *context, size_t task);
};

/* Makes do with fewer threads if the system refuses some. */
void parallel_run(const struct parallel_job *job);

/* How many processors this process may use. */
unsigned parallel_processors(void);
