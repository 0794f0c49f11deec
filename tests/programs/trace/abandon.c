/* Jumps out of a signal handler, mostly from inside a hook; then makes more events than the
 * timeline's ring holds. */
#include <setjmp.h>
#include <signal.h>
#include <stddef.h>
#include <sys/time.h>

static sigjmp_buf start;
static volatile int jumps, work;

__attribute__((noinline)) static void step(void)
{
    work++;
}

__attribute__((noinline)) static void last(void)
{
    work--;
}

static void on_alarm(int number)
{
    siglongjmp(start, number);
}

int main(void)
{
    signal(SIGALRM, on_alarm);
    sigsetjmp(start, 1);
    if (jumps++ < 1000) {
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 100}, NULL);
        for (;;)
            step();
    }
    for (int i = 0; i < 70000; i++)
        last();
    return 0;
}
