// Makes slow calls that end in every way. For each it prints the function, and by its own clock the
// least and the most nanoseconds that the call can have taken.
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define KEPT   extern "C" __attribute__((noipa))
#define HIDDEN static inline __attribute__((always_inline, no_instrument_function))

static thread_local long waited_ns;
static volatile int sink;
static jmp_buf landing;

HIDDEN long now_ns()
{
    timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

HIDDEN void wait()
{
    long start = now_ns();
    usleep(25000);
    waited_ns += now_ns() - start;
}

// The wait afterwards shows if a call is ended late.
#define MEASURE(name, ...)                                                                         \
    do {                                                                                           \
        volatile long start = now_ns(), before = waited_ns;                                        \
        __VA_ARGS__;                                                                               \
        printf(name " %ld %ld\n", waited_ns - before, now_ns() - start);                           \
        wait();                                                                                    \
    } while (0)

KEPT void quick()
{
    sink++;
}

static void (*volatile pointer)() = quick;

KEPT void returns()
{
    wait();
}

KEPT void tail_calls()
{
    wait();
    quick();
}

KEPT void tail_calls_by_pointer()
{
    wait();
    pointer();
}

KEPT void tail_calls_library()
{
    wait();
    getpid();
}

KEPT void sleeps_in_tail_call()
{
    waited_ns += 25000000;
    usleep(25000);
}

// It has no frame, so its switch looks like a tail call.
KEPT void switches(int kind, volatile bool *is_done)
{
    switch (kind) {
    case 0:
        sink += 3;
        break;
    case 1:
        sink ^= 5;
        break;
    case 2:
        while (!*is_done) {
        }
        break;
    case 3:
        sink *= 7;
        break;
    case 4:
        sink -= 11;
        break;
    case 5:
        sink <<= 1;
        break;
    }
}

static volatile bool is_done;

KEPT void on_alarm(int)
{
    static int turn;
    // Only the time between two signals is sure to lie within the call.
    static long first_ns;
    if (++turn == 2)
        first_ns = now_ns();
    if (turn == 5) {
        waited_ns += now_ns() - first_ns;
        is_done = true;
    }
}

KEPT void throws()
{
    wait();
    throw 1;
}

KEPT void is_thrown_through()
{
    throws();
    sink++;
}

KEPT void jumps()
{
    wait();
    longjmp(landing, 1);
}

KEPT void *in_thread(void *)
{
    MEASURE("returns", returns());
    return nullptr;
}

static ucontext_t scheduler, coroutines[2];

KEPT void yields(int number)
{
    swapcontext(&coroutines[number], &scheduler);
    sink++;
}

KEPT void coroutine(int number)
{
    MEASURE("yields", yields(number));
}

KEPT void run_coroutines()
{
    static char stacks[2][1 << 16];
    for (int i = 0; i < 2; i++) {
        getcontext(&coroutines[i]);
        coroutines[i].uc_stack = {stacks[i], 0, sizeof stacks[i]};
        coroutines[i].uc_link = &scheduler;
        makecontext(&coroutines[i], (void (*)())coroutine, 1, i);
        swapcontext(&scheduler, &coroutines[i]);
        wait();
    }
    for (ucontext_t &suspended : coroutines)
        swapcontext(&scheduler, &suspended);
}

KEPT void is_killed()
{
    wait();
    fflush(stdout);
    raise(SIGKILL);
    sink++;
}

int main()
{
    MEASURE("returns", returns());
    MEASURE("tail_calls", tail_calls());
    MEASURE("tail_calls_by_pointer", tail_calls_by_pointer());
    MEASURE("tail_calls_library", tail_calls_library());
    MEASURE("sleeps_in_tail_call", sleeps_in_tail_call());
    MEASURE(
        "throws", try { throws(); } catch (int){});
    MEASURE(
        "is_thrown_through,throws", try { is_thrown_through(); } catch (int){});
    MEASURE("jumps", if (!setjmp(landing)) jumps());

    timer_t timer;
    itimerspec ticks = {{0, 12000000}, {0, 12000000}};
    signal(SIGALRM, on_alarm);
    timer_create(CLOCK_THREAD_CPUTIME_ID, nullptr, &timer);
    timer_settime(timer, 0, &ticks, nullptr);
    MEASURE("switches", switches(2, &is_done));
    timer_delete(timer);

    pthread_t thread;
    pthread_create(&thread, nullptr, in_thread, nullptr);
    pthread_join(thread, nullptr);
    run_coroutines();
    is_killed();
}
