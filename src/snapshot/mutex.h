/* Finds out which thread holds the mutex that another waits for, by glibc's pthread_mutex_t. */
#pragma once

#include "snapshot/snapshot.h"

/* Notes the thread's wait, if its system call is for something that looks like such a mutex. */
void mutex_read_wait(const struct system *system, struct snapshot_thread *thread);

/* For a finished snapshot: finds the holders, and forgets the waits that nothing bears out. */
void mutex_find_holders(struct snapshot *snapshot);

/* Each is one thread of a circle in which all wait for the next, without a time limit. */
typedef VECTOR(const struct snapshot_thread *) deadlocks;

void mutex_find_deadlocks(const struct snapshot *snapshot, deadlocks *found);
