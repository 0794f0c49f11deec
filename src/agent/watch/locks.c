#include "agent/watch/locks.h"

#include <semaphore.h>

#include "agent/watch/entries.h"

// clang-format off
#define WRAPPED(X)                                                                                 \
    X(pthread_mutex_lock) X(pthread_mutex_timedlock) X(pthread_mutex_clocklock)                    \
    X(pthread_rwlock_rdlock) X(pthread_rwlock_timedrdlock) X(pthread_rwlock_clockrdlock)           \
    X(pthread_rwlock_wrlock) X(pthread_rwlock_timedwrlock) X(pthread_rwlock_clockwrlock)           \
    X(pthread_cond_wait) X(pthread_cond_timedwait) X(pthread_cond_clockwait) X(sem_wait)           \
    X(sem_timedwait) X(sem_clockwait) X(mtx_lock) X(mtx_timedlock) X(cnd_wait) X(cnd_timedwait)
// clang-format on
#define DECLARE(name) static __typeof__(name) *next_##name;
#define FIND(name)    WATCH_FIND(name);
WRAPPED(DECLARE)

enum { MUTEX_KIND_ROBUST = 16 }; /* part of the C library's ABI, as mutexes may be shared */

/* Where there are two versions, conditions.map has the agent interpose on the newer. Before
 * glibc 2.36, dlsym gives the older. */
static void *newer_version(void *found, const char *name)
{
    void *newer = dlvsym(RTLD_NEXT, name, "GLIBC_2.3.2");
    return watch_is_same_object(found, newer) ? newer : found;
}

void locks_start(void)
{
    WRAPPED(FIND)
    next_pthread_cond_wait = newer_version(next_pthread_cond_wait, "pthread_cond_wait");
    next_pthread_cond_timedwait =
        newer_version(next_pthread_cond_timedwait, "pthread_cond_timedwait");
}

void locks_take_unwatched(pthread_mutex_t *mutex)
{
    next_pthread_mutex_lock(mutex);
}

struct wait {
    struct ledger_entry *entry;
    uint64_t start_ns;
};

/* The stack is walked first, so that the lock is held no longer for it. */
static struct wait begin_wait(const char *call)
{
    struct ledger_entry *entry = entries_find(&(struct watched_call){LEDGER_LOCKS, call});
    return (struct wait){entry, clock_now_ns()};
}

/* A mutex that checks for errors is busy also for its owner, who is then refused at once. */
static int end_wait(const struct wait *wait, int result)
{
    if (wait->entry && result != EDEADLK) {
        entries_add(&wait->entry->wait_ns, clock_now_ns() - wait->start_ns);
        entries_add(&wait->entry->count, 1);
    }
    return result;
}

/* Some functions refuse a bad deadline even if they need not wait. */
static bool is_valid(clockid_t clock, const struct timespec *until)
{
    return (clock == CLOCK_REALTIME || clock == CLOCK_MONOTONIC) && until && until->tv_nsec >= 0 &&
           until->tv_nsec < (long)SECOND;
}

/* The attempts below give EBUSY, or the result that the real call would have had at once. */

/* Trying a robust mutex that cannot be recovered would leave it locked. */
static int try_mutex(pthread_mutex_t *mutex)
{
    if (!(mutex->__data.__kind & MUTEX_KIND_ROBUST))
        return pthread_mutex_trylock(mutex);
    int result = next_pthread_mutex_timedlock(mutex, &(struct timespec){0});
    return result == ETIMEDOUT ? EBUSY : result;
}

static int try_c11_mutex(mtx_t *mutex)
{
    return mtx_trylock(mutex) == thrd_success ? thrd_success : EBUSY;
}

static int try_semaphore(sem_t *semaphore)
{
    KEEP_ERRNO;
    return sem_trywait(semaphore) == 0 ? 0 : EBUSY;
}

static int cancel_or_try_semaphore(sem_t *semaphore)
{
    pthread_testcancel();
    return try_semaphore(semaphore);
}

/* The whole of a wrapper. */
#define WAIT(name, is_sound, attempt, ...)                                                         \
    if (!watch_is_counting(LEDGER_LOCKS) || !(is_sound))                                           \
        return WATCH_NEXT(name)(__VA_ARGS__);                                                      \
    int result = (attempt);                                                                        \
    if (result != EBUSY)                                                                           \
        return result;                                                                             \
    struct wait wait = begin_wait(#name);                                                          \
    return end_wait(&wait, next_##name(__VA_ARGS__))

/* The three ways to wait for one kind of thing. */
#define DEFINE_WAITS(type, plain, timed, clocked, attempt, clocked_attempt)                        \
    EXPORTED int plain(__typeof__(type) *lock)                                                     \
    {                                                                                              \
        WAIT(plain, true, attempt(lock), lock);                                                    \
    }                                                                                              \
    EXPORTED int timed(__typeof__(type) *lock, const struct timespec *until)                       \
    {                                                                                              \
        WAIT(timed, is_valid(CLOCK_REALTIME, until), attempt(lock), lock, until);                  \
    }                                                                                              \
    EXPORTED int clocked(__typeof__(type) *lock, clockid_t clock, const struct timespec *until)    \
    {                                                                                              \
        WAIT(clocked, is_valid(clock, until), clocked_attempt(lock), lock, clock, until);          \
    }

DEFINE_WAITS(pthread_mutex_t, pthread_mutex_lock, pthread_mutex_timedlock, pthread_mutex_clocklock,
             try_mutex, try_mutex)
DEFINE_WAITS(pthread_rwlock_t, pthread_rwlock_rdlock, pthread_rwlock_timedrdlock,
             pthread_rwlock_clockrdlock, pthread_rwlock_tryrdlock, pthread_rwlock_tryrdlock)
DEFINE_WAITS(pthread_rwlock_t, pthread_rwlock_wrlock, pthread_rwlock_timedwrlock,
             pthread_rwlock_clockwrlock, pthread_rwlock_trywrlock, pthread_rwlock_trywrlock)
DEFINE_WAITS(sem_t, sem_wait, sem_timedwait, sem_clockwait, cancel_or_try_semaphore, try_semaphore)

EXPORTED int pthread_cond_wait(pthread_cond_t *condition, pthread_mutex_t *mutex)
{
    WAIT(pthread_cond_wait, true, EBUSY, condition, mutex);
}

EXPORTED int pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex,
                                    const struct timespec *until)
{
    WAIT(pthread_cond_timedwait, true, EBUSY, condition, mutex, until);
}

EXPORTED int pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *mutex,
                                    clockid_t clock, const struct timespec *until)
{
    WAIT(pthread_cond_clockwait, true, EBUSY, condition, mutex, clock, until);
}

EXPORTED int mtx_lock(mtx_t *mutex)
{
    WAIT(mtx_lock, true, try_c11_mutex(mutex), mutex);
}

EXPORTED int mtx_timedlock(mtx_t *mutex, const struct timespec *until)
{
    WAIT(mtx_timedlock, true, try_c11_mutex(mutex), mutex, until);
}

EXPORTED int cnd_wait(cnd_t *condition, mtx_t *mutex)
{
    WAIT(cnd_wait, true, EBUSY, condition, mutex);
}

EXPORTED int cnd_timedwait(cnd_t *condition, mtx_t *mutex, const struct timespec *until)
{
    WAIT(cnd_timedwait, true, EBUSY, condition, mutex, until);
}
