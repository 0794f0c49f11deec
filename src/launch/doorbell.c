#include "launch/doorbell.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"

/* The program can write over the word, so no wait is endless. */
static void *listen_for_rings(void *context)
{
    struct doorbell *bell = context;
    struct timespec longest_wait = clock_timespec(SECOND);
    for (uint32_t heard = 0; bell->is_on;) {
        syscall(SYS_futex, bell->word, FUTEX_WAIT, heard, &longest_wait);
        heard = *bell->word;
        eventfd_write(bell->fd, 1);
    }
    return NULL;
}

struct error *doorbell_start(struct doorbell *bell, _Atomic uint32_t *word)
{
    bell->word = word;
    bell->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (bell->fd < 0)
        return error_from_errno("eventfd failed");
    bell->is_on = true;
    int failure = pthread_create(&bell->listener, NULL, listen_for_rings, bell);
    if (!failure)
        return NULL;
    bell->is_on = false;
    close(bell->fd);
    errno = failure;
    return error_from_errno("cannot start a thread");
}

void doorbell_clear(const struct doorbell *bell)
{
    eventfd_read(bell->fd, &(eventfd_t){0});
}

bool doorbell_stop(struct doorbell *bell)
{
    if (!atomic_exchange(&bell->is_on, false))
        return false;
    doorbell_raise(bell->word);
    pthread_join(bell->listener, NULL);
    close(bell->fd);
    return true;
}

void doorbell_raise(_Atomic uint32_t *word)
{
    ++*word;
    syscall(SYS_futex, word, FUTEX_WAKE, INT32_MAX);
}
