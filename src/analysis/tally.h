/* What a trace says about some calls, whichever of its metrics is shown. */
#pragma once

#include "analysis/sites.h"

enum { TALLY_MAX_SITES = 3 };

struct tally {
    uint64_t calls, own_ns, total_ns;
    uint32_t sites[TALLY_MAX_SITES]; /* the first that were met, then SITE_NONE */
    bool has_more_sites;
};

static inline void tally_add_site(struct tally *tally, uint32_t site)
{
    if (site == SITE_NONE)
        return;
    for (size_t i = 0; i < TALLY_MAX_SITES; i++) {
        if (tally->sites[i] == SITE_NONE || tally->sites[i] == site) {
            tally->sites[i] = site;
            return;
        }
    }
    tally->has_more_sites = true;
}

static inline void tally_add_sites(struct tally *tally, const struct tally *other)
{
    for (size_t i = 0; i < TALLY_MAX_SITES; i++)
        tally_add_site(tally, other->sites[i]);
    tally->has_more_sites |= other->has_more_sites;
}

/* The total is given apart, since those of calls within each other must not be summed. */
static inline void tally_add(struct tally *tally, const struct tally *other, uint64_t total_ns)
{
    tally->calls += other->calls;
    tally->own_ns += other->own_ns;
    tally->total_ns += total_ns;
}
