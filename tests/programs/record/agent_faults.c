/* Usage: agent_faults work [THREADS PROCESSES] | scribble SEED | bury SEED | die SEED
 *
 * Does a little of all that agents follow, prints a sum, and exits with 7. Between its steps,
 * `scribble` writes garbage here and there in the memory that it shares with backstay, and `bury`
 * all over it. `die` is killed at some moment instead of ending. */
#include <assert.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define STEP   static __attribute__((noinline))
#define UNSEEN static __attribute__((no_instrument_function))

enum { STATUS = 7, DEPTH = 6, PAGE = 4096 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t barrier;
static unsigned long sum;
static int sink, thread_count = 3, process_count = 1;
static char *program;

static inline unsigned long inlined(unsigned long value)
{
    return value * 31 + 1;
}

STEP unsigned long descend(unsigned long value, int depth)
{
    if (depth)
        return descend(inlined(value), depth - 1) ^ descend(value + 2, depth - 1) * 3;
    char *volatile block = malloc(100 + value % 9000);
    free(block);
    return value;
}

STEP void *add(void *unused)
{
    unsigned long value = descend(1, DEPTH);
    pthread_mutex_lock(&lock);
    sum += value + write(sink, &value, sizeof value);
    pthread_mutex_unlock(&lock);
    return unused;
}

STEP void *add_together(void *unused)
{
    pthread_barrier_wait(&barrier);
    return add(unused);
}

STEP void in_threads(void)
{
    pthread_t threads[thread_count];
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 256 << 10);
    pthread_barrier_init(&barrier, NULL, thread_count);
    for (int i = 0; i < thread_count; i++)
        assert(pthread_create(&threads[i], &small, add_together, NULL) == 0);
    for (int i = 0; i < thread_count; i++)
        pthread_join(threads[i], NULL);
}

STEP void await(pid_t child)
{
    int status;
    assert(waitpid(child, &status, 0) == child);
    sum += status;
}

STEP void in_forks(void)
{
    for (int i = 0; i < process_count; i++) {
        pid_t child = fork();
        if (!child)
            _exit(descend(2, 2) % 100);
        await(child);
    }
}

STEP void in_programs(void)
{
    for (int i = 0; i < process_count; i++) {
        pid_t child;
        assert(posix_spawn(&child, program, NULL, NULL, (char *[]){program, NULL}, environ) == 0);
        await(child);
    }
}

STEP void in_library(void)
{
    void *library = dlopen("libm.so.6", RTLD_NOW);
    sum += ((double (*)(double))dlsym(library, "cbrt"))(1e6) + 0.5;
    dlclose(library);
}

/* Long enough for a sample. */
STEP void in_loop(void)
{
    for (clock_t end = clock() + CLOCKS_PER_SEC / 200; clock() < end;)
        for (volatile int i = 0; i < 20000; i++)
            continue;
}

UNSEEN uint64_t garbage(int style)
{
    uint64_t noise = (uint64_t)mrand48() << 32 ^ (uint32_t)mrand48();
    const uint64_t words[] = {noise, UINT64_MAX, noise & 0x1f0000001f, noise % 4, 0};
    return words[style % 5];
}

/* Only pages that are in use: the rest is hundreds of megabytes. Most of one is often unused. */
UNSEEN void write_over(uint64_t *memory, size_t size, bool is_thorough)
{
    size_t count = size / PAGE, step = getpagesize() / PAGE;
    unsigned char *is_used = calloc(count, 1);
    assert(mincore(memory, size, is_used) == 0);
    int style = lrand48() % (is_thorough ? 3 : 5);
    for (size_t page = 0; page < count; page++) {
        if (!(is_used[page / step] & 1) || (!is_thorough && lrand48() % 2))
            continue;
        size_t words = PAGE / sizeof *memory;
        size_t start = is_thorough ? 0 : lrand48() % (lrand48() % 2 ? words : 32);
        size_t end = is_thorough ? words : start + 1 + lrand48() % (lrand48() % 2 ? words : 2);
        for (size_t word = start; word < end && word < words; word++)
            memory[page * words + word] = garbage(style);
    }
    free(is_used);
}

UNSEEN void scribble(bool is_thorough)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    char line[1000];
    uintptr_t start, end;
    while (fgets(line, sizeof line, maps))
        if (strstr(line, "/memfd:backstay-") &&
            sscanf(line, "%" SCNxPTR "-%" SCNxPTR, &start, &end) == 2)
            write_over((uint64_t *)start, end - start, is_thorough);
    fclose(maps);
}

UNSEEN void die_soon(void)
{
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    timer_create(CLOCK_MONOTONIC, &event, &timer);
    timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1 + lrand48() % 20000000},
                  NULL);
}

int main(int argc, char **argv)
{
    static void (*const steps[])(void) = {in_threads, in_forks, in_programs, in_library, in_loop};
    enum { STEPS = sizeof steps / sizeof *steps };
    if (argc < 2)
        return descend(3, 2) % 100;
    program = argv[0];
    sink = open("/dev/null", O_WRONLY | O_CLOEXEC);
    bool buries = strcmp(argv[1], "bury") == 0, dies = strcmp(argv[1], "die") == 0;
    bool scribbles = buries || strcmp(argv[1], "scribble") == 0;
    if (argc == 3)
        srand48(atoi(argv[2]));
    if (argc == 4) {
        thread_count = atoi(argv[2]);
        process_count = atoi(argv[3]);
    }
    if (dies)
        die_soon();
    for (int i = 0; i < (argc == 4 ? 1 : 2) * STEPS || dies; i++) {
        add(NULL);
        steps[i % STEPS]();
        if (scribbles && (i == STEPS - 1 || lrand48() % 3 == 0))
            scribble(buries);
    }
    printf("%lu\n", sum);
    return STATUS;
}
