/* The living threads and processes of a recording, kept up to date by notices. */
#pragma once

#include "target/address_space.h"

enum { TASK_NAME_SIZE = 16 };

/* The first file that an exec maps is the program; the second, if it names one, is its loader. */
enum exec_stage { EXEC_DONE, EXEC_EXPECTS_PROGRAM, EXEC_EXPECTS_LOADER };

struct process {
    pid_t pid;
    char name[TASK_NAME_SIZE];
    size_t thread_count;
    struct address_space space;
    uint32_t jit_image; /* or IMAGE_NONE */
    enum exec_stage exec_stage;
    uint64_t next_survey_ns;
};

struct thread {
    pid_t tid;
    char name[TASK_NAME_SIZE];
    struct process *process;
    uint32_t profile_thread;  /* MAP_ABSENT until its first sample under this name */
    struct live_thread *live; /* NULL until the kernel has sampled it */
    struct wall_thread *wall; /* NULL unless all its time is accounted for */
};

struct tasks {
    struct images *images;
    VECTOR(struct thread *) threads;
    struct map positions; /* in `threads`, by tid */

    /* Called before a thread is forgotten. May be NULL. */
    void (*on_thread_end)(void *context, struct thread *thread);
    void *context;
};

/* Ends all threads. */
void tasks_deinit(struct tasks *tasks);

/* NULL if it is not known to be alive. */
struct thread *tasks_find(const struct tasks *tasks, pid_t tid);

/* The event's thread, which is made up if its birth was missed. */
struct thread *tasks_thread_of(struct tasks *tasks, const struct event *event);

void tasks_take_notice(struct tasks *tasks, const struct event *notice);

/* Asks /proc for code that no notice told of: notices can be lost, and mremap gives none. Returns
 * false, and does nothing, if it asked only a moment ago, or if the process is of an archive. */
bool tasks_survey(struct tasks *tasks, const struct thread *thread);
