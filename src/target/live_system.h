/* This machine as it is now, through /proc. It gets hold of the file behind a mapping although the
 * path may by now lead to another, or to none. */
#pragma once

#include "target/tasks.h"

struct system live_system(void);

/* For a process that was already running: adds its threads and its code. NULL if it has ended. */
struct process *live_system_adopt(struct tasks *tasks, pid_t pid);
