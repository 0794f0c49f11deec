/* A process that was running before the recording, and whether it can be recorded. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* Fails, with the remedy, unless it is a living process. */
MUST_CHECK struct error *attached_check(pid_t pid);

MUST_CHECK struct error *attached_not_ours(pid_t pid);

/* Takes an error from opening its perf events, or NULL, and words it for the user. */
MUST_CHECK struct error *attached_explain(pid_t pid, struct error *error);

/* Says what a recording of it will lack. */
void attached_warn(pid_t pid, void (*warn)(const char *text));

/* As it would be typed. The caller frees it. */
char *attached_command_line(pid_t pid);
