/* The C half of switches.go. */
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

void calledBack(unsigned depth);

unsigned spin_in_c(unsigned x)
{
    for (unsigned i = 0; i < 400000; i++)
        x = x * 1664525 + i;
    return x;
}

/* The array gives its frame a frame pointer, which Go's code overwrites. */
__attribute__((noinline)) unsigned call_back(unsigned depth)
{
    volatile char room[depth + 1];
    room[0] = 1;
    calledBack(depth);
    return room[0];
}

static void *run_thread(void *result)
{
    for (int i = 0; i < 10; i++)
        *(unsigned *)result = call_back(0);
    return NULL;
}

void call_back_from_thread(void)
{
    pthread_t thread;
    unsigned result;
    if (pthread_create(&thread, NULL, run_thread, &result) == 0)
        pthread_join(thread, NULL);
}

void block_in_c(void)
{
    puts("blocked");
    fflush(stdout);
    for (;;)
        pause();
}
