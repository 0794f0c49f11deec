#include "record/watch/books.h"

#include "base/clock.h"

/* Each copy makes a sample of every entry that has changed, so a long run is copied less often. */
static const uint64_t least_interval_ns = 100 * MILLISECOND, longest_interval_ns = 5 * SECOND;
enum { COPIES_PER_ELAPSED = 20, REST_PER_COPY = 50 };

struct book {
    pid_t pid;
    uint32_t peak_entry;
    VECTOR(struct account) accounts;
};

void books_add(struct books *books, pid_t pid, uint32_t peak_entry, const struct account *account)
{
    uint32_t position = map_intern(&books->positions, pid, books->all.count);
    if (position == books->all.count)
        vector_push(&books->all, (struct book){pid, peak_entry});
    vector_push(&books->all.items[position].accounts, *account);
}

/* What is new of a figure. */
static uint64_t take_figure(struct account *account, enum watch_figure figure,
                            const struct ledger_entry *entry, const struct ledger_entry *peak_entry)
{
    const uint64_t figures[] = {
        [WATCH_COUNT] = entry->count,
        [WATCH_BYTES] = entry->bytes,
        [WATCH_WAIT] = entry->wait_ns,
        [WATCH_LIVE_BYTES] = entry->live_bytes,
        [WATCH_LIVE_COUNT] = entry->live_count,
        [WATCH_PEAK_BYTES] = ledger_peak_bytes(entry, peak_entry),
    };
    if (figure >= COUNT_OF(account->written))
        return figures[figure];
    uint64_t growth = figures[figure] - MIN(account->written[figure], figures[figure]);
    account->written[figure] += growth;
    return growth;
}

/* A figure that the program has written over must not make the whole profile unreadable. */
static bool add_to_total(struct books *books, const struct watch_metric *metric, uint64_t weight)
{
    uint64_t *total = &books->totals.of[metric->topic][metric->figure];
    bool is_possible = weight < BOOKS_ABSURD - *total;
    *total += is_possible ? weight : 0;
    books->has_absurd_figure |= !is_possible;
    return is_possible;
}

static void copy_book(struct books *books, struct book *book, uint64_t time_ns, bool is_last)
{
    const struct ledger_entry *entries = books->ledger->entries;
    books->totals.heap_count += is_last && entries[book->peak_entry].peak_number;
    VECTOR_EACH(account, &book->accounts) {
        const struct ledger_entry *entry = &entries[account->entry];
        if (!is_last && entry->count == account->written[WATCH_COUNT])
            continue;
        for (size_t i = 0; i < books->metrics.count; i++) {
            const struct watch_metric *metric = books->metrics.all[i];
            if (metric->topic != account->topic || (metric->figure > WATCH_WAIT && !is_last))
                continue;
            uint64_t weight =
                take_figure(account, metric->figure, entry, &entries[book->peak_entry]);
            if (weight && add_to_total(books, metric, weight))
                profile_write_sample(
                    books->log->images->writer,
                    &(struct profile_sample){time_ns - MIN(time_ns, books->log->start_ns), weight,
                                             account->node, account->thread, i, account->ending});
        }
    }
}

void books_copy(struct books *books)
{
    uint64_t now_ns = clock_now_ns();
    if (now_ns < books->next_copy_ns)
        return;
    VECTOR_EACH(book, &books->all)
        copy_book(books, book, now_ns, false);
    uint64_t interval_ns = MAX((now_ns - books->log->start_ns) / COPIES_PER_ELAPSED,
                               (clock_now_ns() - now_ns) * REST_PER_COPY);
    books->next_copy_ns = now_ns + MIN(MAX(interval_ns, least_interval_ns), longest_interval_ns);
}

/* Once only: another process may take a page as soon as it is free. */
static void free_page_of(struct ledger *ledger, struct map *freed, uint32_t entry)
{
    uint32_t page = entry / LEDGER_PAGE_ENTRIES, count = freed->count;
    if (page && map_intern(freed, page, count) == count)
        ledger_free_page(ledger, page);
}

void books_close(struct books *books, pid_t pid, uint64_t time_ns)
{
    uint32_t position = map_get(&books->positions, pid);
    if (position == MAP_ABSENT)
        return;
    struct book *book = &books->all.items[position];
    copy_book(books, book, time_ns, true);
    AUTO(map_deinit) struct map freed = {0};
    free_page_of(books->ledger, &freed, book->peak_entry);
    VECTOR_EACH(account, &book->accounts)
        free_page_of(books->ledger, &freed, account->entry);
    vector_deinit(&book->accounts);
    *book = books->all.items[--books->all.count];
    map_set(&books->positions, book->pid, position);
    map_remove(&books->positions, pid);
}

void books_close_all(struct books *books)
{
    uint64_t now_ns = clock_now_ns();
    VECTOR_EACH(book, &books->all) {
        copy_book(books, book, now_ns, true);
        vector_deinit(&book->accounts);
    }
    vector_deinit(&books->all);
    map_deinit(&books->positions);
}
