/* Marks what is to be counted, as benchmarks do; and has work for caches and predictors. */
#include <pthread.h>
#include <valgrind/callgrind.h>

#include "modes.h"

WHOLE static void inner(long turns)
{
    spin(turns);
    sink++;
}

WHOLE static void measured(int depth)
{
    inner(100);
    if (depth)
        measured(depth - 1);
    sink++;
}

WHOLE static void measured_by_tail_call(void)
{
    inner(40);
}

WHOLE static void *in_thread(void *unused)
{
    inner(5000);
    measured(0);
    return unused;
}

WHOLE static void functions(void)
{
    pthread_t thread;
    inner(5000);
    for (int i = 0; i < 3; i++) {
        measured(0);
        measured_by_tail_call();
        inner(5000);
    }
    pthread_create(&thread, NULL, in_thread, NULL);
    pthread_join(thread, NULL);
}

WHOLE static void recursion(void)
{
    measured(3);
    inner(5000);
}

WHOLE static void requests(void)
{
    inner(1);
    CALLGRIND_START_INSTRUMENTATION;
    inner(20);
    CALLGRIND_ZERO_STATS;
    inner(300);
    CALLGRIND_DUMP_STATS_AT("first");
    inner(4000);
    CALLGRIND_TOGGLE_COLLECT;
    inner(50000);
    CALLGRIND_TOGGLE_COLLECT;
    CALLGRIND_DUMP_STATS;
    inner(7);
    CALLGRIND_STOP_INSTRUMENTATION;
    inner(600000);
    printf("%u\n", RUNNING_ON_VALGRIND);
}

enum { CELLS = 1 << 18 };

static unsigned cells[CELLS] __attribute__((aligned(4096)));

WHOLE static void fill(void)
{
    for (unsigned i = 0; i < CELLS; i += 4)
        cells[i] = i * 2654435761U;
}

static void (*volatile callees[])(long) = {spin, inner};

WHOLE static void wander(void)
{
    unsigned number = 1;
    for (int i = 0; i < 100000; i++) {
        number = number * 1103515245 + 12345;
        cells[(number >> 8) % CELLS] += 1;
        if (number >> 30 == 0)
            sink = *(volatile long *)((char *)cells + (number >> 12) % CELLS);
        callees[number >> 29 & 1](1);
    }
}

WHOLE static void copy(void)
{
    void *from = cells, *to = cells + CELLS / 2;
    long size = 100000;
    __asm__ volatile("rep movsb" : "+S"(from), "+D"(to), "+c"(size) : : "memory");
}

WHOLE static void memory(void)
{
    fill();
    wander();
    copy();
    sink++;
}

MODES(MODE(functions), MODE(recursion), MODE(requests), MODE(memory))
