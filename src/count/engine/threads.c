#include "count/engine/threads.h"

#include <linux/sched.h>
#include <sys/mman.h>

#include "count/engine/random.h"
#include "count/engine/signals.h"
#include "count/engine/simulator.h"
#include "count/engine/stretches.h"

/* A thread's memory has a guard page, these two stacks, and its struct. */
enum { HANDLER_STACK_SIZE = 64 << 10, ENGINE_STACK_SIZE = 128 << 10 };
enum { STACKS_SIZE = MACHINE_PAGE + HANDLER_STACK_SIZE + ENGINE_STACK_SIZE };

/* What a call asks for. */
struct birth {
    uint64_t flags;
    bool has_stack;
};

struct newborn {
    struct thread thread;
    struct birth birth;
    uint32_t number;
    char process_name[COUNTS_NAME_SIZE];
};

/* Of threads that have ended, or are about to. */
static struct thread_list retired;

static uint8_t *memory_of(const struct thread *thread)
{
    return (uint8_t *)thread - STACKS_SIZE;
}

/* Needs the engine's lock. */
static struct newborn *allocate(void)
{
    struct thread *thread;
    LIST_FOREACH(thread, &retired, others)
    if (!thread->machine.is_alive)
        break;
    if (thread) {
        LIST_REMOVE(thread, others);
    } else {
        uint8_t *memory = own_map(0, STACKS_SIZE + sizeof(struct newborn), PROT_READ | PROT_WRITE);
        OWN_CALL(mprotect, memory, MACHINE_PAGE, PROT_NONE);
        thread = (struct thread *)(memory + STACKS_SIZE);
    }
    memset(thread, 0, sizeof(struct newborn));
    LIST_INSERT_HEAD(&engine_threads, thread, others);
    return (struct newborn *)thread;
}

/* Needs the engine's lock. The memory is used again once the thread is no longer alive. */
static void retire(struct thread *thread)
{
    free(thread->frames);
    free(thread->simulator);
    vector_deinit(&thread->exec_texts);
    vector_deinit(&thread->exec_pointers);
    if (thread->ignored)
        OWN_CALL(munmap, thread->ignored, COUNTS_AREA_SIZE);
    free(thread->contexts.buckets);
    connection_disown(thread);
    LIST_REMOVE(thread, others);
    LIST_INSERT_HEAD(&retired, thread, others);
}

static void settle(struct newborn *newborn)
{
    struct thread *thread = &newborn->thread;
    thread->machine.engine_stack = thread;
    thread->machine.is_alive = true;
}

static void begin(struct newborn *newborn)
{
    struct thread *thread = &newborn->thread;
    connection_join(thread, newborn->number);
    if (newborn->birth.flags & CLONE_THREAD)
        memcpy(thread->shared->process_name, newborn->process_name, COUNTS_NAME_SIZE);
    frames_begin(thread);
    signals_begin_thread(thread, memory_of(thread) + MACHINE_PAGE, HANDLER_STACK_SIZE);
}

struct thread *threads_create_first(void)
{
    struct newborn *first = allocate();
    struct thread *thread = &first->thread;
    settle(first);
    thread->process = xcalloc(1, sizeof *thread->process);
    first->number = 1;
    thread->wants_collection = settings.collects_at_start;
    thread->simulator = simulator_create();
    frames_are_instrumented = settings.instruments_at_start;
    OWN_CALL(rt_sigprocmask, SIG_BLOCK, NULL, &thread->signals.mask, sizeof thread->signals.mask);
    signals_block_all();
    connection_begin_space();
    begin(first);
    signals_init(thread->process);
    return thread;
}

static void take_locks(void)
{
    lock_take(&stretches_lock);
    lock_take(&own_heap_lock);
}

static void release_locks(void)
{
    lock_release(&own_heap_lock);
    lock_release(&stretches_lock);
    lock_release(&engine_lock);
}

/* The other threads are gone, and were perhaps in the middle of something: their memory stays. */
static void become_only_thread(struct thread *thread)
{
    LIST_INIT(&engine_threads);
    LIST_INSERT_HEAD(&engine_threads, thread, others);
    release_locks();
    connection_begin_space();
    stretches_part_from_parent();
}

static void run_child(struct machine_thread *machine, uint64_t sp)
{
    struct newborn *newborn = (struct newborn *)machine;
    struct thread *thread = &newborn->thread;
    if (!(newborn->birth.flags & CLONE_VM))
        become_only_thread(thread);
    if (newborn->birth.flags & CLONE_CLEAR_SIGHAND) {
        memset(thread->process->actions, 0, sizeof thread->process->actions);
        signals_init(thread->process);
    }
    if (newborn->birth.has_stack)
        machine_set_sp(machine, sp);
    machine_call_return(machine, 0);
    machine_read_thread_pointer(machine);
    begin(newborn);
    signals_end_quiet(thread);
    machine_run();
}

static struct process *process_for(const struct thread *parent, uint64_t flags)
{
    if (flags & CLONE_SIGHAND)
        return parent->process;
    struct process *process = xcalloc(1, sizeof *process);
    memcpy(process->actions, parent->process->actions, sizeof process->actions);
    process->is_confined = parent->process->is_confined;
    return process;
}

static struct newborn *conceive(struct thread *parent, struct birth birth)
{
    struct newborn *newborn = allocate();
    struct thread *child = &newborn->thread;
    bool is_thread = birth.flags & CLONE_THREAD;
    child->machine = parent->machine;
    settle(newborn);
    child->process = process_for(parent, birth.flags);
    newborn->birth = birth;
    newborn->number = ++child->process->last_thread_number;
    memcpy(newborn->process_name, parent->shared->process_name, COUNTS_NAME_SIZE);
    child->signals.mask = parent->signals.mask;
    if ((birth.flags & (CLONE_VM | CLONE_VFORK)) != CLONE_VM)
        child->signals.alternate = parent->signals.alternate;
    child->wants_collection = is_thread ? settings.collects_at_start : parent->wants_collection;
    child->random = random_next(parent);
    /* A forked child gets its copy with the memory. */
    child->simulator = birth.flags & CLONE_VM ? simulator_create() : parent->simulator;
    if (!birth.has_stack)
        frames_inherit(child, parent);
    return newborn;
}

/* For a child that was never born, that lives in other memory, or that has left this. */
static void dispose(struct newborn *newborn, const struct thread *parent)
{
    struct thread *child = &newborn->thread;
    if (!(newborn->birth.flags & CLONE_VM))
        child->simulator = NULL;
    if (child->process != parent->process)
        free(child->process);
    child->is_inside = false; /* it may have been killed there */
    child->machine.is_alive = false;
    lock_take(&engine_lock);
    retire(child);
    lock_release(&engine_lock);
}

static long read_birth(long number, const uint64_t arguments[6], struct birth *birth)
{
    *birth = (struct birth){0};
    if (number == SYS_clone) {
        *birth = (struct birth){(uint32_t)arguments[0], arguments[1]};
    } else if (number == SYS_clone3) {
        struct clone_args wanted;
        if (arguments[1] < CLONE_ARGS_SIZE_VER0)
            return -EINVAL;
        if (!machine_copy(&wanted, (void *)arguments[0], CLONE_ARGS_SIZE_VER0))
            return -EFAULT;
        *birth = (struct birth){wanted.flags, wanted.stack};
    } else if (number == SYS_vfork) {
        birth->flags = CLONE_VM | CLONE_VFORK;
    }
    return 0;
}

long threads_spawn(struct thread *thread, long number, const uint64_t arguments[6])
{
    struct birth birth;
    long result = read_birth(number, arguments, &birth);
    if (result)
        return result;
    signals_block_all();
    lock_take(&engine_lock);
    struct newborn *newborn = conceive(thread, birth);
    bool shares_memory = birth.flags & CLONE_VM;
    if (shares_memory)
        lock_release(&engine_lock);
    else
        take_locks();
    result = machine_spawn(number, arguments, &newborn->thread.machine, run_child);
    if (!shares_memory)
        release_locks();
    if (result < 0 || !shares_memory || birth.flags & CLONE_VFORK)
        dispose(newborn, thread);
    else
        connection_note(SIGN_THREADS);
    return result;
}

long threads_exit(struct thread *thread, long number, const uint64_t arguments[6])
{
    signals_block_all();
    connection_leave(thread);
    /* The parent of a vfork retires its child. */
    if (number == SYS_exit_group || ((struct newborn *)thread)->birth.flags & CLONE_VFORK)
        return machine_program_call(number, arguments);
    lock_take(&engine_lock);
    retire(thread);
    lock_release(&engine_lock);
    machine_exit_thread(&thread->machine, arguments[0]);
}
