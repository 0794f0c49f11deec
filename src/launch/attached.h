/* A process that was running before the recording: whether it can be recorded, and what notices
 * would have told of it. */
#pragma once

#include "target/tasks.h"

/* Fails, with the remedy, unless it is a living process. */
MUST_CHECK struct error *attached_check(pid_t pid);

/* Takes an error from giving it feeds, or NULL, and words it for the user. */
MUST_CHECK struct error *attached_explain(pid_t pid, struct error *error);

/* Says what a recording of it will lack. */
void attached_warn(pid_t pid, void (*warn)(const char *text));

/* As it would be typed. The caller frees it. */
char *attached_command_line(pid_t pid);

/* Adds its threads and its code to the tasks. */
void attached_adopt(pid_t pid, struct tasks *tasks);
