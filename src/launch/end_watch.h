/* Notes when a process ends. Whoever waits for it may be busy at that moment, and would make it
 * seem to have run longer; so a thread that does nothing else looks at the clock. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct end_watch {
    pthread_t thread;
    bool has_thread;
    int exit_fd, quit_fd;
    _Atomic uint64_t end_ns;
};

/* The watch starts zeroed, and must not move. The process's pidfd must outlive it. */
MUST_CHECK struct error *end_watch_start(struct end_watch *watch, int exit_fd);
void end_watch_deinit(struct end_watch *watch);

/* When the process ended; or now, if it runs on. */
uint64_t end_watch_time_ns(const struct end_watch *watch);
