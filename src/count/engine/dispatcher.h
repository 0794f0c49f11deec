/* Where a thread comes whenever translated code cannot go on by itself. */
#pragma once

#include "count/engine/thread.h"

/* A machine_thread's `dispatch`. */
const void *dispatcher_run(struct machine_thread *machine);
