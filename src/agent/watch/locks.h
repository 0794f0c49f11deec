/* Times the waits for locks, conditions and semaphores. What can be had at once is not counted. */
#pragma once

#include <pthread.h>

void locks_start(void);

/* For the agent's own. */
void locks_take_unwatched(pthread_mutex_t *mutex);
