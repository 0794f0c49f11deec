#include "agent/watch/handovers.h"

#include "base/hash.h"

static struct ledger_handover *place_of(const void *lock)
{
    return &watch.ledger->handovers[hash_number((uintptr_t)lock) >> (64 - LEDGER_HANDOVER_BITS)];
}

void handovers_offer(const void *lock, const struct ledger_entry *entry)
{
    GATE_PASS(is_open);
    if (!is_open)
        return;
    struct ledger_handover *place = place_of(lock);
    *place =
        (struct ledger_handover){(uintptr_t)lock, place->released_ns, clock_now_ns(),
                                 entry ? entry->key : 0, entry ? entry - watch.ledger->entries : 0};
}

uint64_t handovers_charge(const void *lock, uint64_t start_ns, uint64_t now_ns)
{
    GATE_PASS(is_open);
    if (!is_open)
        return 0;
    struct ledger_handover handover = *place_of(lock);
    struct ledger_entry *entry = &watch.ledger->entries[handover.entry % LEDGER_ENTRIES];
    if (handover.lock != (uintptr_t)lock || handover.released_ns < start_ns || !handover.key ||
        handover.key != entry->key)
        return 0;
    uint64_t part_ns = now_ns - MIN(MAX(start_ns, handover.since_ns), now_ns);
    entries_add(&entry->wait_ns, part_ns);
    entries_add(&entry->count, 1);
    return part_ns;
}
