/* A glimpse makes system calls, so the agent must see a seccomp filter coming. But a script calls C
 * by looking a name up in the C library's own handle, which passes preloaded libraries by. */
#pragma once

/* Makes such a lookup of `prctl` or `syscall` find the agent's wrapper from now on, by changing the
 * library's table of symbols. The caller has the loader's lock. */
void foreign_calls_intercept(void);
