/* A thread's tree of calling contexts, which lies in the shared memory. */
#pragma once

#include "count/engine/connection.h"

static inline struct call_context *context_at(uint32_t offset)
{
    return (struct call_context *)(counts->contexts + offset);
}

/* Starts a tree with only its roots, for a thread that has its fast state. */
void contexts_begin(struct thread *thread);

/* Finds or makes the context for a call. Past the bound, that is one for all calls to the function
 * that found no room. */
uint32_t contexts_child(struct thread *thread, uint32_t parent, uint32_t site, uint32_t function);

/* Gives the current context what is uncharged, and makes this one current. */
void contexts_switch(struct thread *thread, uint32_t context);
