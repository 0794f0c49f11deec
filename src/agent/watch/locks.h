/* Interposes on the C library's locks, conditions and semaphores. What can be had at once is not
 * counted. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

/* Returns false if there is no memory. */
bool locks_start(bool is_wanted);

/* For the agent's own. */
void locks_take_unwatched(pthread_mutex_t *mutex);
void locks_release_unwatched(pthread_mutex_t *mutex);
