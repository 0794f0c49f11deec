/* The program's system calls. Most go to the kernel as they are. */
#pragma once

#include "count/engine/thread.h"

/* For a thread whose pc is after the instruction. If a signal comes first, it is put back before.
 * Returns false if the instruction has then not run at all. */
bool system_calls_make(struct thread *thread);
