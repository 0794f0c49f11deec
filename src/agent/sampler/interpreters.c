#include "agent/sampler/interpreters.h"

#include "agent/common/footprint.h"
#include "agent/common/foreign_calls.h"
#include "agent/common/loaded_file.h"
#include "agent/sampler/own_stack.h"
#include "agent/sampler/process.h"
#include "agent/sampler/safe_read.h"
#include "arch/host.h"
#include "arch/side_call.h"
#include "runtime/runtimes.h"

enum { ROOMS = 16, PLANS = 8, ROOM_STACK_SIZE = 64 << 10, UNKNOWN_STACK_SIZE = 256 << 10 };

/* For one glimpse at a time. */
struct glimpse_room {
    _Alignas(16) char stack[ROOM_STACK_SIZE];
    struct glimpser glimpser;
};

static struct glimpse_room *rooms;
static _Atomic bool is_taken[ROOMS];
static _Thread_local struct glimpse_hints hints;

/* A plan is never changed while it is the current one, nor soon after. */
static struct own_plan {
    struct glimpse_plan plan;
    uint64_t codes[GLIMPSE_MOST_RUNTIMES];
} plans[PLANS];
static struct own_plan *_Atomic current = plans;

static struct own_plan *next_plan(void)
{
    return plans + (current - plans + 1) % PLANS;
}

static bool is_marked(const struct runtime_file *file, const struct runtime *runtime)
{
    return file->find_symbol(file, runtime->marker, &(struct runtime_symbol){0});
}

static bool recognize(const struct dl_phdr_info *object, struct runtime_build *build)
{
    struct loaded_file loaded;
    loaded_file_init(&loaded, object);
    return runtimes_recognize(interpreted_runtimes, is_marked, &loaded.file, build) &&
           !*build->obstacle;
}

void interpreters_meet(const struct dl_phdr_info *object, uint64_t code)
{
    static struct runtime_build build; /* the calling thread's stack may be small */
    size_t count = current->plan.count;
    if (HOST_IS_BIG_ENDIAN || count == GLIMPSE_MOST_RUNTIMES || !recognize(object, &build))
        return;
    rooms = rooms ?: footprint_map(NULL, ROOMS * sizeof *rooms);
    if (!rooms)
        return;
    foreign_calls_intercept();
    struct own_plan *next = next_plan();
    *next = *current;
    next->codes[count] = code;
    next->plan.runtimes[count].load_bias = object->dlpi_addr;
    next->plan.runtimes[count].build = build;
    next->plan.count++;
    current = next;
}

void interpreters_forget(uint64_t code)
{
    struct own_plan *old = current, *next = next_plan();
    for (size_t i = 0; i < old->plan.count; i++) {
        if (old->codes[i] != code)
            continue;
        *next = *old;
        size_t last = --next->plan.count;
        next->codes[i] = old->codes[last];
        next->plan.runtimes[i] = old->plan.runtimes[last];
        current = next;
    }
}

bool interpreters_are_present(void)
{
    return current->plan.count;
}

struct request {
    const struct registers *registers;
    struct own_glimpse glimpse;
};

static size_t read_own(void *glimpse, uint64_t address, void *out, size_t size)
{
    ((struct own_glimpse *)glimpse)->read_count++;
    return safe_read_through_kernel(out, address, size);
}

/* Where the kernel refuses, each block is then read by itself. A piece costs a third of a call. */
static size_t gather_own(void *glimpse, const struct iovec *pieces, size_t count, void *out)
{
    ((struct own_glimpse *)glimpse)->read_count += 1 + count / 3;
    return safe_read_pieces(out, pieces, count);
}

static void take(void *context)
{
    struct request *request = context;
    uint64_t sp = request->registers->value[host_arch->sp];
    struct glimpsed_thread thread = {host_arch,
                                     process.pid,
                                     this_thread.tid ?: process.pid,
                                     request->registers,
                                     own_stack_holds(sp) ? own_stack.top : sp + UNKNOWN_STACK_SIZE,
                                     {read_own, &request->glimpse, gather_own},
                                     &hints};
    request->glimpse.bytes =
        glimpser_take(&request->glimpse.room->glimpser, &current->plan, &thread);
}

struct own_glimpse interpreters_glimpse(const struct registers *registers, bool has_deep_stack)
{
    struct request request = {registers};
    for (size_t i = 0; i < ROOMS && !request.glimpse.room && interpreters_are_present(); i++)
        if (!is_taken[i] && !atomic_exchange(&is_taken[i], true))
            request.glimpse.room = &rooms[i];
    if (request.glimpse.room && has_deep_stack)
        take(&request);
    else if (request.glimpse.room)
        side_call(take, &request, request.glimpse.room->stack + ROOM_STACK_SIZE);
    return request.glimpse;
}

void interpreters_release(struct own_glimpse *glimpse)
{
    if (glimpse->room)
        is_taken[glimpse->room - rooms] = false;
}

/* A room that another thread was using may be half-written. */
void interpreters_forget_other_threads(void)
{
    for (size_t i = 0; i < ROOMS; i++)
        if (atomic_exchange(&is_taken[i], false))
            memset(rooms[i].glimpser.remembered, 0, sizeof rooms[i].glimpser.remembered);
}

void interpreters_stop(void)
{
    if (rooms)
        footprint_unmap(rooms, ROOMS * sizeof *rooms);
    rooms = NULL;
    next_plan()->plan.count = 0;
    current = next_plan();
}
