/* scenes NAME [abort]: puts threads into a known state, and prints what a test needs to know and
 * then "ready". It then waits for its input to end; or it aborts, for a core. */
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define APART __attribute__((noinline))

enum { WORKERS = 20, DEPTH = 3000 };

static pthread_mutex_t mutexes[2];
static atomic_int tids[WORKERS], arrived;
static volatile long sink;
static void (*volatile callee)(void);

/* Nothing here sleeps but at the places that the scene is about. */
static void await_arrivals(int count)
{
    while (arrived < count)
        sched_yield();
}

static void await_sleep(int count)
{
    await_arrivals(count);
    for (int i = 0; i < count; i++) {
        char path[64], state = 0;
        snprintf(path, sizeof path, "/proc/self/task/%d/stat", tids[i]);
        for (FILE *file; state != 'S' && (file = fopen(path, "r")); fclose(file))
            if (fscanf(file, "%*d %*s %c", &state) != 1)
                state = 0;
    }
}

static void arrive(long number)
{
    tids[number] = gettid();
    arrived++;
}

static pthread_t start(void *(*function)(void *), long number)
{
    pthread_t thread;
    pthread_create(&thread, NULL, function, (void *)number);
    return thread;
}

static inline __attribute__((always_inline)) void rest(void)
{
    for (;;)
        pause(); /* the line of rest */
}

APART static void *worker(void *number)
{
    pthread_setname_np(pthread_self(), "worker");
    arrive((long)number);
    rest(); /* the line of worker */
    return NULL;
}

static void workers(void)
{
    for (long i = 0; i < WORKERS; i++)
        start(worker, i);
    await_sleep(WORKERS);
}

APART static void *cross(void *which)
{
    long own = (long)which;
    pthread_mutex_lock(&mutexes[own]);
    arrive(own);
    await_arrivals(2);
    pthread_mutex_lock(&mutexes[!own]);
    return NULL;
}

APART static void *cross_in_time(void *which)
{
    pthread_mutex_lock(&mutexes[1]);
    arrive((long)which);
    await_arrivals(2);
    pthread_mutex_timedlock(&mutexes[0], &(struct timespec){time(NULL) + 3600});
    return NULL;
}

APART static void *queue_up(void *number)
{
    arrive((long)number);
    pthread_mutex_lock(&mutexes[0]);
    return NULL;
}

APART static void *keep(void *number)
{
    pthread_mutex_lock(&mutexes[0]);
    return worker(number);
}

static void *take_and_end(void *number)
{
    pthread_mutex_lock(&mutexes[0]);
    arrive((long)number);
    return NULL;
}

APART static void *take_twice(void *number)
{
    pthread_mutex_lock(&mutexes[0]);
    return queue_up(number);
}

/* It waits as a mutex would, on a word that other numbers follow. */
APART static void *wait_alike(void *number)
{
    static _Alignas(8) int words[10] = {2, 0, 4000000, 1};
    arrive((long)number);
    syscall(SYS_futex, words, 0, 2, NULL);
    return NULL;
}

static void deadlock_with(void *(*second)(void *))
{
    start(cross, 0);
    start(second, 1);
    await_arrivals(2);
    start(queue_up, 2);
    await_sleep(3);
}

static void deadlock(void)
{
    deadlock_with(cross);
}

static void timed(void)
{
    deadlock_with(cross_in_time);
}

static void held_with(int (*set)(pthread_mutexattr_t *, int), int value)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    set(&attributes, value);
    pthread_mutex_init(&mutexes[0], &attributes);
    start(keep, 0);
    await_arrivals(1);
    start(queue_up, 1);
    await_sleep(2);
}

static void recursive(void)
{
    held_with(pthread_mutexattr_settype, PTHREAD_MUTEX_RECURSIVE);
}

static void robust(void)
{
    held_with(pthread_mutexattr_setrobust, PTHREAD_MUTEX_ROBUST);
}

static void inheriting(void)
{
    held_with(pthread_mutexattr_setprotocol, PTHREAD_PRIO_INHERIT);
}

static void abandoned(void)
{
    pthread_join(start(take_and_end, 0), NULL);
    start(queue_up, 1);
    await_sleep(2);
}

static void twice(void)
{
    start(take_twice, 0);
    await_sleep(1);
}

static void alike(void)
{
    start(wait_alike, 0);
    await_sleep(1);
}

APART static void descend(int depth, void (*bottom)(void))
{
    volatile char room[100];
    room[0] = 0;
    if (depth > 1)
        descend(depth - 1, bottom);
    else
        bottom();
    sink += room[0];
}

APART static void spin(void)
{
    for (arrived++;;)
        sink++;
}

static void *spinner(void *depth)
{
    descend((int)(long)depth, spin);
    return NULL;
}

static void running(void)
{
    start(spinner, 3);
    start(spinner, DEPTH);
    await_arrivals(2);
}

/* Two callers whose frames lie in the same place. Each has its own leaf. */
#define SIDE(name, us)                                                                             \
    APART static void name##_leaf(void)                                                            \
    {                                                                                              \
        usleep(us);                                                                                \
        sink += (us);                                                                              \
    }                                                                                              \
    APART static void name##_root(void)                                                            \
    {                                                                                              \
        descend(200, name##_leaf);                                                                 \
        sink -= (us);                                                                              \
    }

SIDE(east, 10)
SIDE(west, 11)

static void *napper(void *unused)
{
    for (arrived++;; west_root())
        east_root();
    return unused;
}

static void naps(void)
{
    start(napper, 0);
    await_arrivals(1);
}

APART static void call_through(void (*function)(void))
{
    callee = function;
    callee(); /* NOLINT(clang-analyzer-core.CallAndMessage): that is the scene */
    sink++;
}

static void null(void)
{
    call_through(NULL);
}

static void data(void)
{
    call_through((void (*)(void))(void *)mutexes);
}

APART static void give_up(int number)
{
    sink = number;
    abort();
}

static void handled(void)
{
    static char room[1 << 16];
    sigaltstack(&(stack_t){room, .ss_size = sizeof room}, NULL);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = give_up, .sa_flags = SA_ONSTACK}, NULL);
    call_through(NULL);
}

APART static void overflow(size_t size)
{
    char room[16];
    memset(room, 0, size);
    __asm__ volatile("" : : "r"(room) : "memory");
    abort();
}

static void smashed(void)
{
    sink = 128;
    overflow(sink);
}

/* It keeps changing between two libraries that it loads at the same address. */
static void *reloader(void *unused)
{
    arrived++;
    for (int turn = 0;; turn = !turn) {
        void *library = dlopen(turn ? "./east.so" : "./west.so", RTLD_NOW);
        ((void (*)(void))dlsym(library, "nap"))();
        dlclose(library);
    }
    return unused;
}

static void reloads(void)
{
    start(reloader, 0);
    await_arrivals(1);
}

static void deep(void)
{
    descend(DEPTH, abort);
}

int main(int argc, char **argv)
{
#define SCENE(name)                                                                                \
    {                                                                                              \
#name, name                                                                                \
    }
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {SCENE(workers), SCENE(deadlock),   SCENE(timed),     SCENE(recursive),
                  SCENE(robust),  SCENE(inheriting), SCENE(abandoned), SCENE(twice),
                  SCENE(alike),   SCENE(running),    SCENE(naps),      SCENE(null),
                  SCENE(data),    SCENE(handled),    SCENE(deep),      SCENE(smashed),
                  SCENE(reloads)};
    for (size_t i = 0; i < sizeof scenes / sizeof *scenes; i++)
        if (strcmp(argv[1], scenes[i].name) == 0)
            scenes[i].play();
    printf("%p %p %d %d %d ready\n", (void *)&mutexes[0], (void *)&mutexes[1], tids[0], tids[1],
           tids[2]);
    fflush(stdout);
    if (argc > 2)
        abort();
    return getchar() != EOF;
}
