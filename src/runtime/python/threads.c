#include "runtime/python/threads.h"

#include "runtime/python/top.h"

/* The link of a list. 0 at its end, if it leads nowhere, or once a cycle has used up the reads. */
static uint64_t follow(struct glimpse *glimpse, uint64_t address)
{
    uint64_t next = peek_u64(glimpse->peek, address);
    glimpse->peek->has_failed = false;
    return next;
}

/* If the thread is on a signal's stack, other stacks may lie between that and the end of its own.
 * So without an ID, the highest anchor wins. */
static struct python_chain search_interpreter(struct glimpse *glimpse, uint64_t interpreter)
{
    const struct python_offsets *at = python_offsets(glimpse);
    uint64_t first = follow(glimpse, interpreter + at->interpreter.threads_head);
    struct python_chain best = {PYTHON_END};
    for (uint64_t state = first; state; state = follow(glimpse, state + at->thread.next)) {
        best = python_has_our_id(glimpse, state) ? python_top_of(glimpse, state) : best;
        if (best.step != PYTHON_END) {
            *glimpse->hint = state;
            return best;
        }
    }
    for (uint64_t state = first; state; state = follow(glimpse, state + at->thread.next)) {
        struct python_chain chain = python_top_of(glimpse, state);
        if (chain.step != PYTHON_END && (best.step == PYTHON_END || chain.anchor > best.anchor)) {
            *glimpse->hint = state;
            best = chain;
        }
    }
    return best;
}

static struct python_chain chain_in_interpreter(struct glimpse *glimpse, uint64_t interpreter)
{
    uint64_t hint = *glimpse->hint;
    if (hint && follow(glimpse, hint + python_offsets(glimpse)->thread.interp) == interpreter) {
        struct python_chain chain = python_top_of(glimpse, hint);
        if (chain.step == PYTHON_GROUP)
            return chain;
    }
    return search_interpreter(glimpse, interpreter);
}

bool python_find_chains(struct glimpse *glimpse, struct python_chains *chains)
{
    const struct python_offsets *at = python_offsets(glimpse);
    uint64_t runtime =
        runtime_variable_locate(python_layout(glimpse)->runtime, glimpse->peek, glimpse->load_bias);
    chains->count = 0;
    for (uint64_t interpreter = follow(glimpse, runtime + at->runtime.interpreters_head);
         interpreter; interpreter = follow(glimpse, interpreter + at->interpreter.next)) {
        struct python_chain chain = chain_in_interpreter(glimpse, interpreter);
        if (chain.step == PYTHON_END)
            continue;
        if (chains->count == PYTHON_MOST_CHAINS)
            return false;
        chains->items[chains->count++] = chain;
    }
    return true;
}
