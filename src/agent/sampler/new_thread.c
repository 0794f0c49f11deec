/* Interposes on the functions that start a thread, which then reports before it runs its own. */
#include "agent/sampler/own_stack.h"
#include "agent/sampler/process.h"
#include "agent/sampler/side_stack.h"
#include "agent/sampler/start.h"
#include "agent/sampler/threads.h"
#include "agent/sampler/timer.h"

/* What a new thread is to do. It travels in the thread's side stack. */
struct thread_start {
    void *function, *argument;
    struct side_stack *side_stack;
    size_t stack_size;
    pid_t parent_tid;
};

/* Not inlined, so that its callers have no variable in memory, and can end with a jump. */
static __attribute__((noinline)) void arrive(struct thread_start *start)
{
    KEEP_ERRNO;
    GATE_PASS(is_open);
    if (!is_open)
        return;
    pid_t parent_tid = start->parent_tid;
    own_stack_bound_other((uintptr_t)__builtin_frame_address(0), start->stack_size);
    (process.mailbox->period_ns ? side_stack_enter : side_stack_destroy)(start->side_stack);
    threads_enter(MAIL_FORK, parent_tid);
}

/* These leave no frame on the thread's stack. */
static void *run_posix_thread(void *context)
{
    struct thread_start *start = context;
    void *(*function)(void *) = start->function, *argument = start->argument;
    arrive(start);
    return function(argument);
}

static int run_c11_thread(void *context)
{
    struct thread_start *start = context;
    int (*function)(void *) = start->function;
    void *argument = start->argument;
    arrive(start);
    return function(argument);
}

/* NULL if the thread is to go unsampled. */
static struct thread_start *prepare_start(void *function, void *argument,
                                          const pthread_attr_t *attributes)
{
    KEEP_ERRNO;
    GATE_PASS(is_open);
    bool is_followed = is_open && start_agent() && threads_can_follow() && process.pid == getpid();
    struct side_stack *side_stack = is_followed ? side_stack_create() : NULL;
    if (!side_stack)
        return NULL;
    struct thread_start *start = (struct thread_start *)(side_stack->memory + SIDE_STACK_SIZE) - 1;
    *start = (struct thread_start){function, argument, side_stack,
                                   .parent_tid = this_thread.tid ?: process.pid};
    pthread_attr_t usual;
    pthread_attr_init(&usual);
    pthread_attr_getstacksize(attributes ?: &usual, &start->stack_size);
    pthread_attr_destroy(&usual);
    return start;
}

static int conclude(struct thread_start *start, int result)
{
    KEEP_ERRNO;
    if (start && result != 0)
        side_stack_destroy(start->side_stack);
    timer_claim_signal();
    return result;
}

EXPORTED int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                            void *(*function)(void *), void *argument)
{
    struct thread_start *start = prepare_start(function, argument, attributes);
    return conclude(start,
                    REAL(pthread_create)(thread, attributes, start ? run_posix_thread : function,
                                         start ?: argument));
}

EXPORTED int thrd_create(thrd_t *thread, thrd_start_t function, void *argument)
{
    struct thread_start *start = prepare_start(function, argument, NULL);
    return conclude(
        start, REAL(thrd_create)(thread, start ? run_c11_thread : function, start ?: argument));
}

#define DEFINE_STARTER(name)                                                                       \
    EXPORTED int wrap_##name(long first, long second, long third, long fourth) __asm__(#name);     \
    int wrap_##name(long first, long second, long third, long fourth)                              \
    {                                                                                              \
        return conclude(NULL, REAL(name)(first, second, third, fourth));                           \
    }

REAL_THREAD_STARTERS(DEFINE_STARTER)
