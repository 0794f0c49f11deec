/* Takes a signal while the dynamic loader binds a function of the library. The handler burns
 * MILLISECONDS; with -DWALK it says what libbackstay finds. */
#include <signal.h>
#include <stdio.h>
#include <time.h>

#ifdef WALK
#include <backstay.h>
#endif
#ifndef MILLISECONDS
#define MILLISECONDS 0
#endif

void bound(void);

#ifdef LIBRARY
static void chosen(void)
{
}

__attribute__((used)) static void (*choose(void))(void)
{
    raise(SIGUSR1);
    return chosen;
}

void bound(void) __attribute__((ifunc("choose")));
#else
static void *volatile return_to_main;

static void on_signal(int number)
{
    (void)number;
#ifdef WALK
    void *addresses[64];
    enum backstay_end end;
    size_t count = backstay_walk(backstay_new(NULL), addresses, 64, &end);
    while (count && addresses[count - 1] != return_to_main)
        count--;
    printf("%s, %s main\n", backstay_end_text(end), count ? "under" : "without");
#endif
    // NOLINTNEXTLINE(bugprone-signal-handler): the signal is raised at a known place
    for (clock_t stop = clock() + MILLISECONDS * (CLOCKS_PER_SEC / 1000); clock() < stop;)
        for (volatile int i = 0; i < 100000; i++)
            continue;
}

__attribute__((noinline)) static void step(void)
{
    return_to_main = __builtin_return_address(0);
    bound();
    return_to_main = NULL;
}

int main(void)
{
    signal(SIGUSR1, on_signal);
    step();
    return 0;
}
#endif
