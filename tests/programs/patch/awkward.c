/* Calls each function of awkward.S once in each round, and fails if a result is wrong. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>

enum { ROUNDS = 10 };

static int wrong;

#define CHECK(function, argument, result)                                                          \
    do {                                                                                           \
        long function(long);                                                                       \
        if (function(argument) != (result))                                                        \
            wrong = puts(#function);                                                               \
    } while (0)

void one_byte(void), lonely_byte(void), hopeless_byte(void), return_address(void);

static __attribute__((noinline)) void run_round(long n)
{
    one_byte();
    lonely_byte();
    hopeless_byte();
    CHECK(long_sum, n, n + 25);
    CHECK(three_bytes, n, n);
    CHECK(lonely_pair, n, n);
    CHECK(short_tail_call, n, 2 * n);
    CHECK(falls_through, n, 2 * n + 2);
    CHECK(loop_to_third_byte, n, n * (n + 1) / 2);
    CHECK(loop_to_second_byte, n, 2 * n);
    CHECK(tight_loop_to_start, (2 * n + 1) << 4, n);
    CHECK(short_loop_to_start, (2 * n + 1) << 4, 2 * n + 1);
    CHECK(loop_through_cold_part, (2 * n + 1) << 4, 2 * n + 1);
    CHECK(short_branch, n % 2 * 5, n % 2 ? 5 : 1);
    CHECK(branch_on_rcx, n % 2 * 5, n % 2 ? 5 : 1);
    CHECK(relative_load, n, n + 100);
    CHECK(relative_store, n, 7);
    CHECK(table_to_third_byte, n, n);
    CHECK(table_to_start, (2 * n + 1) << 4, n);
    CHECK(direct_call, n, 0);
    CHECK(register_call, (long)return_address, 0);
    CHECK(stack_call, (long)return_address, 0);
    CHECK(relative_call, n, 2 * n);
    CHECK(private_convention, n, 10 * n + 1);
    CHECK(fills_red_zone, n, 5 * n);
}

static void *run_rounds(void *result)
{
    for (long n = 1; n <= ROUNDS; n++)
        run_round(n);
    return result;
}

/* The thread blocks every signal, so a patch that relied on a trap would kill it. */
int main(void)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    pthread_t thread;
    pthread_create(&thread, NULL, run_rounds, NULL);
    pthread_join(thread, NULL);
    return wrong != 0;
}
