/* Serves requests in two threads. The slow ones are slow only through many quick calls. Prints for
 * each request its thread, its calls of `row`, and the least and most nanoseconds that they took.
 * With an argument, each request instead calls in more contexts than a log holds. */
#include <pthread.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define KEPT   static __attribute__((noipa))
#define HIDDEN static inline __attribute__((always_inline, no_instrument_function))

static _Thread_local long inside_ns;
static _Thread_local volatile int sink;

HIDDEN long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

KEPT void field(void)
{
    long start = now_ns(), end;
    do
        end = now_ns();
    while (end - start < 1000);
    inside_ns += end - start;
}

KEPT void row(void)
{
    field();
    field();
    field();
    sink++;
}

KEPT void request(int rows)
{
    long start = now_ns();
    inside_ns = 0;
    row(); /* from a site of its own, which takes next to none of the time */
    for (int i = 1; i < rows; i++)
        row();
    printf("%d %d %ld %ld\n", gettid(), rows, inside_ns, now_ns() - start);
    sink++;
}

KEPT void *serve(void *extra_rows)
{
    for (int i = 0; i < 200; i++)
        request(i % 100 == 50 ? 10000 + i + (long)extra_rows : 30);
    return NULL;
}

KEPT void branch(int depth)
{
    if (depth) {
        branch(depth - 1);
        sink++;
        branch(depth - 1);
    }
    sink++;
}

KEPT void sprawl(void)
{
    for (int i = 0; i < 10; i++)
        branch(13);
    usleep(200000);
    sink++;
}

int main(int argc, char **argv)
{
    (void)argv;
    if (argc > 1) {
        sprawl();
        return 0;
    }
    pthread_t thread;
    pthread_create(&thread, NULL, serve, (void *)7);
    serve(NULL);
    return pthread_join(thread, NULL);
}
