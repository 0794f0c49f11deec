#include "agent/watch/watch.h"

#include "agent/common/exec.h"
#include "agent/common/footprint.h"
#include "agent/sampler/post.h"
#include "agent/watch/aside.h"
#include "agent/watch/blocks.h"
#include "agent/watch/book.h"
#include "agent/watch/heap.h"
#include "agent/watch/io.h"
#include "agent/watch/locks.h"

struct watch watch;

void *watch_reserve(size_t size)
{
    void *memory = footprint_map(NULL, size);
    if (!memory)
        return NULL;
    madvise(memory, size, MADV_WIPEONFORK);
    madvise(memory, size, MADV_NOHUGEPAGE);
    return memory;
}

void watch_wipe(void *memory, size_t size)
{
    madvise(memory, size, MADV_DONTNEED);
}

void watch_note(const char *text)
{
    post_notice(&(struct mail){MAIL_NOTE}, text);
}

bool watch_is_same_object(const void *function, const void *other)
{
    struct dl_find_object one, two;
    return _dl_find_object((void *)function, &one) == 0 &&
           _dl_find_object((void *)other, &two) == 0 && one.dlfo_link_map == two.dlfo_link_map;
}

/* A preloaded allocator would otherwise hide this agent's. */
bool exec_agent_goes_first(void)
{
    return true;
}

void process_extend(void)
{
    static bool (*const starters[LEDGER_TOPICS])(bool is_wanted) = {
        [LEDGER_HEAP] = heap_start, [LEDGER_LOCKS] = locks_start, [LEDGER_IO] = io_start};
    uint32_t wanted = 0;
    if (process_is_recorded() && process.shared_size == sizeof *watch.ledger) {
        watch.ledger = (struct ledger *)process.mailbox;
        wanted = watch.ledger->topics;
    }
    aside_start();
    bool is_ready = wanted && book_start();
    for (enum ledger_topic topic = 0; topic < LEDGER_TOPICS; topic++)
        is_ready &= starters[topic](is_ready && wanted >> topic & 1);
    dlerror(); /* of the functions that this program lacks */
    if (is_ready)
        watch.topics = wanted;
    else if (wanted)
        watch_note("a process was not watched, for want of address space; raise 'ulimit -v'");
}

void process_retract(void)
{
    if (process.shared_size == sizeof *watch.ledger)
        book_stop((struct ledger *)process.mailbox);
    blocks_stop();
}
