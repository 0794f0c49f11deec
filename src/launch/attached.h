/* A process that was running before the recording, and whether it can be recorded. */
#pragma once

#include <sys/types.h>

#include "linux/scope.h"

/* Fails, with the remedy, unless it is a living process. */
MUST_CHECK struct error *attached_check(pid_t pid);

MUST_CHECK struct error *attached_not_ours(pid_t pid);

/* Takes an error from opening its perf events, or NULL, and words it for the user. */
MUST_CHECK struct error *attached_explain(pid_t pid, struct error *error);

/* Says what a recording of it will lack. */
void attached_warn(pid_t pid, void (*warn)(const char *text));

/* The first process's, as it would be typed, or else the option. The caller frees it. */
char *attached_command_line(const struct scope *scope);
