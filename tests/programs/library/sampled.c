/* library_sampled COUNT: that many times, a timer interrupts busy_frames.h, and libbackstay is
 * compared with glibc's backtrace. Prints how many stacks were whole, and at how many different
 * addresses. For machines that cannot single-step themselves. */
#include "check.h"

#include <execinfo.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/time.h>

#include "../busy_frames.h"

static struct backstay *backstay;
static volatile long samples, whole_samples, addresses;

static void set_timer(void)
{
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 50 + samples % 97}, NULL);
}

static void on_tick(int signal_number, siginfo_t *info, void *context)
{
    (void)signal_number, (void)info;
    static bool is_seen[1 << 16];
    void *own[ROOM], *interrupted[ROOM];
    enum backstay_end end, own_end;
    size_t count = backstay_walk_context(backstay, context, interrupted, ROOM, &end);
    size_t own_count = backstay_walk(backstay, own, ROOM, &own_end);

    /* The first two are this handler and the signal's stub. */
    CHECK(own_count == count + 2 && own_end == end);
    /* libgcc 12 may crash on a signal that interrupts the stub of another. */
    if (labs((char *)interrupted[0] - (char *)own[1]) > 16) {
        void *truth[ROOM];
        size_t true_count = backtrace(truth, ROOM);
        CHECK(own_count == true_count || true_count == 3); /* it stops in a stub of the linker's */
        CHECK(memcmp(own + 1, truth + 1, (true_count - 1) * sizeof *own) == 0);
    }
    CHECK(memcmp(interrupted, own + 2, count * sizeof *own) == 0);
    CHECK(end == BACKSTAY_END_ROOT || end == BACKSTAY_END_NO_RULE);
    samples++;
    whole_samples += end == BACKSTAY_END_ROOT;
    addresses += !is_seen[(uint16_t)(uintptr_t)interrupted[0]];
    is_seen[(uint16_t)(uintptr_t)interrupted[0]] = true;
    set_timer();
}

int main(int argc, char **argv)
{
    backtrace(&(void *){0}, 1); /* which loads libgcc */
    backstay = backstay_new(NULL);
    CHECK(backstay && argc == 2);
    prepare_signals();
    on_signal(SIGALRM, on_tick);
    set_timer();
    for (long wanted = atol(argv[1]); samples < wanted;)
        go_round();
    signal(SIGALRM, SIG_IGN);
    printf("%ld %ld\n", whole_samples, addresses);
    return EXIT_SUCCESS;
}
