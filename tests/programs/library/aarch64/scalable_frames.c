/* scalable_frames [MILLISECONDS]: calls through frames whose size depends on the length of an SVE
 * vector, once for each of three lengths, and burns that much time under them. With -DWALK it also
 * checks that libbackstay finds the return addresses that the functions have noted. */
#include <alloca.h>
#include <arm_sve.h>
#include <sys/prctl.h>
#include <time.h>

#include "../check.h"

enum { LEVELS = 5 };

static long milliseconds;
static void *volatile returns[LEVELS]; /* the innermost first */

#ifdef WALK
static void check_walk(void **found, size_t count, enum backstay_end end)
{
    size_t at = 0;
    while (at + LEVELS < count && found[at] != returns[0])
        at++;
    for (size_t level = 0; level < LEVELS; level++)
        CHECK(end == BACKSTAY_END_ROOT && found[at + level] == returns[level]);
}

static void walk_both_ways(int signal_number, siginfo_t *info, void *context)
{
    (void)signal_number, (void)info;
    struct backstay *backstay = backstay_new(NULL);
    void *found[ROOM] = {0};
    enum backstay_end end;
    size_t count = backstay_walk(backstay, found, ROOM, &end);
    check_walk(found, count, end);
    count = backstay_walk_context(backstay, context, found, ROOM, &end);
    check_walk(found, count, end);
    backstay_free(backstay);
    puts("passed");
}
#endif

/* Its last arguments are passed on the stack. */
NOINLINE void leaf(int first, ...)
{
    (void)first;
    returns[0] = __builtin_return_address(0);
#ifdef WALK
    on_signal(SIGUSR1, walk_both_ways);
    raise(SIGUSR1);
#endif
    for (clock_t end = clock() + milliseconds * (CLOCKS_PER_SEC / 1000); clock() < end;)
        for (volatile int i = 0; i < 100000; i++)
            continue;
}

/* With a vector as its argument, it must save sixteen others. */
NOINLINE long saves_vectors(svint64_t numbers)
{
    returns[1] = __builtin_return_address(0);
    leaf(1, 2, 3, 4, 5, 6, 7, 8, 9, 10);
    return svaddv(svptrue_b64(), numbers);
}

NOINLINE long allocates(svint64_t numbers)
{
    returns[2] = __builtin_return_address(0);
    volatile long *room = alloca(milliseconds + sizeof *room);
    *room = saves_vectors(numbers);
    return *room + svaddv(svptrue_b64(), numbers);
}

NOINLINE long holds_vectors(long number)
{
    returns[3] = __builtin_return_address(0);
    volatile svint64_t local = svdup_s64(number);
    return allocates(local) + allocates(local);
}

int main(int argc, char **argv)
{
    returns[4] = __builtin_return_address(0);
    milliseconds = argc > 1 ? atol(argv[1]) : 0;
    for (int length = 16; length <= 256; length *= 4) {
        CHECK(prctl(PR_SVE_SET_VL, length) == length);
        CHECK(holds_vectors(argc) == 4L * argc * length / 8);
    }
    return EXIT_SUCCESS;
}
