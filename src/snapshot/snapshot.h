/* The stacks of all threads of one process, with what each is doing. They go through the pipeline
 * like a recording's, into a profile that is only in memory and that gives them their names. */
#pragma once

#include "log/pipeline.h"

enum { SNAPSHOT_MOST_THREADS = 1 << 17, SNAPSHOT_MOST_FRAMES = 1 << 24 /* of all together */ };

/* A thread's wait for a pthread mutex. */
struct mutex_wait {
    uint64_t address; /* 0 if it waits for none */
    pid_t holder;     /* 0 if the mutex does not say */
    bool is_timed;
    const struct snapshot_thread *holding_thread; /* NULL if the process has no such thread */
};

struct snapshot_thread {
    pid_t tid;
    pid_t inner_tid; /* as its own PID namespace knows it */
    char name[TASK_NAME_SIZE];
    const char *state; /* "running", "sleeping", "blocked", "stopped" or "signalled" */
    int signal;        /* of the last */
    struct system_call call;
    struct mutex_wait mutex;
    unsigned moment; /* threads with the same one are known to have been so at the same time */

    struct profile_sample stack; /* its node and its ending */
    VECTOR(uint64_t) addresses;  /* the running one of each frame, the innermost first */
};

struct snapshot {
    pid_t pid;
    char name[TASK_NAME_SIZE];
    const struct arch *arch;
    VECTOR(struct snapshot_thread) threads;
    struct profile profile; /* its notes say what is missing */

    /* Only while it is being taken. */
    struct pipeline pipeline;
    size_t frame_count;
};

/* A function in a stack. */
struct snapshot_frame {
    const char *function, *file; /* the file may be "" */
    const struct profile_binary *binary;
    uint32_t line;    /* or 0 */
    uint64_t address; /* for a caller, the return address */
    bool is_inlined;  /* into the next native function */
};

typedef VECTOR(struct snapshot_frame) snapshot_frames;

/* Replaces the list with a thread's frames, the innermost first. Their texts are the snapshot's. */
void snapshot_list_frames(const struct snapshot *snapshot, const struct snapshot_thread *thread,
                          snapshot_frames *frames);

/* Accepts a zeroed one. */
void snapshot_deinit(struct snapshot *snapshot);

/* The rest is for those that take snapshots. The system must last until the last step. */

/* Starts a zeroed snapshot, which must not move. */
MUST_CHECK struct error *snapshot_start(struct snapshot *snapshot, const struct system *system,
                                        struct namer_listener listener);

/* Gives a thread a stack, in place of any that it had. */
void snapshot_set_stack(struct snapshot *snapshot, struct snapshot_thread *thread,
                        const struct sampled_stack *stack);

/* Takes the thread, which the target must know, and gives it its name. Fails past the limits. */
MUST_CHECK struct error *snapshot_add(struct snapshot *snapshot, struct snapshot_thread *thread);

/* Names the frames. The threads are then in the order of their IDs, but a signalled one is first.
 */
MUST_CHECK struct error *snapshot_finish(struct snapshot *snapshot);
