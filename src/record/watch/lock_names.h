/* Names locks and conditions: by their symbols, or by where they were allocated. */
#pragma once

#include "base/string_pool.h"
#include "channel/ledger.h"
#include "target/address_space.h"

/* Remembers the symbols that it has found. A zeroed one is empty. */
struct lock_names {
    struct map numbers; /* by a hash of image and address */
    VECTOR(struct found_symbol) found;
    struct string_pool texts;
};

/* Such as "[lock table]", if the noun is "lock". The caller frees it. */
char *lock_names_label(struct lock_names *names, const struct address_space *space,
                       const char *noun, struct ledger_lock lock);

void lock_names_deinit(struct lock_names *names);
