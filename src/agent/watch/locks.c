#include "agent/watch/locks.h"

#include <semaphore.h>
#include <sys/single_threaded.h>

#include "agent/watch/waits.h"

// clang-format off
#define WRAPPED(X)                                                                                 \
    X(pthread_mutex_lock) X(pthread_mutex_timedlock) X(pthread_mutex_clocklock)                    \
    X(pthread_rwlock_rdlock) X(pthread_rwlock_timedrdlock) X(pthread_rwlock_clockrdlock)           \
    X(pthread_rwlock_wrlock) X(pthread_rwlock_timedwrlock) X(pthread_rwlock_clockwrlock)           \
    X(pthread_cond_wait) X(pthread_cond_timedwait) X(pthread_cond_clockwait) X(sem_wait)           \
    X(sem_timedwait) X(sem_clockwait) X(mtx_lock) X(mtx_timedlock) X(cnd_wait) X(cnd_timedwait)    \
    X(pthread_mutex_unlock) X(pthread_rwlock_unlock) X(sem_post) X(mtx_unlock)
// clang-format on
#define DECLARE(name) static __typeof__(name) *next_##name;
#define FIND(name)    WATCH_FIND(name);
WRAPPED(DECLARE)

/* Parts of the C library's ABI, as locks may be shared. */
enum { MUTEX_KIND_ROBUST = 16, RWLOCK_WRITE_PHASE = 1, RWLOCK_READER_SHIFT = 3 };

/* Where there are two versions, conditions.map has the agent interpose on the newer. Before
 * glibc 2.36, dlsym gives the older. */
static void *newer_version(void *found, const char *name)
{
    void *newer = dlvsym(RTLD_NEXT, name, "GLIBC_2.3.2");
    return watch_is_same_object(found, newer) ? newer : found;
}

bool locks_start(bool is_wanted)
{
    WRAPPED(FIND)
    next_pthread_cond_wait = newer_version(next_pthread_cond_wait, "pthread_cond_wait");
    next_pthread_cond_timedwait =
        newer_version(next_pthread_cond_timedwait, "pthread_cond_timedwait");
    return !is_wanted || waiters_start();
}

void locks_take_unwatched(pthread_mutex_t *mutex)
{
    next_pthread_mutex_lock(mutex);
}

void locks_release_unwatched(pthread_mutex_t *mutex)
{
    next_pthread_mutex_unlock(mutex);
}

/* The stack is walked first, so that the lock is held no longer for it. */
static __attribute__((noinline)) void begin_wait(struct wait *wait, const char *call,
                                                 const void *lock)
{
    waits_begin(wait, lock);
    wait->entry = waits_find_entry(LEDGER_WAIT, call, lock);
}

/* A mutex that checks for errors is busy also for its owner, who is then refused at once. */
static __attribute__((noinline)) int end_wait(struct wait *wait, int result)
{
    if (result == EDEADLK)
        wait->entry = NULL;
    waits_end(wait, result && result != EOWNERDEAD ? WAIT_GIVEN_UP : WAIT_SERVED);
    return result;
}

/* These two belong in the wrapper itself, whose caller they look at. */

static ALWAYS_INLINE int after_taking(const void *lock, int result)
{
    if (LIKELY(result == 0))
        *waits_taking_of(lock) =
            (struct taking){lock, __builtin_return_address(0), __builtin_dwarf_cfa()};
    return result;
}

/* The function that took the lock is off the stack if this call is from further out. Mostly it has
 * made the call itself, as its last act, with a jump. */
static ALWAYS_INLINE void before_release(const char *call, const void *lock)
{
    if (!watch_has(LEDGER_LOCKS))
        return;
    struct taking *taking = waits_taking_of(lock);
    struct queue *queue = waiters_find(lock);
    bool is_known = taking->lock == lock;
    if (!LIKELY(!queue))
        waits_blame(queue, call, lock,
                    is_known && taking->frame < __builtin_dwarf_cfa() ? taking->caller : NULL);
    if (is_known)
        taking->lock = NULL;
}

/* Some functions refuse a bad deadline even if they need not wait. */
static bool is_valid(clockid_t clock, const struct timespec *until)
{
    return (clock == CLOCK_REALTIME || clock == CLOCK_MONOTONIC) && until && until->tv_nsec >= 0 &&
           until->tv_nsec < (long)SECOND;
}

/* The attempts below give EBUSY, or the result that the real call would have had at once. */

/* Trying a robust mutex that cannot be recovered would leave it locked. A lone thread takes a plain
 * one more quickly than it can try it. */
static ALWAYS_INLINE int try_mutex(pthread_mutex_t *mutex)
{
    if (__libc_single_threaded && !mutex->__data.__kind)
        return next_pthread_mutex_lock(mutex);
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
#define WAIT(name, is_sound, attempt, lock, ...)                                                   \
    if (!watch_is_counting(LEDGER_LOCKS) || !(is_sound))                                           \
        return WATCH_NEXT(name)(lock, ##__VA_ARGS__);                                              \
    int result = (attempt);                                                                        \
    if (LIKELY(result != EBUSY))                                                                   \
        return after_taking(lock, result);                                                         \
    struct wait wait;                                                                              \
    begin_wait(&wait, #name, lock);                                                                \
    return after_taking(lock, end_wait(&wait, next_##name(lock, ##__VA_ARGS__)))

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

EXPORTED int mtx_lock(mtx_t *mutex)
{
    WAIT(mtx_lock, true, try_c11_mutex(mutex), mutex);
}

EXPORTED int mtx_timedlock(mtx_t *mutex, const struct timespec *until)
{
    WAIT(mtx_timedlock, true, try_c11_mutex(mutex), mutex, until);
}

#define DEFINE_RELEASE(type, name)                                                                 \
    EXPORTED int name(__typeof__(type) *lock)                                                      \
    {                                                                                              \
        before_release(#name, lock);                                                               \
        return WATCH_NEXT(name)(lock);                                                             \
    }

DEFINE_RELEASE(pthread_mutex_t, pthread_mutex_unlock)
DEFINE_RELEASE(sem_t, sem_post)
DEFINE_RELEASE(mtx_t, mtx_unlock)

static ALWAYS_INLINE bool has_other_readers(const pthread_rwlock_t *lock)
{
    unsigned state = __atomic_load_n(&lock->__data.__readers, __ATOMIC_RELAXED);
    return !(state & RWLOCK_WRITE_PHASE) && state >> RWLOCK_READER_SHIFT > 1;
}

/* The last reader to leave answers for the wait, or a passing one would take a long one's blame. */
EXPORTED int pthread_rwlock_unlock(pthread_rwlock_t *lock)
{
    if (!has_other_readers(lock))
        before_release("pthread_rwlock_unlock", lock);
    return WATCH_NEXT(pthread_rwlock_unlock)(lock);
}

/* A wait for a condition releases the mutex. */
static __attribute__((noinline)) void begin_condition(struct wait *wait, const char *call,
                                                      const void *condition, const void *mutex)
{
    *wait = (struct wait){condition, waits_find_entry(LEDGER_CONDITION, call, condition)};
    struct queue *queue = waiters_find(mutex);
    if (queue)
        waits_blame(queue, call, mutex, NULL);
    wait->start_ns = clock_now_ns();
}

#define WAIT_FOR_CONDITION(name, ...)                                                              \
    if (!watch_is_counting(LEDGER_LOCKS))                                                          \
        return WATCH_NEXT(name)(condition, mutex, ##__VA_ARGS__);                                  \
    struct wait wait;                                                                              \
    begin_condition(&wait, #name, condition, mutex);                                               \
    int result = next_##name(condition, mutex, ##__VA_ARGS__);                                     \
    waits_end(&wait, WAIT_VOID);                                                                   \
    return result

EXPORTED int pthread_cond_wait(pthread_cond_t *condition, pthread_mutex_t *mutex)
{
    WAIT_FOR_CONDITION(pthread_cond_wait);
}

EXPORTED int pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex,
                                    const struct timespec *until)
{
    WAIT_FOR_CONDITION(pthread_cond_timedwait, until);
}

EXPORTED int pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *mutex,
                                    clockid_t clock, const struct timespec *until)
{
    WAIT_FOR_CONDITION(pthread_cond_clockwait, clock, until);
}

EXPORTED int cnd_wait(cnd_t *condition, mtx_t *mutex)
{
    WAIT_FOR_CONDITION(cnd_wait);
}

EXPORTED int cnd_timedwait(cnd_t *condition, mtx_t *mutex, const struct timespec *until)
{
    WAIT_FOR_CONDITION(cnd_timedwait, until);
}
