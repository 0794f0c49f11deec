/* server [MODE]: something to attach to. It prints "ready", and then carries out each line of its
 * input and answers "done". Meanwhile one thread waits, and fails it if a wait is cut short.
 *
 *   hatching   it starts threads all the while, each of which starts the next, until the first line
 *   headless   its first thread ends
 *   generated  it also has generated code, and a perf map */
#include <err.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../burn.h"

enum { CHAINS = 3, MOST_HATCHED = 900, PAGES_OF_EACH = 8 };

static sem_t go, gone;
static atomic_int hatched, chains;
static atomic_bool has_hatched_enough;

static void start(void *(*run)(void *))
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 1 << 20);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    if (pthread_create(&thread, &attributes, run, NULL) != 0)
        errx(1, "cannot start a thread");
}

static NOINLINE void *idler(void *unused)
{
    prctl(PR_SET_NAME, "idler");
    if (epoll_wait(epoll_create(1), &(struct epoll_event){0}, 1, 100000) != 0)
        err(1, "epoll_wait");
    return unused;
}

static NOINLINE void *old_worker(void *unused)
{
    prctl(PR_SET_NAME, "old worker");
    for (; sem_wait(&go) == 0; sem_post(&gone))
        burn(300);
    return unused;
}

static NOINLINE void *new_worker(void *unused)
{
    burn(200);
    sem_post(&gone);
    return unused;
}

static NOINLINE void child_work(void)
{
    burn(100);
}

static NOINLINE void touch_pages(void)
{
    long size = sysconf(_SC_PAGESIZE);
    volatile char *memory = mmap(NULL, PAGES_OF_EACH * size, PROT_READ | PROT_WRITE,
                                 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int page = 0; page < PAGES_OF_EACH; page++)
        memory[page * size] = 1;
}

static void *hatchling(void *unused)
{
    usleep(500);
    if (++hatched < MOST_HATCHED && !has_hatched_enough)
        start(hatchling);
    else
        chains--;
    sem_wait(&go);
    touch_pages();
    usleep(200); /* so that the recorder keeps up */
    sem_post(&gone);
    return unused;
}

static void wake_hatchlings(void)
{
    has_hatched_enough = 1;
    while (chains)
        usleep(1000);
    for (int i = 0; i < hatched; i++) {
        sem_post(&go);
        sem_wait(&gone);
    }
    printf("%d\n", hatched);
}

static void work(void)
{
    sem_post(&go);
    start(new_worker);
    if (fork() == 0) {
        child_work();
        _exit(0);
    }
    wait(NULL);
    sem_wait(&gone);
    sem_wait(&gone);
}

static NOINLINE void under_large_frame(void)
{
    volatile char room[200000];
    memset((char *)room, 1, sizeof room);
    burn(600);
    burn_sink = (unsigned char)room[1];
}

/* It refers to nothing, so a copy of it runs anywhere. */
__attribute__((section("movable"), used)) static void spin(void)
{
    for (volatile int i = 0; i < 100000000; i++)
        continue;
}

static void (*generated)(void);

static void generate(void)
{
    extern char __start_movable[], __stop_movable[];
    long size = __stop_movable - __start_movable;
    char *code =
        mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, __start_movable, size);
    __builtin___clear_cache(code, code + size);
    generated = (void (*)(void))code;
    char path[64];
    sprintf(path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    fprintf(map, "%lx %lx made_at_run_time\n", (long)code, size);
    fclose(map);
}

static NOINLINE void *serve(void *unused)
{
    puts("ready");
    for (char line[64]; fgets(line, sizeof line, stdin); puts("done")) {
        if (strcmp(line, "work\n") == 0)
            work();
        else if (strcmp(line, "large\n") == 0)
            under_large_frame();
        else if (strcmp(line, "wake\n") == 0)
            wake_hatchlings();
        else if (strcmp(line, "generated\n") == 0)
            generated();
    }
    exit(0);
    return unused;
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    setlinebuf(stdout);
    sem_init(&go, 0, 0);
    sem_init(&gone, 0, 0);
    start(idler);
    if (strcmp(mode, "hatching") == 0) {
        chains = CHAINS;
        for (int i = 0; i < CHAINS; i++)
            start(hatchling);
    } else {
        start(old_worker);
    }
    if (strcmp(mode, "generated") == 0)
        generate();
    if (strcmp(mode, "headless") == 0) {
        start(serve);
        pthread_exit(NULL);
    }
    serve(NULL);
}
