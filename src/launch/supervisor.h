/* Looks after a program that backstay runs, whether it is sampled or traced: starts it, passes
 * interrupts on to it, and waits for it whatever goes wrong. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "launch/interrupts.h"
#include "launch/launch.h"
#include "linux/proc.h"
#include "linux/scope.h"
#include "profile/writer.h"

/* Notes when the last of some processes ends. Whoever waits for it may be busy at that moment, and
 * would make it seem to have run longer; so a thread that does nothing else looks at the clock. */
struct end_watch {
    pthread_t thread;
    bool has_thread;
    VECTOR(int) exit_fds;
    int quit_fd, ended_fd; /* eventfds; it writes to the second, unless that is -1 */
    _Atomic uint64_t end_ns;
};

/* What a shell must learn of a run, beside its status. */
struct run_ending {
    int signal;              /* that ended the program, or the run before it; or 0 */
    bool was_asked;          /* to end, by a signal that the program or a download has answered */
    bool has_late_interrupt; /* a SIGINT came when the program had ended */
};

/* How a run reaches its user. */
struct run_observer {
    void (*started)(void); /* the program, which has backstay's terminal from now on */
    void (*naming)(void);  /* the recording has ended */
    void (*download)(const char *path, uint64_t done, uint64_t total);
    void (*warning)(const char *text);
    void (*ended)(struct run_ending ending); /* last, and only after `started` */
    /* As a memory_failure_hook, once the program has been released. */
    void (*out_of_memory)(const struct launch *program);
};

struct supervisor {
    const struct run_observer *observer;
    struct launch launch;
    struct interrupts interrupts;
    int request_fd; /* also ends a wait, unless it is -1 */
    bool has_request, has_program_ended, skips_downloads;
    bool is_attached, has_started;
    bool was_asked_in_time; /* to end, while the program could still answer */
    struct proc_task at_attachment;
    struct end_watch end;
};

/* One that has started nothing yet. The observer must outlive it. */
struct supervisor supervisor_idle(const struct run_observer *observer);
void supervisor_deinit(struct supervisor *supervisor);

/* Makes the program's process, which waits. Call it before starting threads. The calling process's
 * signals and limits stay changed. */
MUST_CHECK struct error *supervisor_start(struct supervisor *supervisor, char *const *argv);

/* Instead, watches what is already running. That gets no signals: they end the run, as does the end
 * of all processes that the scope names. */
MUST_CHECK struct error *supervisor_attach(struct supervisor *supervisor,
                                           const struct scope *scope);

/* Instead, goes on looking after the program that this process started before an exec. */
MUST_CHECK struct error *supervisor_inherit(struct supervisor *supervisor, pid_t pid);

/* Lets the program run. If it cannot, gives the status that a shell would. */
MUST_CHECK struct error *supervisor_release(struct supervisor *supervisor, int *status);

/* Serves interrupts until the time comes or `fd`, which may be -1, is readable. Returns whether the
 * run goes on. */
bool supervisor_wait(struct supervisor *supervisor, uint64_t until_ns, int fd);

/* Whether all that it was attached to has ended, and no signal has asked for the end. */
bool supervisor_may_watch_another(const struct supervisor *supervisor);

/* Then has the run last until this process ends too, which it may have. False if it cannot tell. */
bool supervisor_watch_another(struct supervisor *supervisor, pid_t pid);

/* Serves interrupts until the run is over. */
void supervisor_wait_to_end(struct supervisor *supervisor);

/* For when recording has failed: waits for the program, tells the user how that ended, and returns
 * the error. */
struct error *supervisor_wait_after_failure(struct supervisor *supervisor, struct error *error);

/* For when the run is over. If the program is not, its status is -1, and the profile says so. */
struct launch_outcome supervisor_conclude(struct supervisor *supervisor,
                                          struct profile_writer *writer);

/* The same, where it is no surprise that the program runs on, or it is not backstay's child. */
struct launch_outcome supervisor_leave(const struct supervisor *supervisor);

/* What backstay should exit with. */
int supervisor_status(const struct supervisor *supervisor, const struct launch_outcome *outcome);

/* For a namer_listener whose context is the supervisor: an interrupt skips downloads. */
bool supervisor_on_download(void *context, const char *path, uint64_t done, uint64_t total);

/* As it would be typed. The caller frees it. */
char *supervisor_command_line(char *const *argv);

/* When the process ended; or now, if it runs on. */
uint64_t end_watch_time_ns(const struct end_watch *watch);
