/* System calls through which the program would notice the engine, or harm it. Each function makes
 * the call. */
#pragma once

#include "count/engine/thread.h"

typedef long system_call(struct thread *thread, long number, const uint64_t arguments[6]);

/* These show the program itself behind /proc/PID/exe. */
system_call disguise_open, disguise_read_link, disguise_status;

/* getrlimit, setrlimit and prlimit64, which leave out the engine's memory. For a quiet thread. */
system_call disguise_limit;

/* prctl and seccomp, for a quiet thread; and ptrace. */
system_call disguise_control, disguise_trace;
