/* Uses semaphores and futexes as locks, for which the functions `want_*` wait, and as signals, for
 * which the others do. Each wait lasts 20 ms or more. */
#include <assert.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define STEP    static __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#define JUMPING static __attribute__((noipa, optimize("optimize-sibling-calls")))

static sem_t semaphore, *shared;
static atomic_int word, waiter_tid, *parked;
static pthread_t waiter;

static void *run(void *function)
{
    waiter_tid = gettid();
    ((void (*)(void))function)();
    return NULL;
}

/* Returns when the function has slept for a while. */
STEP void hold_up(void (*function)(void))
{
    waiter_tid = 0;
    pthread_create(&waiter, NULL, run, function);
    while (!waiter_tid)
        sched_yield();
    char path[64], text[512] = "";
    snprintf(path, sizeof path, "/proc/%d/stat", waiter_tid);
    for (; !strstr(text, ") S "); usleep(200)) {
        int fd = open(path, O_RDONLY);
        assert(read(fd, text, sizeof text - 1) > 0);
        close(fd);
    }
    usleep(25000);
}

#define DEFINE_TAKER(name, taken)                                                                  \
    STEP void name(void)                                                                           \
    {                                                                                              \
        sem_wait(taken);                                                                           \
    }

DEFINE_TAKER(want_semaphore, &semaphore)
DEFINE_TAKER(want_one_of_two, &semaphore)
DEFINE_TAKER(await_job, &semaphore)
DEFINE_TAKER(await_process, shared)

STEP void await_own(void)
{
    sem_wait(&semaphore);
    sem_wait(&semaphore);
}

static void post_to(void (*function)(void))
{
    hold_up(function);
    sem_post(&semaphore);
    pthread_join(waiter, NULL);
}

static void *take(void *unused)
{
    sem_wait(&semaphore);
    return unused;
}

static void use_semaphores(void)
{
    sem_init(&semaphore, 0, 1);
    sem_trywait(&semaphore);
    post_to(want_semaphore);

    sem_init(&semaphore, 0, 2);
    sem_wait(&semaphore);
    pthread_create(&waiter, NULL, take, NULL);
    pthread_join(waiter, NULL);
    post_to(want_one_of_two);

    /* One job leads to the next. */
    sem_init(&semaphore, 0, 0);
    sem_post(&semaphore);
    sem_wait(&semaphore);
    post_to(await_job);

    sem_init(&semaphore, 0, 1);
    post_to(await_own);

    shared = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    sem_init(shared, 1, 0);
    hold_up(await_process);
    if (fork() == 0)
        _exit(sem_post(shared));
    wait(NULL);
    pthread_join(waiter, NULL);
}

static pthread_mutex_t *shared_mutex;

DEFINE_TAKER(want_from_process, shared)

STEP void want_shared_mutex(void)
{
    pthread_mutex_lock(shared_mutex);
}

/* The child lives until its parent's waiter has been served. */
STEP void hold_in_child(bool is_mutex)
{
    int from_child[2], to_child[2];
    assert(pipe(from_child) == 0 && pipe(to_child) == 0);
    if (fork() == 0) {
        is_mutex ? pthread_mutex_lock(shared_mutex) : sem_wait(shared);
        assert(write(from_child[1], "", 1) == 1 && read(to_child[0], &(char){0}, 1) == 1);
        is_mutex ? pthread_mutex_unlock(shared_mutex) : sem_post(shared);
        _exit(read(to_child[0], &(char){0}, 1) != 1);
    }
    assert(read(from_child[0], &(char){0}, 1) == 1);
    hold_up(is_mutex ? want_shared_mutex : want_from_process);
    assert(write(to_child[1], "", 1) == 1);
    pthread_join(waiter, NULL);
    assert(write(to_child[1], "", 1) == 1);
    wait(NULL);
}

static void share_locks(void)
{
    sem_init(shared, 1, 1);
    hold_in_child(false);
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    shared_mutex = (pthread_mutex_t *)(shared + 1);
    pthread_mutex_init(shared_mutex, &attributes);
    hold_in_child(true);
}

#define DEFINE_SLEEPER(name, futex)                                                                \
    STEP void name(void)                                                                           \
    {                                                                                              \
        syscall(SYS_futex, futex, FUTEX_WAIT_PRIVATE, 1, NULL);                                    \
    }

static _Thread_local atomic_int own_word = 1;

DEFINE_SLEEPER(want_futex, &word)
DEFINE_SLEEPER(await_latch, &word)
DEFINE_SLEEPER(park, parked = &own_word)

JUMPING void release_futex(atomic_int *futex, int count)
{
    *futex = 0;
    syscall(SYS_futex, futex, FUTEX_WAKE_PRIVATE, count);
}

STEP void release_futex_by_call(void)
{
    word = 0;
    syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, 1);
}

JUMPING void hold_futex(void)
{
    word = 1;
    hold_up(want_futex);
    release_futex(&word, 1);
}

JUMPING void hold_futex_too(void)
{
    word = 1;
    hold_up(want_futex);
    release_futex_by_call();
}

int main(void)
{
    use_semaphores();
    share_locks();
    hold_futex();
    pthread_join(waiter, NULL);
    hold_futex_too();
    pthread_join(waiter, NULL);
    static void (*volatile pointer)(void) = hold_futex;
    pointer();
    pthread_join(waiter, NULL);

    word = 1;
    hold_up(await_latch);
    release_futex(&word, INT_MAX);
    pthread_join(waiter, NULL);
    hold_up(park);
    release_futex(parked, 1);
    pthread_join(waiter, NULL);
}
