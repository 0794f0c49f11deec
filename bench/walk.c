/* Times a warm walk of this thread's own stack, and libunwind's of the same stack. Prints the
 * number of frames, and then nanoseconds per frame: ours, and libunwind's. */
#define UNW_LOCAL_ONLY
#include <err.h>
#include <libunwind.h>

#include "arch/host.h"
#include "base/clock.h"
#include "record/unwinder.h"

enum { LEVELS = 6, WALKS = 2000, TRIALS = 100, ROOM = 256 };

static struct images images;
static struct tasks tasks = {.images = &images};
static struct unwinder unwinder;

static struct capture capture_of(unw_context_t *context)
{
    unw_cursor_t cursor;
    unw_init_local(&cursor, context);
    struct capture capture = {.kind = CAPTURE_NATIVE};
    struct registers *registers = &capture.registers;
    for (int i = 0; i < host_arch->pc; i++)
        registers->known |= (unw_get_reg(&cursor, i, &registers->value[i]) == 0) << i;
    unw_get_reg(&cursor, UNW_REG_IP, &registers->pc);
    uint64_t sp = registers->value[host_arch->sp];
    capture.stack = (struct memory){sp, (uintptr_t)environ - sp, (const uint8_t *)sp};
    return capture;
}

static __attribute__((noinline)) int measure(void)
{
    const struct thread *self =
        tasks_thread_of(&tasks, &(struct event){.pid = getpid(), .tid = getpid()});
    unw_context_t context;
    unw_getcontext(&context);
    struct capture capture = capture_of(&context);
    void *addresses[ROOM];
    size_t count = unw_backtrace(addresses, ROOM);
    struct sampled_stack stack = unwinder_run(&unwinder, self, &capture);
    if (stack.reason || stack.count != count)
        errx(EXIT_FAILURE, "the walks disagree: %zu frames and %zu", stack.count, count);

    uint64_t ours_ns = UINT64_MAX, theirs_ns = UINT64_MAX;
    for (int trial = 0; trial < TRIALS; trial++) {
        uint64_t start_ns = clock_now_ns();
        for (int i = 0; i < WALKS; i++)
            unwinder_run(&unwinder, self, &capture);
        uint64_t middle_ns = clock_now_ns();
        for (int i = 0; i < WALKS; i++)
            unw_backtrace(addresses, ROOM);
        uint64_t end_ns = clock_now_ns();
        ours_ns = MIN(ours_ns, middle_ns - start_ns);
        theirs_ns = MIN(theirs_ns, end_ns - middle_ns);
    }
    double frames = (double)WALKS * count;
    return printf("%zu %f %f\n", count, ours_ns / frames, theirs_ns / frames);
}

/* Frames of several shapes, and through the C library. */
static int levels_left = LEVELS;
static int descend(void);

static int compare(const void *a, const void *b)
{
    (void)a, (void)b;
    return descend() + 1;
}

static __attribute__((noinline)) int through_library(void)
{
    int pair[2] = {0};
    qsort(pair, COUNT_OF(pair), sizeof *pair, compare);
    return pair[0];
}

static __attribute__((noinline)) int with_frame_pointer(void)
{
    volatile int *bytes = __builtin_alloca(levels_left * 16 + 16);
    *bytes = 1;
    return through_library() + *bytes;
}

static __attribute__((noinline)) int descend(void)
{
    volatile int frame[8] = {0};
    return (levels_left-- ? with_frame_pointer() : measure()) + frame[0];
}

int main(void)
{
    images_init(&images, NULL, NULL);
    unwinder_init(&unwinder, &tasks);
    descend();
    return EXIT_SUCCESS;
}
