#include "snapshot/mutex.h"

#include <linux/futex.h>

#include "linux/system_call.h"

/* The start of a pthread_mutex_t, which is alike on all 64-bit architectures. */
struct mutex {
    uint32_t lock, count, owner, users, kind;
};

enum {
    CONTENDED = 2, /* in the low bits of a plain lock */
    KIND_ROBUST = 16,
    KIND_INHERITS_PRIORITY = 32,
    KIND_HAS_CEILING = 64,
    ALL_KIND_BITS = 0x3f3,
    MOST_FRAMES_OF_LOCKING = 8,
};

enum { FUTEX_ADDRESS, FUTEX_OPERATION, FUTEX_VALUE, FUTEX_TIME_LIMIT };

static bool read_mutex(const struct system *system, pid_t tid, uint64_t address,
                       struct mutex *mutex)
{
    uint8_t bytes[sizeof *mutex];
    size_t size = system->read(system->context, tid, address, bytes, sizeof bytes);
    struct cursor fields = cursor_over(bytes, size, system->arch->big_endian);
    mutex->lock = cursor_u32(&fields);
    mutex->count = cursor_u32(&fields);
    mutex->owner = cursor_u32(&fields);
    mutex->users = cursor_u32(&fields);
    mutex->kind = cursor_u32(&fields);
    return !fields.failed && address % ARCH_WORD_SIZE == 0 && !(mutex->kind & ~ALL_KIND_BITS);
}

/* Whether glibc would make that call to wait for that mutex. */
static bool fits(const struct mutex *mutex, const uint64_t *arguments)
{
    uint32_t operation = arguments[FUTEX_OPERATION] & FUTEX_CMD_MASK,
             value = arguments[FUTEX_VALUE];
    if (mutex->kind & KIND_INHERITS_PRIORITY)
        return operation == FUTEX_LOCK_PI || operation == FUTEX_LOCK_PI2;
    if (operation != FUTEX_WAIT && operation != FUTEX_WAIT_BITSET)
        return false;
    if (mutex->kind & KIND_ROBUST)
        return value & FUTEX_WAITERS;
    return (mutex->kind & KIND_HAS_CEILING ? value % 4 : value) == CONTENDED;
}

void mutex_read_wait(const struct system *system, struct snapshot_thread *thread)
{
    const uint64_t *arguments = thread->call.arguments;
    struct mutex mutex;
    thread->mutex = (struct mutex_wait){0};
    if (!system_call_is_futex(system->arch, thread->call.number) ||
        !read_mutex(system, thread->tid, arguments[FUTEX_ADDRESS], &mutex) ||
        !fits(&mutex, arguments))
        return;
    bool has_holder_in_lock = mutex.kind & (KIND_ROBUST | KIND_INHERITS_PRIORITY);
    uint32_t holder = has_holder_in_lock ? mutex.lock & FUTEX_TID_MASK : mutex.owner;
    thread->mutex = (struct mutex_wait){arguments[FUTEX_ADDRESS], mutex.users ? holder : 0,
                                        arguments[FUTEX_TIME_LIMIT] != 0};
}

/* glibc's own names for its functions have underscores in front. */
static bool is_in_mutex_function(const struct snapshot *snapshot,
                                 const struct snapshot_thread *thread)
{
    static const char prefix[] = "pthread_mutex_";
    AUTO_FREE snapshot_frames frames = {0};
    snapshot_list_frames(snapshot, thread, &frames);
    for (size_t i = 0; i < MIN(frames.count, MOST_FRAMES_OF_LOCKING); i++) {
        const char *name = frames.items[i].function;
        if (strncmp(name + strspn(name, "_"), prefix, strlen(prefix)) == 0)
            return true;
    }
    return false;
}

/* Other locks wait by the same call. That their bytes fit a mutex may be chance, unless they also
 * name a thread of the process, or the stack says what they are. */
void mutex_find_holders(struct snapshot *snapshot)
{
    AUTO(map_deinit) struct map positions = {0};
    VECTOR_EACH(thread, &snapshot->threads)
        map_set(&positions, thread->inner_tid, thread - snapshot->threads.items);
    VECTOR_EACH(thread, &snapshot->threads) {
        struct mutex_wait *wait = &thread->mutex;
        uint32_t position = wait->holder ? map_get(&positions, wait->holder) : MAP_ABSENT;
        if (position != MAP_ABSENT) {
            wait->holding_thread = &snapshot->threads.items[position];
            wait->holder = wait->holding_thread->tid;
        } else if (wait->address && !is_in_mutex_function(snapshot, thread)) {
            *wait = (struct mutex_wait){0};
        }
    }
}

/* The thread that this one cannot go on without, or NULL. */
static const struct snapshot_thread *blocker_of(const struct snapshot_thread *thread)
{
    const struct snapshot_thread *holder = thread->mutex.holding_thread;
    return holder && !thread->mutex.is_timed && holder->moment == thread->moment ? holder : NULL;
}

void mutex_find_deadlocks(const struct snapshot *snapshot, deadlocks *found)
{
    const struct snapshot_thread *first = snapshot->threads.items;
    /* For each thread, the one from which it was first reached. */
    AUTO_FREE const struct snapshot_thread **starts =
        xcalloc(snapshot->threads.count, sizeof(void *));
    VECTOR_EACH(start, &snapshot->threads) {
        const struct snapshot_thread *thread = start;
        for (; thread && !starts[thread - first]; thread = blocker_of(thread))
            starts[thread - first] = start;
        if (thread && starts[thread - first] == start)
            vector_push(found, thread);
    }
}
