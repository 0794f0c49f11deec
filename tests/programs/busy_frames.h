/* The frames of every_frame.c, and both kinds of signal handler, for sampling again and again. */
#pragma once

#define main every_frame_main
#include "every_frame.c" /* NOLINT(bugprone-suspicious-include) */
#undef main

#include "slowness.h"

/* A leaf that saves every register, which it may do in other registers. */
static NOINLINE void greedy_leaf(void)
{
    __builtin_unwind_init();
    for (int i = 0; i < 1500 * SLOWNESS; i++)
        sink = 3;
}

/* Its caller is found by the frame pointer that the leaf has put away. */
static NOINLINE void over_greedy_leaf(int size)
{
    touch(alloca(size));
    greedy_leaf();
    sink = 3;
}

static void plain(int signal_number)
{
    over_greedy_leaf(signal_number);
}

static void with_context(int signal_number, siginfo_t *info, void *context)
{
    (void)info, (void)context;
    over_greedy_leaf(signal_number);
}

static void prepare_signals(void)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = plain}, NULL);
    sigaction(SIGUSR2, &(struct sigaction){.sa_sigaction = with_context, .sa_flags = SA_SIGINFO},
              NULL);
}

static inline __attribute__((always_inline)) void go_round(void)
{
    int numbers[] = {0, 1, 2, 3, 4, 5};
    qsort(numbers, sizeof numbers / sizeof *numbers, sizeof *numbers, compare);
    raise(SIGUSR1);
    raise(SIGUSR2);
}
