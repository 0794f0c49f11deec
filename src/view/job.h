/* The recorder, in a process of its own, so that no picture holds it up. It and the program that it
 * starts have a terminal of their own, in place of each standard stream that led to ours. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"

struct job {
    pid_t pid;
    int exit_fd;  /* readable once it has ended; -1 after job_wait */
    int terminal; /* the master; it does not block */
    int kept_end; /* the other end, so that the master never reads as closed */
    int status;   /* as a shell gives it, or -1 */
    int signal;   /* that ended it, or 0 */
};

/* Runs the function in the new process, which exits with its result. Each side gets one end of a
 * socket. Call it before changing signals. Initializes the job, also on failure. */
MUST_CHECK struct error *job_start(struct job *job, int (*run)(void *context, int socket),
                                   void *context, int *socket);

/* As if it had come to the job directly; one of a terminal's keys, as if that had been typed there.
 */
void job_signal(const struct job *job, int signal_number);

/* Whether its terminal takes a line without showing it, as for a password. */
bool job_asks_for_secret(const struct job *job);

/* Gives its terminal the size of ours. */
void job_resize(const struct job *job);

void job_wait(struct job *job);
void job_deinit(struct job *job);

/* For the job's process, before it ends. */
void job_spare_survivors(void);
