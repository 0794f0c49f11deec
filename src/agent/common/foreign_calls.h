/* An agent that makes system calls or reads the clock must see seccomp coming. But a script calls C
 * by looking a name up in the C library's own handle, which passes preloaded libraries by. So does
 * a library that is opened with RTLD_DEEPBIND. */
#pragma once

/* Makes such a lookup of `prctl` or `syscall` find the agent's wrapper from now on, by changing the
 * library's table of symbols. */
void foreign_calls_intercept(void);
