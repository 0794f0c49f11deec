// Leaves functions in every way but a plain return.
#include <csetjmp>
#include <pthread.h>
#include <ucontext.h>

extern "C" {
#include "modes.h"
}

static std::jmp_buf landing;

WHOLE static void dive(int depth)
{
    spin(10);
    if (depth == 0)
        std::longjmp(landing, 1);
    dive(depth - 1);
    sink++;
}

WHOLE static void jumps()
{
    for (volatile int i = 0; i < 5; i++) {
        if (!setjmp(landing))
            dive(2);
        spin(100);
    }
}

struct guard {
    WHOLE ~guard()
    {
        spin(7);
        sink++;
    }
};

WHOLE static void thrower(int depth)
{
    guard cleans;
    if (depth == 0)
        throw 42;
    thrower(depth - 1);
}

WHOLE static void exceptions()
{
    for (int i = 0; i < 2; i++) {
        try {
            thrower(1);
        } catch (int number) {
            spin(number);
        }
    }
    sink++;
}

WHOLE static long odd(long number);

WHOLE static long even(long number)
{
    spin(1);
    return number ? odd(number - 1) : 1;
}

static long (*volatile to_even)(long) = even;

WHOLE static long odd(long number)
{
    spin(2);
    return number ? to_even(number - 1) : 0;
}

WHOLE static void tail_calls()
{
    sink = even(200);
}

static ucontext_t home, others[2];

WHOLE static void yield(int which)
{
    swapcontext(&others[which], &home);
    spin(3);
    sink++;
}

WHOLE static void coroutine(int which)
{
    for (int i = 0; i < 4; i++)
        yield(which);
    sink++;
}

WHOLE static void *resume_both(void *)
{
    for (ucontext_t &other : others)
        swapcontext(&home, &other);
    spin(5);
    return nullptr;
}

// One stack is inside the caller's, and another thread has a turn.
WHOLE static void coroutines()
{
    static char far[1 << 16];
    char near[1 << 16];
    for (int which = 0; which < 2; which++) {
        getcontext(&others[which]);
        others[which].uc_stack = {which ? near : far, 0, sizeof far};
        others[which].uc_link = &home;
        makecontext(&others[which], (void (*)())coroutine, 1, which);
    }
    for (int round = 0; round < 5; round++) {
        pthread_t thread;
        if (round != 2)
            resume_both(nullptr);
        else if (pthread_create(&thread, nullptr, resume_both, nullptr) == 0)
            pthread_join(thread, nullptr);
    }
    sink++;
}

static void branch(int depth);

WHOLE static void twig(int depth)
{
    branch(depth);
    sink++;
}

WHOLE static void branch(int depth)
{
    spin(1);
    if (depth) {
        twig(depth - 1);
        twig(depth - 1);
    }
    sink++;
}

WHOLE static void many_contexts()
{
    branch(12);
    sink++;
}

WHOLE static void descend(int depth)
{
    if (depth)
        descend(depth - 1);
    sink++;
}

WHOLE static void deep()
{
    descend(200000);
    sink++;
}

MODES(MODE(jumps), MODE(exceptions), MODE(tail_calls), MODE(coroutines), MODE(many_contexts),
      MODE(deep))
