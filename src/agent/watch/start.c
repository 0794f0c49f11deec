/* What the watching agent adds to the start and the end of the sampling agent. */
#include "agent/common/exec.h"
#include "agent/sampler/post.h"
#include "agent/watch/aside.h"
#include "agent/watch/heap.h"
#include "agent/watch/io.h"
#include "agent/watch/locks.h"
#include "agent/watch/mappings.h"
#include "agent/watch/new.h"
#include "agent/watch/owners.h"

/* A preloaded allocator would otherwise hide this agent's. */
bool exec_agent_goes_first(void)
{
    return true;
}

void extension_start(void)
{
    uint32_t wanted = 0;
    if (process_is_recorded() && process.shared_size == sizeof *watch.ledger) {
        watch.ledger = (struct ledger *)process.mailbox;
        wanted = watch.ledger->topics;
    }
    aside_start();
    bool is_ready = wanted && entries_start();
    is_ready &= heap_start(is_ready ? wanted : 0);
    new_start();
    mappings_start();
    is_ready &= locks_start(is_ready && wanted >> LEDGER_LOCKS & 1);
    io_start(is_ready && wanted >> LEDGER_IO & 1);
    dlerror(); /* of the functions that this program lacks */
    if (is_ready)
        watch.topics = wanted;
    else if (wanted)
        post_note("a process was not watched, for want of address space; raise 'ulimit -v'");
}

void extension_stop(void)
{
    if (process.shared_size == sizeof *watch.ledger)
        entries_stop((struct ledger *)process.mailbox);
    blocks_stop();
    owners_stop();
}
