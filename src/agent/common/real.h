/* The functions that the preloaded agents interpose on, as the next library defines them. */
#pragma once

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <threads.h>
#include <unistd.h>

#include "agent/common/visibility.h"

// clang-format off
#define REAL_FUNCTIONS(X)                                                                          \
    X(dlclose) X(mlockall) X(mmap) X(mprotect) X(pkey_mprotect) X(prctl) X(pthread_create)         \
    X(pthread_setname_np) X(sigaction) X(sigaltstack) X(syscall) X(thrd_create)                    \
    X(execve) X(execveat) X(execvpe) X(fexecve) X(popen) X(posix_spawn) X(posix_spawnp) X(system)

/* The forms of signal(). */
#define REAL_HANDLER_SETTERS(X)                                                                    \
    X(__sysv_signal) X(bsd_signal) X(signal) X(sigset) X(ssignal) X(sysv_signal)

/* The C library may start a thread of its own in these. They take four words at most. */
#define REAL_THREAD_STARTERS(X)                                                                    \
    X(aio_fsync) X(aio_fsync64) X(aio_read) X(aio_read64) X(aio_write) X(aio_write64)              \
    X(getaddrinfo_a) X(lio_listio) X(lio_listio64) X(mq_notify) X(timer_create)

/* These wait with another mask of signals. They take six words at most. */
#define REAL_MASKED_WAITS(X) \
    X(__ppoll_chk) X(epoll_pwait) X(epoll_pwait2) X(ppoll) X(pselect) X(sigsuspend)

/* These take four words at most. */
#define REAL_LIMIT_SETTERS(X) X(prlimit) X(prlimit64) X(setrlimit) X(setrlimit64)
// clang-format on

#define REAL_DECLARE(name)          __typeof__(name) *(name);
#define REAL_DECLARE_BY_WORDS(name) int (*(name))(long, long, long, long);
#define REAL_DECLARE_WAIT(name)     int (*(name))(long, long, long, long, long, long);
#define REAL_DECLARE_SETTER(name)   sighandler_t (*(name))(int, sighandler_t);

extern HIDDEN struct real {
    REAL_FUNCTIONS(REAL_DECLARE)
    REAL_THREAD_STARTERS(REAL_DECLARE_BY_WORDS)
    REAL_LIMIT_SETTERS(REAL_DECLARE_BY_WORDS)
    REAL_HANDLER_SETTERS(REAL_DECLARE_SETTER)
    REAL_MASKED_WAITS(REAL_DECLARE_WAIT)
    __typeof__(clock_gettime) *clock_gettime; /* the C library's own */
    _Atomic bool is_found;
} real;

/* Finds them all at once, since dlsym is not safe in a signal handler and clears dlerror. */
void real_find(void);

/* Whether it is, and not a sanitizer's or another preloaded library's. */
bool real_is_in_libc(const void *function);

#define REAL(name) (real.is_found ? real.name : (real_find(), real.name))

/* In a signal handler the agent calls nothing else: a sanitizer may interpose on any other
 * function, and would not expect to be entered there. */
#define SYSTEM_CALL(name, ...) REAL(syscall)(SYS_##name, ##__VA_ARGS__)

enum { REAL_SYSCALL_WORDS = 6 };

/* An agent that defines this makes the program's futex calls through syscall(). */
HIDDEN __attribute__((weak)) long extension_futex(long futex, long operation, long value,
                                                  long until, long other, long mask);

/* Makes a call of the program's as it is. */
static inline long real_syscall(long number, const long *words)
{
    return REAL(syscall)(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
