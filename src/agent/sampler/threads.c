#include "agent/sampler/threads.h"

#include <limits.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/resource.h>

#include "agent/sampler/code.h"
#include "agent/sampler/post.h"
#include "agent/sampler/process.h"
#include "agent/sampler/side_stack.h"
#include "agent/sampler/timer.h"
#include "lib/own_memory.h"

enum {
    OUTERMOST_FRAMES_SIZE = 2048,
    THREAD_RECORD_SIZE = 8 << 10, /* the C library's, with its spare thread-local storage */
};

/* The kernel leaves this much room for the first stack, so the program may raise its limit. */
enum { LEAST_STACK_GAP = 128 << 20, LARGEST_MAIN_STACK = 1 << 30 };

// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern void *__libc_stack_end;

/* What a new thread is to do. It travels in the thread's side stack. */
struct errand {
    void *function, *argument;
    struct side_stack *side_stack;
    size_t stack_size;
    pid_t parent_tid;
};

static pthread_key_t exit_key;
static bool has_exit_key;

/* The most that the C library takes off the top of a thread's stack. */
static size_t stack_overhead = THREAD_RECORD_SIZE;

/* It asks to be called again, so as to come after the destructors of the program's own keys. */
static void leave(void *round)
{
    KEEP_ERRNO;
    if ((uintptr_t)round < PTHREAD_DESTRUCTOR_ITERATIONS - 1) {
        pthread_setspecific(exit_key, (char *)round + 1);
        return;
    }
    GATE_PASS(is_open);
    if (!is_open)
        return;
    timer_stop();
    side_stack_leave();
    /* The first thread stands for its process, whose other threads may not have reported yet. */
    if (process_is_recorded() && this_thread.tid && this_thread.tid != process.pid)
        post_notice(&(struct mail){MAIL_EXIT}, NULL);
    this_thread.tid = 0;
}

/* The stack starts somewhere between `floor` and `granted`. */
static void bound_stack(uint64_t outer_frame, uint64_t floor, uint64_t granted)
{
    uint64_t top = (outer_frame + OUTERMOST_FRAMES_SIZE) & -(uint64_t)ARCH_WORD_SIZE;
    this_thread.stack_floor = floor;
    this_thread.stack_granted = MIN(granted, outer_frame);
    this_thread.stack_proven = outer_frame;
    this_thread.stack_top = own_memory_is_readable(top - 1) ? top : top & -(uint64_t)SMALLEST_PAGE;
}

static uint64_t below(uint64_t address, uint64_t size)
{
    return address - MIN(size, address);
}

static int add_thread_storage(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)size, (void)unused;
    for (const ElfW(Phdr) *at = info->dlpi_phdr; at != info->dlpi_phdr + info->dlpi_phnum; at++)
        if (at->p_type == PT_TLS)
            stack_overhead += at->p_memsz + at->p_align;
    return 0;
}

/* The program's path is at the very top of the first stack. */
void threads_prepare(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_STACK, &limit);
    uint64_t size = MIN(limit.rlim_cur, LARGEST_MAIN_STACK), end = (uintptr_t)__libc_stack_end;
    bound_stack(end, below(end, MAX(size, LEAST_STACK_GAP)),
                below(getauxval(AT_EXECFN) + PATH_MAX + getpagesize(), size));
    dl_iterate_phdr(add_thread_storage, NULL);
    has_exit_key = pthread_key_create(&exit_key, leave) == 0;
}

bool threads_may_own(uint64_t address)
{
    return address >= this_thread.stack_floor && address < this_thread.stack_top;
}

bool threads_is_granted(uint64_t address)
{
    return address >= this_thread.stack_granted && address < this_thread.stack_top;
}

/* The floor is only a bound, and other memory may lie just above it. So a stack is the thread's own
 * only if no gap parts it from the top, which is found out once for each page. */
bool threads_reaches_top(uint64_t address)
{
    struct thread *thread = &this_thread;
    if (threads_is_granted(address))
        return true;
    while (threads_may_own(address) && address < thread->stack_proven) {
        uint64_t page = (thread->stack_proven - 1) & -(uint64_t)SMALLEST_PAGE;
        if (threads_is_granted(page) || own_memory_is_readable(page))
            thread->stack_proven = page;
        else
            return false;
    }
    return threads_may_own(address);
}

void threads_notice_guard(const void *start, size_t size)
{
    uint64_t end = (uintptr_t)start + size;
    if (end > this_thread.stack_granted && (uintptr_t)start < this_thread.stack_top)
        this_thread.stack_granted = roundup(end, (uint64_t)getpagesize());
}

void threads_notice_stack(const stack_t *stack)
{
    if (threads_may_own((uintptr_t)stack->ss_sp))
        this_thread.has_inner_stack = true;
}

void threads_tell_name(void)
{
    KEEP_ERRNO;
    struct mail notice = {MAIL_RENAME};
    GATE_PASS(is_open);
    if (is_open && process_is_recorded() && this_thread.tid == gettid() &&
        SYSTEM_CALL(prctl, (long)PR_GET_NAME, notice.name) == 0)
        post_notice(&notice, NULL);
}

void threads_enter(enum mail_kind kind, pid_t parent_tid)
{
    struct mail notice = {kind, .parent_tid = parent_tid};
    this_thread.tid = gettid();
    SYSTEM_CALL(prctl, (long)PR_GET_NAME, notice.name);
    post_notice(&notice, NULL);
    if (kind != MAIL_EXEC) /* the name may not be what the recorder has for the parent */
        threads_tell_name();
    if (kind == MAIL_EXEC)
        code_start();
    if (has_exit_key)
        pthread_setspecific(exit_key, (void *)1);
    if (!this_thread.side_stack && process.mailbox->period_ns)
        side_stack_enter(side_stack_create());
    if (this_thread.side_stack)
        timer_start();
}

/* Not inlined, so that its callers have no variable in memory, and can end with a jump. */
static __attribute__((noinline)) void arrive(struct errand *errand)
{
    KEEP_ERRNO;
    GATE_PASS(is_open);
    if (!is_open)
        return;
    pid_t parent_tid = errand->parent_tid;
    uint64_t frame = (uintptr_t)__builtin_frame_address(0),
             floor = below(frame, errand->stack_size);
    bound_stack(frame, floor, floor + stack_overhead);
    (process.mailbox->period_ns ? side_stack_enter : side_stack_destroy)(errand->side_stack);
    threads_enter(MAIL_FORK, parent_tid);
}

/* These leave no frame on the thread's stack. */
static void *run_posix_thread(void *context)
{
    struct errand *errand = context;
    void *(*function)(void *) = errand->function, *argument = errand->argument;
    arrive(errand);
    return function(argument);
}

static int run_c11_thread(void *context)
{
    struct errand *errand = context;
    int (*function)(void *) = errand->function;
    void *argument = errand->argument;
    arrive(errand);
    return function(argument);
}

/* NULL if the thread is to go unsampled. */
static struct errand *make_errand(void *function, void *argument, const pthread_attr_t *attributes)
{
    KEEP_ERRNO;
    GATE_PASS(is_open);
    bool is_followed = is_open && process_join() && has_exit_key && process.pid == getpid();
    struct side_stack *side_stack = is_followed ? side_stack_create() : NULL;
    if (!side_stack)
        return NULL;
    struct errand *errand = (struct errand *)(side_stack->memory + SIDE_STACK_SIZE) - 1;
    *errand = (struct errand){function, argument, side_stack,
                              .parent_tid = this_thread.tid ?: process.pid};
    pthread_attr_t usual;
    pthread_attr_init(&usual);
    pthread_attr_getstacksize(attributes ?: &usual, &errand->stack_size);
    pthread_attr_destroy(&usual);
    return errand;
}

static int conclude(struct errand *errand, int result)
{
    KEEP_ERRNO;
    if (errand && result != 0)
        side_stack_destroy(errand->side_stack);
    timer_claim_signal();
    return result;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved
EXPORTED int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                            void *(*function)(void *), void *argument)
{
    struct errand *errand = make_errand(function, argument, attributes);
    return conclude(errand,
                    REAL(pthread_create)(thread, attributes, errand ? run_posix_thread : function,
                                         errand ?: argument));
}

EXPORTED int thrd_create(thrd_t *thread, thrd_start_t function, void *argument)
{
    struct errand *errand = make_errand(function, argument, NULL);
    return conclude(
        errand, REAL(thrd_create)(thread, errand ? run_c11_thread : function, errand ?: argument));
}

/* The number of a thread's clock holds its ID. */
EXPORTED int pthread_setname_np(pthread_t thread, const char *name)
{
    enum { CLOCK_KIND_BITS = 3 };
    int result = REAL(pthread_setname_np)(thread, name);
    clockid_t clock;
    if (result != 0 || !process_is_recorded() || pthread_getcpuclockid(thread, &clock) != 0)
        return result;
    struct mail notice = {MAIL_RENAME, process.pid, ~(clock >> CLOCK_KIND_BITS)};
    post_copy(notice.name, name, strnlen(name, sizeof notice.name - 1));
    post_notice(&notice, NULL);
    return result;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

#define DEFINE_STARTER(name)                                                                       \
    EXPORTED int wrap_##name(long first, long second, long third, long fourth) __asm__(#name);     \
    int wrap_##name(long first, long second, long third, long fourth)                              \
    {                                                                                              \
        return conclude(NULL, REAL(name)(first, second, third, fourth));                           \
    }

REAL_THREAD_STARTERS(DEFINE_STARTER)
