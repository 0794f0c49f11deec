/* The sampling agent's state in a process and in each of its threads. */
#pragma once

#include <errno.h>

#include "agent/common/gate.h"
#include "agent/common/real.h"
#include "base/clock.h"
#include "base/macros.h"
#include "channel/mailbox.h"

struct process {
    struct mailbox *mailbox;       /* NULL if nobody is recording */
    pid_t pid;                     /* not this process's, after a fork that the agent did not see */
    size_t shared_size;            /* of the memory that begins with the mailbox */
    _Atomic uint32_t block_count;  /* of the mailbox, that it has mapped */
    _Atomic uint64_t posted_ns;    /* the time of its latest notice */
    _Atomic uint32_t unload_count; /* of libraries */
    _Atomic bool has_own_code;     /* has mapped generated code or a jitdump */

    /* Measured by timer_prepare: */
    size_t signal_stack_size;            /* what the agent's signal takes, with its handler */
    const uint8_t *volatile return_stub; /* where a signal handler returns to */
};

struct thread {
    pid_t tid;                     /* 0 unless the recorder knows of it */
    struct side_stack *side_stack; /* for the agent's handler; or NULL */

    uint64_t go_g0; /* as in a go_search */

    uint64_t run_ns;        /* its time in user mode by its timer */
    uint64_t rest_until_ns; /* this and the next are by the same clock */
    uint64_t paid_at_ns;    /* when it will have run long enough for all its captures */
    uint64_t owed_periods;  /* that have passed in its rest */
};

extern HIDDEN struct process process;
extern HIDDEN _Thread_local struct thread this_thread;

/* An agent that does more than sample defines this. It runs last at the start. */
HIDDEN __attribute__((weak)) void extension_start(void);

/* And this, to unmap what it has added. The gate is closed and empty. */
HIDDEN __attribute__((weak)) void extension_stop(void);

/* These hear of a thread's end, and of each mmap that gave memory. `fd` is -1 without a file. */
HIDDEN __attribute__((weak)) void extension_end_thread(void);
HIDDEN __attribute__((weak)) void extension_count_mapping(const void *caller, size_t size, int fd);

/* The mailbox's head stays when the agent has stepped aside. */
static inline bool process_is_recorded(void)
{
    return process.mailbox && !process.mailbox->is_closed && !gate_is_closed;
}

/* The C library reads the usual clocks without a system call. */
static inline uint64_t process_read_clock(clockid_t clock)
{
    struct timespec now = {0};
    REAL(clock_gettime)(clock, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

static inline void process_restore_errno(const int *saved)
{
    errno = *saved;
}

/* Leaves errno, at the end of the scope, as it is here. */
#define KEEP_ERRNO AUTO(process_restore_errno) __attribute__((unused)) int saved_errno = errno
