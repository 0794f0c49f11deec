/* Single-steps itself through every_frame.c, the vDSO and a walk, with the trap flag. At each
 * instruction, a handler on an alternate stack compares libbackstay with glibc's backtrace. Prints
 * the number of steps, how many had a whole stack, and the most stack that a walk took. */
#include "check.h"

#include <errno.h>
#include <execinfo.h>

#define main every_frame_main
#include "../every_frame.c" /* NOLINT(bugprone-suspicious-include) */
#undef main

enum { TRAP_FLAG = 0x100, PAINT = 0xa5, PAINTED_SIZE = 2 * BACKSTAY_STACK_NEED };

static struct backstay *backstay;
static volatile sig_atomic_t is_stepping = 1;
static size_t steps, whole_steps, most_stack;

static inline __attribute__((always_inline)) volatile unsigned char *paint_below(void)
{
    volatile unsigned char *sp;
    __asm__ volatile("mov %%rsp, %0" : "=r"(sp));
    for (int i = 1; i <= PAINTED_SIZE; i++)
        sp[-i] = PAINT;
    return sp;
}

static void on_step(int signal_number, siginfo_t *info, void *context)
{
    (void)signal_number, (void)info;
    void *truth[ROOM], *own[ROOM], *interrupted[ROOM];
    enum backstay_end end, own_end;
    errno = EDOM;
    volatile unsigned char *sp = paint_below();
    size_t count = backstay_walk_context(backstay, context, interrupted, ROOM, &end);
    size_t own_count = backstay_walk(backstay, own, ROOM, &own_end), used = PAINTED_SIZE;
    while (*(sp - used) == PAINT)
        used--;
    most_stack = used > most_stack ? used : most_stack;
    CHECK(errno == EDOM);

    /* The first two are this handler and the signal's stub. */
    CHECK(own_count == (size_t)backtrace(truth, ROOM) && own_count == count + 2 && own_end == end);
    CHECK(memcmp(own + 1, truth + 1, (count + 1) * sizeof *own) == 0);
    CHECK(memcmp(interrupted, truth + 2, count * sizeof *own) == 0);
    CHECK(end == BACKSTAY_END_ROOT || end == BACKSTAY_END_NO_RULE);
    steps++;
    whole_steps += end == BACKSTAY_END_ROOT;

    greg_t *flags = &((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL];
    *flags = is_stepping ? *flags | TRAP_FLAG : *flags & ~TRAP_FLAG;
}

int main(void)
{
    static char room[128 << 10];
    void *truth[ROOM], *own[ROOM];
    size_t true_count = backtrace(truth, ROOM);
    backstay = backstay_new(NULL);
    CHECK(backstay && sigaltstack(&(stack_t){.ss_sp = room, .ss_size = sizeof room}, NULL) == 0);
    on_signal(SIGTRAP, on_step);
    raise(SIGTRAP);

    int numbers[] = {0, 1, 2, 3, 4, 5};
    qsort(numbers, sizeof numbers / sizeof *numbers, sizeof *numbers, compare);
    clock_gettime(CLOCK_MONOTONIC, &(struct timespec){0});
    size_t count = backstay_walk(backstay, own, ROOM, NULL);
    is_stepping = 0;
    CHECK(count == true_count && memcmp(own + 1, truth + 1, (count - 1) * sizeof *own) == 0);
    printf("%zu %zu %zu\n", steps, whole_steps, most_stack);
    return EXIT_SUCCESS;
}
