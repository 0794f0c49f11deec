#include "agent/tracer/state.h"

struct agent agent;
struct agent_process agent_process;
_Thread_local struct agent_thread agent_thread;

void agent_discount(uint64_t start_ticks)
{
    struct channel_thread *thread = agent_thread.shared;
    if (start_ticks && agent_has_joined())
        thread->last_ticks += hook_ticks() - MAX(start_ticks, thread->last_ticks);
}
