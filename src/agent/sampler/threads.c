#include "agent/sampler/threads.h"

#include <limits.h>

#include "agent/sampler/code.h"
#include "agent/sampler/post.h"
#include "agent/sampler/process.h"
#include "agent/sampler/side_stack.h"
#include "agent/sampler/timer.h"
#include "lib/own_memory.h"

enum { OUTERMOST_FRAMES_SIZE = 2048 };

/* What a new thread is to do. It travels in the thread's side stack. */
struct errand {
    void *function, *argument;
    size_t stack_size;
    pid_t parent_tid;
};

static pthread_key_t exit_key;
static bool has_exit_key;

/* It asks to be called again, so as to come after the destructors of the program's own keys. */
static void leave(void *round)
{
    KEEP_ERRNO;
    if ((uintptr_t)round < PTHREAD_DESTRUCTOR_ITERATIONS - 1) {
        pthread_setspecific(exit_key, (char *)round + 1);
        return;
    }
    if (process.is_confined)
        return;
    timer_stop();
    side_stack_leave();
    /* The first thread stands for its process, whose other threads may not have reported yet. */
    if (process_is_recorded() && this_thread.tid && this_thread.tid != process.pid)
        post_notice(&(struct mail){MAIL_EXIT}, NULL);
    this_thread.tid = 0;
}

void threads_prepare(void)
{
    has_exit_key = pthread_key_create(&exit_key, leave) == 0;
}

void threads_bound_stack(uint64_t outer_frame, uint64_t size)
{
    this_thread.stack_floor = outer_frame - MIN(size, outer_frame);
    this_thread.stack_proven = outer_frame;
    this_thread.stack_top = (outer_frame + OUTERMOST_FRAMES_SIZE) & -(uint64_t)ARCH_WORD_SIZE;
}

static bool is_on_own_stack(uint64_t address)
{
    return address >= this_thread.stack_floor && address < this_thread.stack_top;
}

/* The floor is only a bound, and other memory may lie just above it. So a stack is the thread's own
 * only if no gap parts it from the top, which is found out once for each page. */
bool threads_reaches_top(uint64_t sp)
{
    struct thread *thread = &this_thread;
    while (is_on_own_stack(sp) && sp < thread->stack_proven) {
        uint64_t page = (thread->stack_proven - 1) & -(uint64_t)SMALLEST_PAGE;
        if (own_memory_is_readable(page))
            thread->stack_proven = page;
        else
            return false;
    }
    return is_on_own_stack(sp);
}

void threads_notice_stack(const stack_t *stack)
{
    if (is_on_own_stack((uintptr_t)stack->ss_sp))
        this_thread.has_inner_stack = true;
}

void threads_enter(enum mail_kind kind, pid_t parent_tid)
{
    struct mail notice = {kind, .parent_tid = parent_tid};
    this_thread.tid = gettid();
    SYSTEM_CALL(prctl, (long)PR_GET_NAME, this_thread.name);
    if (kind == MAIL_EXEC)
        post_copy(notice.name, this_thread.name, sizeof notice.name);
    else
        this_thread.name[0] = '\0'; /* it may not be what the recorder has for the parent */
    post_notice(&notice, NULL);
    if (kind == MAIL_EXEC)
        code_start();
    if (has_exit_key)
        pthread_setspecific(exit_key, (void *)1);
    if (!this_thread.side_stack)
        side_stack_enter(side_stack_create());
    if (this_thread.side_stack)
        timer_start();
}

/* Not inlined, so that its callers have no variable in memory, and can end with a jump. */
static __attribute__((noinline)) void arrive(struct errand *errand)
{
    KEEP_ERRNO;
    pid_t parent_tid = errand->parent_tid;
    threads_bound_stack((uintptr_t)__builtin_frame_address(0), errand->stack_size);
    if (!process_is_recorded())
        return;
    side_stack_enter(errand);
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
    bool is_followed = process_join() && has_exit_key && process.pid == getpid();
    struct errand *errand = is_followed ? side_stack_create() : NULL;
    if (!errand)
        return NULL;
    *errand = (struct errand){function, argument, .parent_tid = this_thread.tid ?: process.pid};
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
        side_stack_destroy(errand);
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
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

#define DEFINE_STARTER(name)                                                                       \
    EXPORTED int wrap_##name(long first, long second, long third, long fourth) __asm__(#name);     \
    int wrap_##name(long first, long second, long third, long fourth)                              \
    {                                                                                              \
        return conclude(NULL, REAL(name)(first, second, third, fourth));                           \
    }

REAL_THREAD_STARTERS(DEFINE_STARTER)
