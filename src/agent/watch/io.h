/* Times the calls that read, write and synchronize, and counts their bytes. */
#pragma once

#include "agent/watch/entries.h"

/* A call that is under way. */
struct transfer {
    struct ledger_entry *entry; /* NULL if it is not counted */
    uint64_t start_ns;
};

void io_start(void);

/* `call` is a constant, and `fd` is -1 for a call that takes none. Both keep errno. */
struct transfer io_begin(const char *call, int fd);
void io_end(const struct transfer *transfer, long bytes_or_failure);
