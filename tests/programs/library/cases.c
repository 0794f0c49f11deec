/* library_cases NAME: checks one behaviour of libbackstay. */
#include "check.h"

#include <errno.h>
#include <execinfo.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdint.h>
#include <sys/mman.h>
#include <ucontext.h>

#ifndef ROUNDS
#define ROUNDS 100000
#endif

enum { PAGE = 4096, REGISTER_WORDS = 34 /* at most, at the start of an mcontext_t */ };

static struct backstay *backstay;
static void *addresses[ROOM];
static enum backstay_end end;

static NOINLINE void check_whole(void)
{
    void *truth[ROOM];
    size_t count = backstay_walk(backstay, addresses, ROOM, &end);
    CHECK(end == BACKSTAY_END_ROOT && count == (size_t)backtrace(truth, ROOM));
    CHECK(addresses[1] == __builtin_return_address(0));
    CHECK(memcmp(addresses + 1, truth + 1, (count - 1) * sizeof *truth) == 0);
}

static void coroutine(void)
{
    static char room[64 << 10];
    ucontext_t home, away;
    getcontext(&away);
    away.uc_stack = (stack_t){.ss_sp = room, .ss_size = sizeof room};
    away.uc_link = &home;
    makecontext(&away, check_whole, 0);
    CHECK(swapcontext(&home, &away) == 0);
}

static void capacity(void)
{
    size_t count = backstay_walk(backstay, addresses, ROOM, NULL);
    for (size_t room = 0; room <= count; room++) {
        addresses[room] = NULL;
        CHECK(backstay_walk(backstay, addresses, room, &end) == room && !addresses[room]);
        CHECK(end == (room < count ? BACKSTAY_END_FULL : BACKSTAY_END_ROOT));
    }
}

static void options(void)
{
    struct {
        struct backstay_options known;
        long later;
    } newer = {{sizeof newer, BACKSTAY_INSIDE_CALLS}};
    struct backstay *inside = backstay_new(&newer.known);
    CHECK(inside && backstay_walk(inside, addresses, ROOM, NULL) > 1);
    CHECK((char *)addresses[1] + 1 == __builtin_return_address(0));
    backstay_free(inside);
    newer.later = 1;
    CHECK(!backstay_new(&newer.known) && errno == EINVAL);
    CHECK(!backstay_new(&(struct backstay_options){0}));
    CHECK(!backstay_new(&(struct backstay_options){sizeof newer.known, .flags = 4}));
    CHECK(!backstay_new(&(struct backstay_options){sizeof newer.known, .max_walks = 65537}));
}

static void **guarded;

static void walk_inside_walk(int signal_number, siginfo_t *info, void *context)
{
    (void)signal_number, (void)info;
    CHECK(backstay_walk_context(backstay, context, addresses, ROOM, &end) == 0);
    mprotect(guarded, PAGE, PROT_READ | PROT_WRITE);
}

/* The outer walk faults when it stores its first address. */
static void busy(void)
{
    backstay = backstay_new(&(struct backstay_options){sizeof(struct backstay_options), 0, 1});
    guarded = mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    on_signal(SIGSEGV, walk_inside_walk);
    CHECK(backstay_walk(backstay, guarded, ROOM, NULL) > 1 && end == BACKSTAY_END_BUSY);
    check_whole();
}

static sigjmp_buf after_crash;
static size_t crash_count;

static void walk_crash(int signal_number, siginfo_t *info, void *context)
{
    (void)signal_number, (void)info;
    crash_count = backstay_walk_context(backstay, context, addresses, ROOM, &end);
    /* The handler's own stack leads through the signal's stub to the same frames. */
    void *own[ROOM];
    CHECK(backstay_walk(backstay, own, ROOM, NULL) == crash_count + 2);
    CHECK(memcmp(own + 2, addresses, crash_count * sizeof *own) == 0);
    siglongjmp(after_crash, 1);
}

static void null_call(void)
{
    static void (*volatile nothing)(void);
    void *truth[ROOM];
    on_signal(SIGSEGV, walk_crash);
    if (!sigsetjmp(after_crash, 1))
        nothing(); /* NOLINT(clang-analyzer-core.CallAndMessage) */
    size_t count = backtrace(truth, ROOM);
    CHECK(end == BACKSTAY_END_ROOT && crash_count == count + 1 && !addresses[0]);
    CHECK(memcmp(addresses + 2, truth + 1, (count - 1) * sizeof *truth) == 0);
}

/* Values that take a walk far: real return addresses, any code, and places near the stack. */
static uint64_t random_word(const uint64_t *stack, size_t real_count)
{
    uint64_t real = (uintptr_t)addresses[random() % real_count];
    uint64_t kinds[] = {
        real,
        real,
        real,
        real + random() % 0x100000 - 0x80000,
        (uintptr_t)stack + random() % (3L * PAGE) - PAGE,
        (uintptr_t)(stack + random() % (PAGE / sizeof *stack)),
        (uintptr_t)&real + random() % 0x1000000 - 0x800000,
        (uint64_t)random() << 33 ^ random(),
        random() % 16 - 8,
    };
    return kinds[random() % (sizeof kinds / sizeof *kinds)];
}

static void walk_garbage(int signal_number, siginfo_t *info, void *real_context)
{
    (void)signal_number, (void)info, (void)real_context;
    size_t real_count = backstay_walk(backstay, addresses, ROOM, NULL);
    char *pages = mmap(NULL, 3L * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    uint64_t *stack = (uint64_t *)(pages + PAGE);
    CHECK(mprotect(stack, PAGE, PROT_READ | PROT_WRITE) == 0);
    unsigned ends_seen = 0;
    for (int round = 0; round < ROUNDS; round++) {
        ucontext_t context;
        uint64_t *registers = (uint64_t *)&context.uc_mcontext;
        size_t words = sizeof(mcontext_t) / sizeof *registers;
        for (size_t i = 0; i < words && i < REGISTER_WORDS; i++) {
            registers[i] = random_word(stack, real_count);
            stack[random() % (PAGE / sizeof *stack)] = random_word(stack, real_count);
        }
        void *found[ROOM];
        errno = EDOM;
        CHECK(backstay_walk_context(backstay, &context, found, ROOM, &end) > 0 && errno == EDOM);
        ends_seen |= 1U << end;
    }
    CHECK(ends_seen & 1U << BACKSTAY_END_UNREADABLE && ends_seen & 1U << BACKSTAY_END_NO_CODE &&
          ends_seen & 1U << BACKSTAY_END_BAD_RETURN);
    check_whole();
}

/* From a handler, so that the real addresses include a signal's stub. */
static void corrupt(void)
{
    srandom(1);
    on_signal(SIGUSR1, walk_garbage);
    raise(SIGUSR1);
}

static void *run_case(void *name)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {{"whole", check_whole},  {"coroutine", coroutine}, {"capacity", capacity},
                 {"options", options},    {"busy", busy},           {"corrupt", corrupt},
                 {"null_call", null_call}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        if (strcmp(name, cases[i].name) == 0) {
            cases[i].run();
            puts("passed");
        }
    }
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    backstay = backstay_new(NULL);
    CHECK(argc == 2 && backstay);
    run_case(argv[1]);
    CHECK(pthread_create(&thread, NULL, run_case, argv[1]) == 0 && pthread_join(thread, NULL) == 0);
    backstay_free(backstay);
    return EXIT_SUCCESS;
}
