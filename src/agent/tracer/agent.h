/* Sets the agent up in a process and in each thread, when they first need it. */
#pragma once

#include "agent/tracer/aside.h"

bool agent_join(void);

/* Whether this thread's calls are to be counted. The first time, that sets everything up. */
HOT bool agent_is_counting(void)
{
    return LIKELY(agent_has_joined()) || agent_join();
}

/* Unmaps what no hook can reach once the agent has left and the gate is empty; or, if no hook is
 * under way, all its tables. */
void agent_give_back(bool is_alone);

/* Catches up with the libraries that have been loaded and unloaded. */
void agent_notice_objects(void);
