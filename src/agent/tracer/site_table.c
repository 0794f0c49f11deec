#include "agent/tracer/site_table.h"

#include "agent/common/footprint.h"
#include "base/hash.h"

enum { MOST_PROBES = 64 };

static struct table {
    struct site sites[SITE_COUNT];
    uint32_t used[SITE_COUNT]; /* the entries in use, so that forgetting need not touch them all */
    _Atomic uint32_t used_count;
} * known;

bool site_table_reserve(void)
{
    known = footprint_map(NULL, sizeof *known);
    agent.sites = known ? known->sites : NULL;
    return known;
}

void site_table_give_back(void)
{
    if (known)
        footprint_unmap(known, sizeof *known);
}

/* A home that is taken tends to be in a crowd, so the search goes on far from it. */
struct site *site_table_claim(uintptr_t key)
{
    size_t home = site_table_home(key) - agent.sites, refuge = hash_number(key) >> (64 - SITE_BITS);
    for (size_t probe = 0; probe < MOST_PROBES; probe++) {
        size_t index = probe ? (refuge + probe) % SITE_COUNT : home;
        uintptr_t found = agent.sites[index].address;
        if (!found && atomic_compare_exchange_strong(&agent.sites[index].address, &found, key))
            return &agent.sites[known->used[known->used_count++] = index];
        if (found == key)
            return &agent.sites[index];
    }
    return NULL;
}

void site_table_forget(uintptr_t start, uintptr_t end)
{
    for (size_t i = 0; i < known->used_count; i++) {
        struct site *site = &agent.sites[known->used[i]];
        uintptr_t address = site->address % (UINT64_C(1) << SITE_ADDRESS_BITS);
        if (start <= address && address < end)
            site->kind = SITE_UNREAD;
    }
}
