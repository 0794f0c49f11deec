/* unharmed SCENE [WORD]: does what an agent in the process could spoil, and exits with 0 only if
 * all is as it would be without one. */
#include <elf.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : errx(1, "line %d: %s", __LINE__, #condition))
#define NOINLINE         __attribute__((noinline))
#define ALLOW(name)                                                                                \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1),                                         \
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

enum { MB = 1 << 20, WORKERS = 3 };

static const char *word;
static atomic_int started, finished;
static atomic_bool is_over;
static _Thread_local volatile long sink;

static bool is(const char *text)
{
    return strcmp(word, text) == 0;
}

/* Takes several ticks on any processor, since each step waits for the one before. It makes no
 * system call. */
static NOINLINE void spin(void)
{
    unsigned long value = sink;
    for (long i = 0; i < 25000000; i++)
        value = value * value + i;
    sink = (long)value;
}

static NOINLINE int descend(int depth)
{
    volatile char frame[4096];
    frame[0] = 1;
    if (depth)
        descend(depth - 1);
    else
        spin();
    return frame[0];
}

static NOINLINE void step(void)
{
    void *volatile block = malloc(5000);
    free(block);
}

static void *work(void *unused)
{
    step();
    started++;
    while (!is_over)
        step();
    finished++;
    for (;;)
        sink++;
    return unused;
}

static void start_workers(void)
{
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 256 << 10);
    for (int i = 0; i < WORKERS; i++)
        CHECK(pthread_create(&(pthread_t){0}, &small, work, NULL) == 0);
    while (started < WORKERS)
        usleep(1000);
}

/* Seccomp */

/* No wrapper sees this. */
static long bare_call(long number, long a, long b, long c)
{
#if defined __x86_64__
    register long d __asm__("r10") = 0, e __asm__("r8") = 0;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(d), "r"(e)
                     : "rcx", "r11", "memory");
    return number;
#elif defined __aarch64__
    register long n __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b,
                    x2 __asm__("x2") = c, x3 __asm__("x3") = 0, x4 __asm__("x4") = 0;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(n), "r"(x1), "r"(x2), "r"(x3), "r"(x4) : "memory");
    return x0;
#else
    register long n __asm__("r1") = number, r2 __asm__("r2") = a, r3 __asm__("r3") = b,
                    r4 __asm__("r4") = c, r5 __asm__("r5") = 0, r6 __asm__("r6") = 0;
    __asm__ volatile("svc 0" : "+d"(r2) : "d"(n), "d"(r3), "d"(r4), "d"(r5), "d"(r6) : "memory");
    return r2;
#endif
}

static NOINLINE void when_confined(void)
{
    descend(100);
}

static void filter(void)
{
    struct sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), ALLOW(exit_group),
                                  ALLOW(rt_sigreturn),
                                  BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)};
    struct sock_fprog program = {sizeof rules / sizeof *rules, rules};
    if (!is("bare"))
        rules[3].k = SYS_exit_group;
    if (is("threads"))
        start_workers();
    spin();
    if (is("announced"))
        CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(bare_call(SYS_prctl, PR_SET_NO_NEW_PRIVS, 1, 0) == 0);
    if (is("prctl"))
        CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
    else if (is("threads"))
        CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &program) ==
              0);
    else
        CHECK(bare_call(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, (long)&program) == 0);
    when_confined();
    for (is_over = true; finished < started;)
        continue;
}

static void strict(void)
{
    spin();
    if (is("bare"))
        CHECK(bare_call(SYS_prctl, PR_SET_SECCOMP, SECCOMP_MODE_STRICT, 0) == 0);
    else
        CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_STRICT, 0, NULL) == 0);
    when_confined();
    if (!is("bare"))
        CHECK(write(1, "", 0) == 0);
    bare_call(SYS_exit, 0, 0, 0);
}

static void confined_child(void)
{
    struct sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                                  BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_madvise, 0, 1),
                                  BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
                                  BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(bare_call(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0,
                    (long)&(struct sock_fprog){4, rules}) == 0);
    CHECK(system("/bin/true; exit") == 0);
}

/* Memory */

static long status_kb(const char *name)
{
    char line[256];
    long value = -1;
    FILE *file = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, file))
        if (strncmp(line, name, strlen(name)) == 0)
            value = atol(line + strlen(name));
    fclose(file);
    return value;
}

static bool is_resident(void *page)
{
    unsigned char answer;
    return mincore(page, 1, &answer) == 0 && answer & 1;
}

static void *map(size_t size)
{
    return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static void *nothing(void *unused)
{
    return unused;
}

static void locked(void)
{
    void *before = map(4096);
    int flags = is("future") ? MCL_CURRENT | MCL_FUTURE : MCL_CURRENT;
    CHECK((is("syscall") ? syscall(SYS_mlockall, flags) : mlockall(flags)) == 0);
    CHECK(is_resident(before) && is_resident(map(4096)) == is("future"));
    pthread_t thread;
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 256 << 10);
    CHECK(pthread_create(&thread, &small, nothing, NULL) == 0);
    descend(100);
    CHECK(status_kb("VmLck:") > 1000 && status_kb("VmLck:") < 6000);
    CHECK(munlockall() == 0);
    struct rlimit limit;
    getrlimit(RLIMIT_MEMLOCK, &limit);
    map(2 * limit.rlim_cur);
    CHECK(is("syscall") || (mlockall(MCL_CURRENT) != 0 && errno == ENOMEM));
}

static void limited(void)
{
    if (is("threads"))
        start_workers();
    descend(10);
    int resource = is("data") ? RLIMIT_DATA : RLIMIT_AS;
    /* The C library reserves 64 MB for each thread that allocates. */
    size_t size = (is("threads") ? 60 + WORKERS * 64 : 38) * MB;
    struct rlimit limit = {size, size};
    if (is("syscall"))
        CHECK(syscall(SYS_prlimit64, 0, resource, &limit, NULL) == 0);
    else
        CHECK(setrlimit(resource, &limit) == 0);
    CHECK(map(30 * MB) != MAP_FAILED && map(40 * MB) == MAP_FAILED);
    descend(20);
    for (is_over = true; finished < started;)
        continue;
}

static pthread_barrier_t all_have_mapped;

static void *restrict_and_map(void *unused)
{
    for (started++; started < 2;)
        continue;
    if (is("limit"))
        CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){900 * MB, 900 * MB}) == 0);
    else
        CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    char *blocks[6];
    for (int i = 0; i < 6; i++)
        CHECK((blocks[i] = map(20 * MB)) != MAP_FAILED);
    pthread_barrier_wait(&all_have_mapped);
    for (int i = 0; i < 6; i++)
        *blocks[i] = 1;
    return unused;
}

/* Each thread gives the agent cause to leave, and maps memory where the agent's has been. */
static void at_once(void)
{
    for (int round = 0, status; round < 40; round++) {
        if (fork() == 0) {
            pthread_t threads[WORKERS];
            pthread_barrier_init(&all_have_mapped, NULL, WORKERS);
            for (int i = 0; i < WORKERS; i++)
                CHECK(pthread_create(&threads[i], NULL, restrict_and_map, NULL) == 0);
            for (int i = 0; i < WORKERS; i++)
                pthread_join(threads[i], NULL);
            _exit(0);
        }
        CHECK(wait(&status) > 0 && status == 0);
    }
}

/* The limit is high enough for the sampler to stay. */
static void nearly_all(void)
{
    size_t size = (size_t)1200 * MB;
    CHECK(is("inherited") || setrlimit(RLIMIT_AS, &(struct rlimit){size, size}) == 0);
    CHECK(map(size - 15 * MB) != MAP_FAILED);
    descend(10);
}

static void *rest(void *unused)
{
    step();
    started++;
    pause();
    return unused;
}

static int count_mappings(void)
{
    int count = 0;
    FILE *file = fopen("/proc/self/maps", "r");
    for (int letter; (letter = getc(file)) != EOF;)
        count += letter == '\n';
    fclose(file);
    return count;
}

/* A thread has a stack and its guard. */
static void mappings(void)
{
    enum { THREADS = 400 };
    int before = count_mappings();
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_create(&(pthread_t){0}, NULL, nothing, NULL) == 0);
    CHECK(count_mappings() - before < 2 * THREADS + THREADS / 8);
}

/* Signals */

static volatile struct sighting {
    char *frame;
    sigset_t mask;
    int value;
} seen[NSIG];

static void large_handler(int number, siginfo_t *info, void *context)
{
    volatile char frame[MB];
    for (int i = MB - 1; i >= 0; i -= 512)
        frame[i] = 1;
    spin();
    seen[number].frame = __builtin_frame_address(0);
    seen[number].value = info->si_value.sival_int;
    sigprocmask(SIG_BLOCK, NULL, (sigset_t *)&seen[number].mask);
    sigaddset(&((ucontext_t *)context)->uc_sigmask, SIGWINCH);
    sink += frame[511];
}

static void install(int number, int flags)
{
    struct sigaction action = {.sa_sigaction = large_handler, .sa_flags = SA_SIGINFO | flags}, back;
    sigaddset(&action.sa_mask, SIGHUP);
    CHECK(sigaction(number, &action, NULL) == 0 && sigaction(number, NULL, &back) == 0);
    CHECK(back.sa_sigaction == large_handler && (back.sa_flags & SA_ONSTACK) == flags);
    CHECK(sigismember(&back.sa_mask, SIGHUP) && !sigismember(&back.sa_mask, SIGINT));
}

/* Both signals come at once. */
static NOINLINE void *take_signals(void *is_late)
{
    for (started++; is_late && !is_over;)
        usleep(1000);
    sigset_t both, after;
    sigemptyset(&both);
    sigaddset(&both, SIGUSR1);
    sigaddset(&both, SIGUSR2);
    volatile double before = 1.0 / 3;
    double kept = before;
    sigprocmask(SIG_SETMASK, &both, NULL);
    pthread_sigqueue(pthread_self(), SIGUSR1, (union sigval){.sival_int = 1});
    pthread_sigqueue(pthread_self(), SIGUSR2, (union sigval){.sival_int = 2});
    sigprocmask(SIG_UNBLOCK, &both, NULL);
    CHECK(kept == before && seen[SIGUSR1].value == 1 && seen[SIGUSR2].value == 2);
    for (int number = SIGUSR1; number <= SIGUSR2; number += SIGUSR2 - SIGUSR1) {
        const sigset_t *mask = (const sigset_t *)&seen[number].mask;
        CHECK((size_t)((char *)&both - seen[number].frame) < 2 * MB);
        CHECK(sigismember(mask, number) && sigismember(mask, SIGHUP) && !sigismember(mask, SIGINT));
    }
    sigprocmask(SIG_BLOCK, NULL, &after);
    CHECK(sigismember(&after, SIGWINCH) && !sigismember(&after, SIGUSR1));
    return NULL;
}

static void on_stack(void)
{
    pthread_t thread = 0;
    if (is("late"))
        CHECK(pthread_create(&thread, NULL, take_signals, &thread) == 0);
    while (is("late") && !started)
        usleep(1000);
    install(SIGUSR1, SA_ONSTACK);
    install(SIGUSR2, is("early") ? SA_ONSTACK : 0);
    if (is("alone")) {
        take_signals(NULL);
    } else {
        CHECK(sigaltstack(&(stack_t){.ss_sp = map(MB), .ss_size = MB}, NULL) == 0);
        is_over = true;
        CHECK(is("late") || pthread_create(&thread, NULL, take_signals, NULL) == 0);
        pthread_join(thread, NULL);
    }
    CHECK((void *)signal(SIGUSR1, SIG_DFL) == (void *)large_handler);
}

static void note_mask(int number)
{
    sigprocmask(SIG_BLOCK, NULL, (sigset_t *)&seen[number].mask);
}

/* A handler has the mask of the wait that it ends, and not the one from before. */
static void masked_wait(void)
{
    struct sigaction action = {.sa_handler = note_mask, .sa_flags = SA_ONSTACK | SA_RESETHAND};
    sigset_t before, during;
    sigemptyset(&before);
    sigaddset(&before, SIGUSR1);
    sigaddset(&before, SIGHUP);
    sigemptyset(&during);
    sigaddset(&during, SIGUSR2);
    sigprocmask(SIG_SETMASK, &before, NULL);
    CHECK(sigaction(SIGUSR1, &action, NULL) == 0 && raise(SIGUSR1) == 0);
    if (is("ppoll"))
        ppoll(NULL, 0, NULL, &during);
    else if (is("pselect"))
        pselect(0, NULL, NULL, NULL, NULL, &during);
    else if (is("epoll"))
        epoll_pwait(epoll_create1(0), &(struct epoll_event){0}, 1, -1, &during);
    else
        sigsuspend(&during);
    const sigset_t *mask = (const sigset_t *)&seen[SIGUSR1].mask;
    CHECK(sigismember(mask, SIGUSR1) && sigismember(mask, SIGUSR2) && !sigismember(mask, SIGHUP));
    CHECK(sigaction(SIGUSR1, NULL, &action) == 0 && action.sa_handler == SIG_DFL);
    CHECK(!(action.sa_flags & SA_SIGINFO) && !sigismember(&action.sa_mask, SIGHUP));
}

static void exit_well(int number)
{
    _exit(number != SIGSEGV);
}

/* With no alternate stack, there is no room for the handler. */
static void overflow(void)
{
    int status;
    if (fork() == 0) {
        sigaction(SIGSEGV, &(struct sigaction){.sa_handler = exit_well, .sa_flags = SA_ONSTACK},
                  NULL);
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        setrlimit(RLIMIT_STACK, &(struct rlimit){MB, MB});
        descend(-1);
    }
    CHECK(wait(&status) > 0 && WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV);
}

static void raw_wait(void)
{
    uint64_t all = UINT64_MAX;
    CHECK(syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, NULL, sizeof all) == 0);
    spin();
    CHECK(syscall(SYS_rt_sigtimedwait, &all, NULL, &(struct timespec){0}, sizeof all) < 0);
    CHECK(errno == EAGAIN);
}

static void timers(void)
{
    CHECK(pthread_create(&(pthread_t){0}, NULL, rest, NULL) == 0);
    while (!started)
        usleep(1000);
    CHECK(setrlimit(RLIMIT_SIGPENDING, &(struct rlimit){10, 10}) == 0);
    FILE *list = fopen("/proc/self/timers", "r");
    CHECK(list && getc(list) == EOF);
}

/* The environment lies between the arguments and the kernel's auxiliary vector. */
static void neighbours(void)
{
    CHECK(!environ[-1] && environ[-2] == word && (long)environ[-5] == 3);
    char **end = environ;
    while (*end++)
        continue;
    const unsigned long *entry = (const unsigned long *)end;
    while (entry[0] && entry[0] != AT_PAGESZ)
        entry += 2;
    CHECK(entry[0] && entry[1] == (unsigned long)getpagesize());
}

/* Starts the program that the word names. */
static void by_descriptor(void)
{
    fexecve(open(word, O_RDONLY), (char *[]){"child", NULL}, environ);
    err(1, "fexecve");
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {
        {"filter", filter},     {"strict", strict},         {"confined_child", confined_child},
        {"locked", locked},     {"limited", limited},       {"mappings", mappings},
        {"on_stack", on_stack}, {"overflow", overflow},     {"raw_wait", raw_wait},
        {"timers", timers},     {"nearly_all", nearly_all}, {"by_descriptor", by_descriptor},
        {"at_once", at_once},   {"neighbours", neighbours}, {"masked_wait", masked_wait},
    };
    word = argc > 2 ? argv[2] : "";
    for (size_t i = 0; argc > 1 && i < sizeof scenes / sizeof *scenes; i++)
        if (strcmp(argv[1], scenes[i].name) == 0)
            return scenes[i].play(), 0;
    errx(2, "no such scene");
}
