/* Takes a signal while the dynamic loader binds a function of the library. */
#include <signal.h>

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
static void on_signal(int number)
{
    (void)number;
}

__attribute__((noinline)) static void step(void)
{
    bound();
}

int main(void)
{
    signal(SIGUSR1, on_signal);
    step();
    return 0;
}
#endif
