#include "agent/common/gate.h"

#include <sys/single_threaded.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/hash.h"

enum { LANE_BITS = 6, MOST_NAPS = 2000 };

static const uint32_t most_spins = UINT32_MAX; /* seconds' worth */

_Atomic bool gate_is_closed;
_Atomic enum confinement confinement;
static _Atomic bool is_turn_taken;

/* Threads are spread over lanes, so that they seldom write to one line of the cache. */
static struct lane {
    _Alignas(64) _Atomic int inside;
} lanes[1 << LANE_BITS];

static _Thread_local char thread_mark;

/* A signal handler leaves the count as it found it, so one thread alone needs no atomic change. */
static void count(int change)
{
    _Atomic int *inside = &lanes[hash_number((uintptr_t)&thread_mark) >> (64 - LANE_BITS)].inside;
    if (__libc_single_threaded)
        atomic_store_explicit(inside, *inside + change, memory_order_relaxed);
    else
        *inside += change;
}

bool gate_enter(void)
{
    if (!LIKELY(!gate_is_closed))
        return false;
    count(1);
    if (LIKELY(!gate_is_closed))
        return true;
    gate_leave();
    return false;
}

void gate_leave(void)
{
    count(-1);
}

bool gate_await(void)
{
    struct timespec nap = clock_timespec(MILLISECOND);
    int naps = 0;
    for (const struct lane *lane = lanes; lane != lanes + COUNT_OF(lanes); lane++)
        for (; lane->inside > 0 && naps < MOST_NAPS; naps++)
            syscall(SYS_nanosleep, &nap, NULL);
    return naps < MOST_NAPS;
}

bool gate_close(void)
{
    gate_is_closed = true;
    return gate_await();
}

void gate_take_turn(void)
{
    for (uint32_t spins = 0; spins < most_spins; spins++)
        if (!is_turn_taken && !atomic_exchange(&is_turn_taken, true))
            return;
}

void gate_end_turn(void)
{
    is_turn_taken = false;
}

void gate_forget_others(void)
{
    gate_end_turn();
    for (struct lane *lane = lanes; lane != lanes + COUNT_OF(lanes); lane++)
        if (lane->inside)
            lane->inside = 0;
}
