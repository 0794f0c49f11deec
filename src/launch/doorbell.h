/* Lets a loop over descriptors hear from code in other processes, which rings by raising a futex in
 * shared memory. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/* A zeroed one is off. */
struct doorbell {
    _Atomic uint32_t *word;
    int fd; /* readable once it has rung, and at least every second */
    pthread_t listener;
    _Atomic bool is_on;
};

/* Starts a thread. The doorbell must not move, and the word must stay until it is stopped. */
MUST_CHECK struct error *doorbell_start(struct doorbell *bell, _Atomic uint32_t *word);

/* Makes the descriptor wait for the next ring. */
void doorbell_clear(const struct doorbell *bell);

/* Returns whether it was on. */
bool doorbell_stop(struct doorbell *bell);

/* Raises any futex in shared memory, and wakes all who wait on it. */
void doorbell_raise(_Atomic uint32_t *word);
