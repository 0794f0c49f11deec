/* Keeps the profile's list of processes. Notices tell when each began and ended. The rest is read
 * from the kernel while the process is there, so one that is gone too soon has only its name.
 *
 * A process that works and then calls exec is listed once for each program. */
#pragma once

#include "base/id_map.h"
#include "log/log.h"

struct census_options {
    uint64_t period_ns; /* between captures */
    bool has_cgroups;   /* the recording is of a cgroup or a machine */
    bool sees_exits;    /* the notice of an exit comes from within it, and no sooner */
};

struct census {
    struct log *log;
    struct census_options options;
    bool may_look;     /* /proc is of the PID namespace that the events are of */
    int most_pidfd;    /* higher descriptors are left for binaries */
    uint32_t written;  /* how many processes the profile has */
    struct map by_pid; /* their numbers, while the log may still need them */
    ID_MAP(struct census_entry) entries;
};

/* The census must not move. */
void census_init(struct census *census, struct log *log, struct census_options options);

/* Accepts a zeroed one. */
void census_deinit(struct census *census);

/* For a process that the log's target has, and whose start was not seen. */
void census_adopt(struct census *census, pid_t pid);

/* Takes any event. A notice comes here after the target has taken it, and a capture before. */
void census_take(struct census *census, const struct event *event);

/* To be called a few times a second: writes and forgets the processes that have ended. */
void census_review(struct census *census);

/* Brings the profile up to date with what has been learned. */
void census_write_all(struct census *census);

/* Starts the log's new profile with the processes that are still known. */
void census_turn_over(struct census *census);

/* Takes a last look at each process, and writes it. */
void census_finish(struct census *census);
