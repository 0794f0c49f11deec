/* Allocates known amounts from known stacks. The argument chooses a scene. */
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define STEP static __attribute__((noinline, noclone))

enum { THREADS = 4, ROUNDS = 20000, MANY = 100000 };

static void *volatile sink;

static inline void *used(void *block)
{
    __asm__ volatile("" : "+r"(block)::"memory");
    return block;
}

STEP void every_function(void)
{
    void *aligned;
    free(used(malloc(1)));
    free(used(calloc(2, 5)));
    free(used(aligned_alloc(4, 100)));
    free(used(memalign(64, 1000)));
    free(used(valloc(10000)));
    if (posix_memalign(&aligned, 64, 100000) == 0)
        free(used(aligned));
}

STEP void regrow(void)
{
    void *block = used(realloc(NULL, 100));
    block = used(realloc(block, 200000));
    sink = used(realloc(block, 300));
}

STEP void fail(void)
{
    volatile size_t too_much = SIZE_MAX / 2;
    void *block = used(malloc(77));
    if (malloc(too_much) || realloc(block, too_much) || calloc(too_much, too_much))
        abort();
}

STEP void leak(int count, size_t size)
{
    while (count--)
        used(malloc(size));
}

STEP void spike(size_t size)
{
    free(used(malloc(size)));
}

STEP void lesser_spike(void)
{
    free(used(malloc(3 << 20)));
}

STEP void descend(int depth)
{
    char room[200];
    used(room);
    depth ? descend(depth - 1) : leak(1, 5);
}

/* Its frame has no unwind information, which only the recorder can make up for. */
void call_bare(void (*function)(void));

STEP void under_bare(void)
{
    leak(3, 11);
}

STEP void plain(void)
{
    every_function();
    leak(10, 1000);
    spike(4 << 20);
    lesser_spike();
    regrow();
    fail();
    descend(1000);
#ifdef __x86_64__
    __asm__(".pushsection .text.bare, \"ax\"\n.type call_bare, @function\n"
            "call_bare: sub $24, %rsp; call *%rdi; add $24, %rsp; ret\n"
            ".size call_bare, . - call_bare\n.popsection");
    call_bare(under_bare);
#endif
}

/* Each frees what another has allocated. */
STEP void *exchange(void *unused)
{
    static void *shelf;
    for (int i = 0; i < ROUNDS; i++)
        free(__atomic_exchange_n(&shelf, malloc(24), __ATOMIC_SEQ_CST));
    return unused;
}

STEP void in_child(void *inherited)
{
    free(inherited);
    leak(1, 700);
}

STEP void lives(char *self)
{
    pthread_t threads[THREADS];
    void *inherited = used(malloc(5000));
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, exchange, NULL);
    for (int i = 0; i < 10; i++) {
        if (fork() == 0) {
            in_child(inherited);
            execle(self, self, "crash", NULL, (char *[]){NULL});
        }
        wait(NULL);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

STEP void *small(void)
{
    return used(malloc(96));
}

STEP void *medium(void)
{
    return used(malloc(928));
}

STEP void *large(void)
{
    return used(malloc(3072));
}

/* The sizes add up to the default interval, so a fixed stride would always pick the same. */
STEP void in_step(void)
{
    for (int i = 0; i < 4 * MANY; i++) {
        small();
        free(medium());
        free(large());
    }
}

/* A line of input starts each phase, and one of output ends it. */
STEP void phases(void)
{
    void *kept = NULL;
    for (size_t size = 1000; read(0, &(char){0}, 1) == 1; size *= 10) {
        free(kept);
        kept = used(malloc(size));
        (void)!write(1, "\n", 1);
    }
}

STEP void fork_stacks(int depth)
{
    if (!depth)
        return spike(8);
    fork_stacks(depth - 1);
    used(NULL);
    fork_stacks(depth - 1);
}

/* It has more to tell than the mailbox holds. */
STEP void orphan(void)
{
    pid_t recorder = getppid();
    kill(recorder, SIGKILL);
    while (getppid() == recorder)
        usleep(1000);
    fork_stacks(14);
    puts("survived");
}

int main(int argc, char **argv)
{
    const char *scene = argc > 1 ? argv[1] : "";
    if (strcmp(scene, "lives") == 0)
        lives(argv[0]);
    else if (strcmp(scene, "in-step") == 0)
        in_step();
    else if (strcmp(scene, "phases") == 0)
        phases();
    else if (strcmp(scene, "stacks") == 0)
        fork_stacks(15);
    else if (strcmp(scene, "orphan") == 0)
        orphan();
    else if (strcmp(scene, "crash") == 0)
        leak(1, 90), raise(SIGKILL);
    else
        plain();
}
