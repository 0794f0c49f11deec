/* Samples its own stack on a CPU timer, and prints folded stacks for a flame graph.
 *
 *     cc -D_GNU_SOURCE -rdynamic tiny_profiler.c $(pkg-config --cflags --libs backstay)
 */
#include <backstay.h>
#include <dlfcn.h>
#include <err.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>

enum { SAMPLES = 50, MOST_FRAMES = 64, PERIOD_US = 1000 };

static struct backstay *backstay;
static atomic_size_t taken;
static struct sample {
    void *addresses[MOST_FRAMES];
    size_t count;
    enum backstay_end end;
} samples[SAMPLES];

static void on_tick(int signal_number, siginfo_t *info, void *context)
{
    (void)signal_number, (void)info;
    size_t at = atomic_fetch_add(&taken, 1);
    if (at < SAMPLES)
        samples[at].count = backstay_walk_context(backstay, context, samples[at].addresses,
                                                  MOST_FRAMES, &samples[at].end);
}

static void set_timer(long period_us)
{
    setitimer(ITIMER_PROF, &(struct itimerval){{0, period_us}, {0, period_us}}, NULL);
}

/* Naming is not safe in a signal handler, so it waits until the end. */
static void print_sample(const struct sample *sample)
{
    if (sample->end != BACKSTAY_END_ROOT)
        printf("[broken: %s];", backstay_end_text(sample->end));
    for (size_t i = sample->count; i--;) {
        Dl_info place;
        bool has_name = dladdr(sample->addresses[i], &place) && place.dli_sname;
        printf("%s%s", has_name ? place.dli_sname : "[unknown]", i ? ";" : "");
    }
    printf(" 1\n");
}

/* Not static, so that -rdynamic gives it a name. */
long fibonacci(int n);

__attribute__((noinline)) long fibonacci(int n)
{
    volatile long sum = n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
    return sum;
}

int main(void)
{
    backstay = backstay_new(&(struct backstay_options){.size = sizeof(struct backstay_options),
                                                       .flags = BACKSTAY_INSIDE_CALLS});
    struct sigaction action = {.sa_sigaction = on_tick, .sa_flags = SA_SIGINFO | SA_RESTART};
    if (!backstay || sigaction(SIGPROF, &action, NULL) != 0)
        err(EXIT_FAILURE, "cannot start profiling");
    set_timer(PERIOD_US);
    while (taken < SAMPLES)
        fibonacci(20);
    set_timer(0);
    for (size_t i = 0; i < SAMPLES; i++)
        print_sample(&samples[i]);
    backstay_free(backstay);
    return EXIT_SUCCESS;
}
