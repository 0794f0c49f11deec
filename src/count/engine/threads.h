/* The births and ends of the program's threads and processes. */
#pragma once

#include "count/engine/thread.h"

/* The first thread of a new program, which is quiet. It has begun, but has no registers yet. */
struct thread *threads_create_first(void);

/* clone, clone3, fork or vfork, for a quiet thread. Only the parent returns. */
long threads_spawn(struct thread *thread, long number, const uint64_t arguments[6]);

/* exit or exit_group, for a quiet thread. */
long threads_exit(struct thread *thread, long number, const uint64_t arguments[6]);
