/* Gives the hooks the site of any address, and reads it from the object's rows if it is new. */
#pragma once

#include "agent/tracer/site_table.h"

/* Maps the table and the room for reading, and returns whether it could. Runs aside. */
bool sites_reserve(void);

/* Unmaps them. No hook may be under way. */
void sites_give_back(void);

HOT uintptr_t site_function(const struct site *site)
{
    return site->address + site->function_offset;
}

const struct site *sites_learn(uintptr_t address, struct site *spare);

/* Calls nothing. NULL unless the site is at home, read and not scaled. */
HOT const struct site *sites_get_known(uintptr_t address)
{
    const struct site *site = site_table_home(address);
    return LIKELY(site->address == address && site->kind > SITE_SCALED) ? site : NULL;
}

/* Never a scaled one. The spare is used for those, and if the table is full. */
HOT const struct site *sites_get(uintptr_t address, struct site *spare)
{
    const struct site *site = sites_get_known(address);
    return LIKELY(site) ? site : sites_learn(address, spare);
}

/* Calls nothing. NULL unless the site is at home and plain. */
HOT const struct site *sites_get_plain(uintptr_t address)
{
    const struct site *site = site_table_home(address);
    return LIKELY(site->address == address && site->kind == SITE_PLAIN) ? site : NULL;
}

/* Whether the site lies in the function, or in a part that the compiler split off from it. */
bool sites_is_within(const struct site *site, uintptr_t function);
