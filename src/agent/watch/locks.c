#include "agent/watch/locks.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/single_threaded.h>

#include "agent/watch/semaphores.h"
#include "agent/watch/waits.h"

// clang-format off
#define WRAPPED(X)                                                                                 \
    X(pthread_mutex_lock) X(pthread_mutex_timedlock) X(pthread_mutex_clocklock)                    \
    X(pthread_rwlock_rdlock) X(pthread_rwlock_timedrdlock) X(pthread_rwlock_clockrdlock)           \
    X(pthread_rwlock_wrlock) X(pthread_rwlock_timedwrlock) X(pthread_rwlock_clockwrlock)           \
    X(pthread_cond_wait) X(pthread_cond_timedwait) X(pthread_cond_clockwait) X(sem_wait)           \
    X(sem_timedwait) X(sem_clockwait) X(mtx_lock) X(mtx_timedlock) X(cnd_wait) X(cnd_timedwait)    \
    X(pthread_mutex_unlock) X(pthread_rwlock_unlock) X(sem_post) X(mtx_unlock) X(sem_init)         \
    X(sem_open) X(sem_trywait)
// clang-format on
#define DECLARE(name) static __typeof__(name) *next_##name;
#define FIND(name)    WATCH_FIND(name);
WRAPPED(DECLARE)

/* Parts of the C library's ABI, as locks may be shared. */
enum {
    MUTEX_KIND_ROBUST = 16,
    MUTEX_KIND_SHARED = 128,
    RWLOCK_WRITE_PHASE = 1,
    RWLOCK_READER_SHIFT = 3
};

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

/* These three belong in the wrapper itself, whose caller they look at. */

static ALWAYS_INLINE int after_taking(const void *lock, int result)
{
    if (LIKELY(result == 0))
        *waits_taking_of(lock) =
            (struct taking){lock, __builtin_return_address(0), __builtin_dwarf_cfa()};
    return result;
}

/* The function that took the lock is off the stack if this call is from further out. Mostly it has
 * made the call itself, as its last act, with a jump. */
static ALWAYS_INLINE const void *departed_taker(const void *lock)
{
    const struct taking *taking = waits_taking_of(lock);
    return taking->lock == lock && taking->frame < __builtin_dwarf_cfa() ? taking->caller : NULL;
}

static ALWAYS_INLINE void before_release(const char *call, const void *lock)
{
    if (!watch_has(LEDGER_LOCKS))
        return;
    struct taking *taking = waits_taking_of(lock);
    struct queue *queue = waiters_find(lock);
    if (!LIKELY(!queue))
        waits_blame(queue, call, lock, departed_taker(lock));
    if (taking->lock == lock)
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
#define DEFINE_WAITS(type, plain, timed, clocked, attempt)                                         \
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
        WAIT(clocked, is_valid(clock, until), attempt(lock), lock, clock, until);                  \
    }

DEFINE_WAITS(pthread_mutex_t, pthread_mutex_lock, pthread_mutex_timedlock, pthread_mutex_clocklock,
             try_mutex)
DEFINE_WAITS(pthread_rwlock_t, pthread_rwlock_rdlock, pthread_rwlock_timedrdlock,
             pthread_rwlock_clockrdlock, pthread_rwlock_tryrdlock)
DEFINE_WAITS(pthread_rwlock_t, pthread_rwlock_wrlock, pthread_rwlock_timedwrlock,
             pthread_rwlock_clockwrlock, pthread_rwlock_trywrlock)

EXPORTED int mtx_lock(mtx_t *mutex)
{
    WAIT(mtx_lock, true, try_c11_mutex(mutex), mutex);
}

EXPORTED int mtx_timedlock(mtx_t *mutex, const struct timespec *until)
{
    WAIT(mtx_timedlock, true, try_c11_mutex(mutex), mutex, until);
}

/* The word is 2 with waiters; or, where it holds the owner, has a bit for them. */
static ALWAYS_INLINE bool is_shared_and_awaited(const pthread_mutex_t *mutex)
{
    if (LIKELY(!(mutex->__data.__kind & MUTEX_KIND_SHARED)))
        return false;
    unsigned word = __atomic_load_n(&mutex->__data.__lock, __ATOMIC_RELAXED);
    return word == 2 || word & FUTEX_WAITERS;
}

EXPORTED int pthread_mutex_unlock(pthread_mutex_t *mutex)
{
    if (is_shared_and_awaited(mutex))
        waits_hand_over("pthread_mutex_unlock", mutex, departed_taker(mutex));
    before_release("pthread_mutex_unlock", mutex);
    return WATCH_NEXT(pthread_mutex_unlock)(mutex);
}

EXPORTED int mtx_unlock(mtx_t *mutex)
{
    before_release("mtx_unlock", mutex);
    return WATCH_NEXT(mtx_unlock)(mutex);
}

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

EXPORTED int sem_init(sem_t *semaphore, int is_shared, unsigned value)
{
    semaphores_note_creation(semaphore, value);
    return WATCH_NEXT(sem_init)(semaphore, is_shared, value);
}

EXPORTED sem_t *wrap_sem_open(const char *name, int flags, mode_t mode,
                              unsigned value) __asm__("sem_open");
sem_t *wrap_sem_open(const char *name, int flags, mode_t mode, unsigned value)
{
    sem_t *semaphore = WATCH_NEXT(sem_open)(name, flags, mode, value);
    if (semaphore != SEM_FAILED)
        semaphores_note_creation(semaphore, flags & O_CREAT ? value : 1);
    return semaphore;
}

/* Also in a pause, or the post would seem to be another thread's. */
static ALWAYS_INLINE int after_taking_semaphore(const sem_t *semaphore, int result)
{
    if (result == 0 && watch_has(LEDGER_LOCKS))
        semaphores_note_taking(semaphore);
    return after_taking(semaphore, result);
}

EXPORTED int sem_trywait(sem_t *semaphore)
{
    return after_taking_semaphore(semaphore, WATCH_NEXT(sem_trywait)(semaphore));
}

static ALWAYS_INLINE bool try_semaphore(sem_t *semaphore)
{
    KEEP_ERRNO;
    return next_sem_trywait(semaphore) == 0;
}

static ALWAYS_INLINE bool cancel_or_try_semaphore(sem_t *semaphore)
{
    pthread_testcancel();
    return try_semaphore(semaphore);
}

/* Returns whether it seems to be for a lock. */
static __attribute__((noinline)) bool begin_semaphore_wait(struct wait *wait, const char *call,
                                                           const sem_t *semaphore)
{
    bool is_lock = semaphores_expect_lock(semaphore);
    waits_begin(wait, semaphore);
    if (wait->queue)
        wait->queue->is_lock = is_lock;
    wait->entry = waits_find_entry(is_lock ? LEDGER_WAIT : LEDGER_CONDITION, call, semaphore);
    return is_lock;
}

/* The post may have shown otherwise. */
static __attribute__((noinline)) int end_semaphore_wait(struct wait *wait, const char *call,
                                                        bool seemed_lock, int result)
{
    bool is_lock = wait->queue && result == 0 ? wait->queue->is_lock : seemed_lock;
    if (is_lock != seemed_lock)
        wait->entry = waits_find_entry(is_lock ? LEDGER_WAIT : LEDGER_CONDITION, call, wait->lock);
    waits_end(wait, !is_lock ? WAIT_VOID : result ? WAIT_GIVEN_UP : WAIT_SERVED);
    return result;
}

#define WAIT_FOR_SEMAPHORE(name, is_sound, attempt, ...)                                           \
    if (!watch_is_counting(LEDGER_LOCKS) || !(is_sound))                                           \
        return after_taking_semaphore(semaphore, WATCH_NEXT(name)(semaphore, ##__VA_ARGS__));      \
    if (LIKELY(attempt(semaphore)))                                                                \
        return after_taking_semaphore(semaphore, 0);                                               \
    struct wait wait;                                                                              \
    bool is_lock = begin_semaphore_wait(&wait, #name, semaphore);                                  \
    int result = next_##name(semaphore, ##__VA_ARGS__);                                            \
    return after_taking_semaphore(semaphore, end_semaphore_wait(&wait, #name, is_lock, result))

EXPORTED int sem_wait(sem_t *semaphore)
{
    WAIT_FOR_SEMAPHORE(sem_wait, true, cancel_or_try_semaphore);
}

EXPORTED int sem_timedwait(sem_t *semaphore, const struct timespec *until)
{
    WAIT_FOR_SEMAPHORE(sem_timedwait, is_valid(CLOCK_REALTIME, until), cancel_or_try_semaphore,
                       until);
}

EXPORTED int sem_clockwait(sem_t *semaphore, clockid_t clock, const struct timespec *until)
{
    WAIT_FOR_SEMAPHORE(sem_clockwait, is_valid(clock, until), try_semaphore, clock, until);
}

EXPORTED int sem_post(sem_t *semaphore)
{
    if (watch_has(LEDGER_LOCKS)) {
        if (semaphores_is_shared(semaphore) && semaphores_has_waiters(semaphore))
            waits_hand_over("sem_post", semaphore, departed_taker(semaphore));
        bool is_lock = semaphores_note_post(semaphore);
        struct queue *queue = waiters_find(semaphore);
        if (queue)
            queue->is_lock = is_lock;
        if (is_lock)
            before_release("sem_post", semaphore);
    }
    return WATCH_NEXT(sem_post)(semaphore);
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
