/* Finds the thread states whose frames a thread is running: one for each interpreter that it is in.
 * They are known by having anchors on its stack. A thread's ID only guides the search, since it is
 * another one within a PID namespace, may be stale after a fork, and is not kept by 3.10. */
#pragma once

#include "runtime/python/chain.h"

enum { PYTHON_MOST_CHAINS = 16 };

struct python_chains {
    size_t count;
    struct python_chain items[PYTHON_MOST_CHAINS];
};

/* False if the thread is in more interpreters than that. Other threads change the lists meanwhile,
 * so one that cannot be followed just ends. If that loses a chain, placing.c notices. */
bool python_find_chains(struct glimpse *glimpse, struct python_chains *chains);
