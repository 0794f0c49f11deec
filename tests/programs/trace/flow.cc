/* Each argument names a way of leaving or entering frames that confuses tracers. */
#include <csetjmp>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <pthread.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#ifndef COROUTINE_STACK
#define COROUTINE_STACK 2048
#endif

#define TRACED extern "C" __attribute__((noinline))

static volatile unsigned sink;
static volatile bool armed = true;
static jmp_buf landing;
static ucontext_t home, away;

TRACED void leaf()
{
    sink = sink + 1;
}

TRACED void large()
{
    volatile unsigned char buffer[4096];
    buffer[0] = 1;
    sink = buffer[0];
}

/* Its arguments on the stack leave the previous callee's return address intact. */
TRACED void seven(long a, long b, long c, long d, long e, long f, long g)
{
    sink = a + b + c + d + e + f + g;
}

TRACED void dive(int depth, bool throws)
{
    if (depth > 1)
        dive(depth - 1, throws);
    else if (throws)
        throw 1;
    else if (armed)
        longjmp(landing, 1);
    sink = 0;
}

TRACED void jumps()
{
    for (volatile int i = 0; i < 10; i = i + 1) {
        if (!setjmp(landing))
            dive(3, false);
        large();
        try {
            dive(2, true);
        } catch (int) {
            leaf();
        }
        seven(sink, sink, sink, sink, sink, sink, sink);
    }
}

TRACED int compare(const void *left, const void *right)
{
    return *static_cast<const int *>(left) - *static_cast<const int *>(right);
}

TRACED void callbacks()
{
    int pair[] = {2, 1};
    leaf();
    qsort(pair, 2, sizeof *pair, compare);
}

TRACED void yield()
{
    swapcontext(&away, &home);
    leaf();
}

TRACED void generator()
{
    while (armed)
        yield();
}

TRACED void coroutines()
{
    static char stack[COROUTINE_STACK];
    getcontext(&away);
    away.uc_stack = {stack, 0, sizeof stack};
    makecontext(&away, generator, 0);
    for (int i = 0; i < 5; i++) {
        swapcontext(&home, &away);
        large();
    }
}

TRACED void on_signal(int)
{
    leaf();
}

TRACED void signals()
{
    static char room[1 << 16];
    stack_t stack = {room, 0, sizeof room};
    struct sigaction action = {};
    action.sa_handler = on_signal;
    action.sa_flags = SA_ONSTACK;
    sigaltstack(&stack, nullptr);
    sigaction(SIGUSR1, &action, nullptr);
    large();
    raise(SIGUSR1);
}

TRACED void *worker(void *)
{
    for (int i = 0; i < 1000; i++)
        leaf();
    pthread_exit(nullptr);
}

TRACED void threads()
{
    pthread_t all[4];
    for (pthread_t &thread : all)
        pthread_create(&thread, nullptr, worker, nullptr);
    for (pthread_t thread : all)
        pthread_join(thread, nullptr);
}

TRACED void processes(char *program)
{
    leaf();
    closefrom(3);
    if (fork() == 0) {
        leaf();
        _exit(0);
    }
    wait(nullptr);
    char *no_variables[] = {nullptr};
    if (vfork() == 0) { // NOLINT(clang-analyzer-security.insecureAPI.vfork)
        execle(program, program, "callbacks", nullptr, no_variables); // NOLINT(*.Vfork)
        _exit(1);
    }
    wait(nullptr);
}

TRACED void dies()
{
    leaf();
    usleep(50000);
    raise(SIGKILL);
}

#define IS(word) (strcmp(argv[i], word) == 0)

int main(int argc, char **argv) // NOLINT(bugprone-exception-escape): jumps catches it
{
    for (int i = 1; i < argc; i++) {
        if (IS("jumps"))
            jumps();
        else if (IS("callbacks"))
            callbacks();
        else if (IS("coroutines"))
            coroutines();
        else if (IS("signals"))
            signals();
        else if (IS("threads"))
            threads();
        else if (IS("processes"))
            processes(argv[0]);
        else
            dies();
    }
}
