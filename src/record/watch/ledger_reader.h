/* Copies the sums of the ledger's entries into the profile, as samples; and each process's memory.
 */
#pragma once

#include "log/log.h"
#include "sample/signal/watch_plan.h"

/* No run gets near this many calls, bytes or nanoseconds. */
#define LEDGER_ABSURD (UINT64_C(1) << 60)

/* Where the sums of an entry go. */
struct entry_context {
    uint32_t entry, node, thread;
    uint16_t ending;
    uint8_t kind;
    uint64_t written[WATCH_PEAK_BYTES + 1];
};

struct ledger_reader {
    struct ledger *shared;
    struct log *log;
    struct watch_metrics metrics;
    ID_MAP(struct watched_process) processes;
    struct watch_totals totals; /* of what has been written */
    bool has_absurd_figure;     /* which was left out */
    uint64_t risen;             /* the sum of all rises of levels */
    uint64_t next_copy_ns;      /* at the latest */
    uint64_t rested_ns;         /* and at the earliest */
    uint64_t next_usage_ns;
};

/* The numbers must be within the ledger. */
void ledger_reader_add(struct ledger_reader *reader, pid_t pid, uint32_t peak_entry,
                       const struct entry_context *context);

/* Writes what has changed since the last time, unless that was a moment ago. */
void ledger_reader_copy(struct ledger_reader *reader);

/* For a program that has ended. Also writes its final peak and leaks, and frees its pages. */
void ledger_reader_close(struct ledger_reader *reader, pid_t pid, uint64_t time_ns);

/* The same for all, whose pages may still be in use. */
void ledger_reader_close_all(struct ledger_reader *reader);
