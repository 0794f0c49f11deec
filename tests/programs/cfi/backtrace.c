/* Calls back through assembly with bad CFI, and prints how many backtraces reached main.
 * With an argument it waits in the callback instead, for a debugger to look. */
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

#ifdef WITH_LIBUNWIND
#include <libunwind.h>
#define backtrace unw_backtrace
#else
#include <execinfo.h>
#endif

void no_cfi(void (*callback)(void));
void wrong_frame_size(void (*callback)(void));

static void *caller_of_main;
static int whole;

static void trace(void)
{
    void *frames[32];
    for (int i = backtrace(frames, 32); i--;)
        whole += frames[i] == caller_of_main;
}

static void await_debugger(void)
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    puts("ready");
    fflush(stdout);
    pause();
}

static void between(void)
{
    wrong_frame_size(await_debugger);
}

int main(int argc, __attribute__((unused)) char **argv)
{
    caller_of_main = __builtin_return_address(0);
    if (argc > 1)
        no_cfi(between);
    no_cfi(trace);
    wrong_frame_size(trace);
    printf("%d\n", whole);
    return 0;
}
