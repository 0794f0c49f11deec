/* Copies the sums of the ledger's entries into the profile, as samples. */
#pragma once

#include "log/sample_log.h"
#include "record/watch/plan.h"

/* No run gets near this many calls, bytes or nanoseconds. */
#define BOOKS_ABSURD (UINT64_C(1) << 60)

/* Where the sums of an entry go. */
struct account {
    uint32_t entry, node, thread;
    uint16_t ending;
    uint8_t topic;
    uint64_t written[WATCH_WAIT + 1];
};

struct books {
    struct ledger *ledger;
    struct sample_log *log;
    struct watch_metrics metrics;
    VECTOR(struct book) all;
    struct map positions;       /* in `all`, by process */
    struct watch_totals totals; /* of what has been written */
    bool has_absurd_figure;     /* which was left out */
    uint64_t next_copy_ns;
};

/* The numbers must be within the ledger. */
void books_add(struct books *books, pid_t pid, uint32_t peak_entry, const struct account *account);

/* Writes what has been added since the last time, unless that was a moment ago. */
void books_copy(struct books *books);

/* For a program that has ended. Also writes its peak and its leaks, and frees its pages. */
void books_close(struct books *books, pid_t pid, uint64_t time_ns);

/* The same for all, whose pages may still be in use. */
void books_close_all(struct books *books);
