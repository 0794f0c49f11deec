/* The watching agent is the sampling agent and more: it interposes on the functions that
 * allocate, wait and transfer, and counts their calls in the ledger. */
#pragma once

#include "agent/sampler/process.h"
#include "channel/ledger.h"

extern HIDDEN struct watch {
    struct ledger *ledger;
    uint32_t topics; /* none until all is ready */
} watch;

/* Whether the wrappers of a topic have anything to do in this program. */
static inline bool watch_has(enum ledger_topic topic)
{
    return watch.topics >> topic & 1;
}

static inline bool watch_is_counting(enum ledger_topic topic)
{
    return watch_has(topic) && process_is_recorded() && !watch.ledger->is_paused;
}

/* Zeroed memory that costs nothing until it is touched, or NULL. A forked child finds it zeroed. */
void *watch_reserve(size_t size);

/* Does that zeroing in the child, for an emulator does not. */
void watch_wipe(void *memory, size_t size);

bool watch_is_same_object(const void *function, const void *other);

/* The next library's definition of a function, which is kept in `next_NAME`. Each topic finds all
 * of its own at the start, but a call may come earlier. */
#define WATCH_NEXT(name)                                                                           \
    ({                                                                                             \
        if (!LIKELY(next_##name))                                                                  \
            WATCH_FIND(name);                                                                      \
        next_##name;                                                                               \
    })
#define WATCH_FIND(name) (next_##name = dlsym(RTLD_NEXT, #name))
