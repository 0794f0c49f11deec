/* The sampling agent's state in a process and in each of its threads. */
#pragma once

#include <errno.h>

#include "agent/sampler/real.h"
#include "base/clock.h"
#include "base/macros.h"
#include "channel/mailbox.h"

struct process {
    struct mailbox *mailbox;       /* NULL if nobody is recording */
    pid_t pid;                     /* not this process's, after a fork that the agent did not see */
    _Atomic bool is_confined;      /* by a seccomp filter, for which any system call may be fatal */
    _Atomic uint32_t unload_count; /* of libraries */
};

/* A thread's CPU time by three clocks: the exact one, and two that count the kernel's ticks. */
struct thread_times {
    uint64_t exact_ns, ticked_ns, user_ticked_ns;
};

struct thread {
    pid_t tid; /* 0 unless the recorder knows of it */
    char name[MAILBOX_NAME_SIZE];
    uint64_t stack_floor, stack_top; /* its own stack is between these, and reaches the top */
    uint64_t stack_proven;           /* it is known to reach down to here */
    bool has_inner_stack;            /* an array on it has served as another stack */

    void *side_stack; /* for the agent's handler; or NULL */

    bool has_timer;
    int timer;
    struct thread_times accounted;
    uint64_t signalled_ns; /* its user ticks at the last signal */
    uint64_t rest_until_ns;
    uint64_t paid_at_ns; /* when it will have run long enough for all its captures */
    int64_t owed_ns;     /* what rounding to whole periods has left over */
};

extern HIDDEN struct process process;
extern HIDDEN _Thread_local struct thread this_thread;

/* Starts the agent, the first time that it can. Returns whether the recorder is listening. */
bool process_join(void);

/* An agent that does more than sample defines this. It runs last at the start, with the size of the
 * memory that begins with the mailbox; or 0 if nobody is recording. */
HIDDEN __attribute__((weak)) void process_extend(size_t shared_size);

/* Ends the recording of this process, and unmaps the agent's memory. It must have one thread, with
 * no timer. An agent that defines process_retract unmaps there what it has added. */
void process_leave(void);
HIDDEN __attribute__((weak)) void process_retract(void);

static inline bool process_is_recorded(void)
{
    return process.mailbox && !process.mailbox->is_closed && !process.is_confined;
}

static inline uint64_t process_read_clock(clockid_t clock)
{
    struct timespec now = {0};
    SYSTEM_CALL(clock_gettime, (long)clock, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

static inline void process_restore_errno(const int *saved)
{
    errno = *saved;
}

/* Leaves errno, at the end of the scope, as it is here. */
#define KEEP_ERRNO AUTO(process_restore_errno) __attribute__((unused)) int saved_errno = errno
