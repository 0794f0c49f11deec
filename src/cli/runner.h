/* What the commands that run a program have in common. */
#pragma once

#include <argp.h>

#include "record/session.h"

extern const struct run_observer runner_observer;

/* The hidden option of `record` with which backstay starts anew when it has run out of memory. */
#define RUNNER_WAIT_FOR_OPTION "outlast"

/* Serves that option: waits for the program, and exits. */
_Noreturn void runner_wait_for(pid_t program);

/* Ends backstay by the signal that ended the program, if one did. Otherwise returns the status.
 * A failure of backstay's own is hidden only by SIGINT, which must end a shell's loop. */
int runner_end(int status);

/* Before attaching: leaves the terminal to the processes, if they write there. */
void runner_respect_terminal(const struct scope *scope);

/* guarded_file_open and guarded_file_finish, with advice and a rescue if they fail. */
MUST_CHECK struct error *runner_open_file(struct guarded_file *file, const char *path,
                                          const struct file_kind *kind);
MUST_CHECK struct error *runner_finish_file(struct guarded_file *file);

/* The argument of an option that names an output. */
const char *runner_parse_path(const char *argument, const struct argp_state *state);

enum {
    RUNNER_DURATION = 384,
    RUNNER_NO_STOP,
    RUNNER_SAMPLER,
    RUNNER_NO_CHILDREN,
    RUNNER_CGROUP,
    RUNNER_ALL
};

/* For a table of argp options. */
// clang-format off
#define RUNNER_SCOPE_OPTIONS                                                                       \
    {"pid", 'p', "PID,...", 0,                                                                     \
     "Record running processes and their descendants, until they end or you type Ctrl-C"},         \
    {"no-children", RUNNER_NO_CHILDREN, 0, 0, "Leave out the descendants that they have already"}, \
    {"cgroup", RUNNER_CGROUP, "PATH", 0, "Record a container or a service: all that is in a cgroup"}, \
    {"all", RUNNER_ALL, 0, 0, "Record the whole machine, with the kernel's threads"}
// clang-format on

/* The part of an argp parser that takes those options, -F, -p and the command. */
error_t runner_parse_session(int key, const char *argument, struct argp_state *state,
                             struct session_options *session);

/* One process's ID, and a time in nanoseconds. */
pid_t runner_parse_pid(const char *argument, const struct argp_state *state);
uint64_t runner_parse_seconds(const char *flag, const char *argument,
                              const struct argp_state *state);

/* Requires either a command or something that is running, and some time. */
void runner_check_target(const struct session_options *session, const struct argp_state *state);

/* Says what was written, and how to look at it. The page may be NULL. */
void runner_show_next_step(const char *profile_path, const char *page_path);
