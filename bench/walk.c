/* Times warm walks of this thread's own stack. Prints the number of frames, and then nanoseconds
 * per frame: the recorder's, libbackstay's, libunwind's and glibc's. */
#define UNW_LOCAL_ONLY
#include <backstay.h>
#include <dlfcn.h>
#include <err.h>
#include <gnu/lib-names.h>
#include <libunwind.h>

#include "arch/host.h"
#include "base/clock.h"
#include "target/live_system.h"
#include "target/target.h"

/* The best of many short trials is one that nothing disturbed. */
enum { LEVELS = 6, WALKS = 100, TRIALS = 2000, ROOM = 256 };

enum contender { RECORDER, LIBRARY, LIBUNWIND, GLIBC, CONTENDERS };

static struct backstay *library;
static int (*glibc_backtrace)(void **addresses, int room);
static struct target target;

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

static ALWAYS_INLINE size_t walk_by(enum contender contender, struct thread *self,
                                    struct capture *capture)
{
    static void *addresses[ROOM];
    switch (contender) {
    case RECORDER:
        return target_unwind(&target, self, capture).count;
    case LIBRARY:
        return backstay_walk(library, addresses, ROOM, NULL);
    case LIBUNWIND:
        return unw_backtrace(addresses, ROOM);
    default:
        return glibc_backtrace(addresses, ROOM);
    }
}

static __attribute__((noinline)) int measure(void)
{
    struct thread *self =
        tasks_thread_of(&target.tasks, &(struct event){.pid = getpid(), .tid = getpid()});
    unw_context_t context;
    unw_getcontext(&context);
    struct capture capture = capture_of(&context);
    size_t count = walk_by(GLIBC, self, &capture);

    uint64_t best_ns[CONTENDERS];
    memset(best_ns, 0xff, sizeof best_ns);
    for (int trial = 0; trial < TRIALS * CONTENDERS; trial++) {
        enum contender contender = trial % CONTENDERS;
        uint64_t start_ns = clock_now_ns();
        for (int i = 0; i < WALKS; i++)
            if (walk_by(contender, self, &capture) != count)
                errx(EXIT_FAILURE, "walk %d does not find %zu frames", contender, count);
        uint64_t took_ns = clock_now_ns() - start_ns;
        best_ns[contender] = MIN(best_ns[contender], took_ns);
    }
    printf("%zu", count);
    for (int i = 0; i < CONTENDERS; i++)
        printf(" %f", (double)best_ns[i] / WALKS / count);
    return puts("");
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
    /* libunwind replaces backtrace, and also the functions of libgcc that glibc's calls. */
    void *libgcc = dlopen(LIBGCC_S_SO, RTLD_NOW | RTLD_DEEPBIND);
    glibc_backtrace = dlsym(dlopen(LIBC_SO, RTLD_NOW), "backtrace");
    library = backstay_new(NULL);
    if (!libgcc || !glibc_backtrace || !library)
        errx(EXIT_FAILURE, "cannot set up");
    struct system system = live_system();
    target_init(&target, &system, NULL);
    descend();
    return EXIT_SUCCESS;
}
