#include "agent/watch/book.h"

#include <backstay.h>

#include "agent/common/footprint.h"
#include "agent/watch/files.h"
#include "agent/watch/heading.h"
#include "lib/extent.h"

enum {
    BUCKET_BITS = 19,
    LONGEST_CHAIN = 1024, /* far above a true one; the program may have tied one into a loop */
    MAX_WALKS = 256,
    INTERRUPTIBLE_WALKS = MAX_WALKS / 2, /* a handler that jumps away keeps its room for good */
    PAGES_FOR_STACKS = LEDGER_PAGES / 32 * 31, /* the rest is for overflows */
};

/* Zeroed, it is closed and empty. So it is in the child of a fork that ran no handlers, which must
 * not add to its parent's entries. */
static struct book {
    bool is_open;
    _Atomic bool is_full;
    _Atomic uint32_t cover, fresh;
    _Atomic uint32_t buckets[1 << BUCKET_BITS];
    struct walk_room {
        _Atomic bool is_taken;
        struct heading_stack stack;
    } rooms[MAX_WALKS];
} * book;

static struct backstay *walker;
static _Atomic uint32_t pages_end; /* of those that this process has ever claimed */
static _Thread_local unsigned favourite_room;

static void after_fork_in_child(void)
{
    KEEP_ERRNO;
    if (!process_is_recorded())
        return;
    watch_wipe(book, sizeof *book);
    book->is_open = true;
}

bool book_start(void)
{
    /* A zero return address is also what a wrong rule finds, which only the recorder can tell. */
    walker = backstay_new(&(struct backstay_options){
        sizeof(struct backstay_options), BACKSTAY_INSIDE_CALLS | BACKSTAY_DOUBT_ZERO, MAX_WALKS});
    if (walker)
        footprint_add(walker, backstay_extent(walker));
    book = walker ? watch_reserve(sizeof *book) : NULL;
    if (book)
        book->is_open = pthread_atfork(NULL, NULL, after_fork_in_child) == 0;
    return book && book->is_open;
}

void book_stop(struct ledger *ledger)
{
    footprint_trim(ledger->entries + (size_t)pages_end * LEDGER_PAGE_ENTRIES, ledger + 1);
    if (book)
        footprint_unmap(book, sizeof *book);
    if (walker)
        footprint_unmap(walker, backstay_extent(walker));
}

static uint32_t keep_mapped(uint32_t page)
{
    for (uint32_t end = pages_end; end <= page;)
        atomic_compare_exchange_weak(&pages_end, &end, page + 1);
    return page;
}

/* Returns 0 if all are taken. */
static uint32_t claim_page(void)
{
    _Atomic uint64_t *words = watch.ledger->taken;
    for (uint32_t word = 0; word < (book->is_full ? LEDGER_PAGES : PAGES_FOR_STACKS) / 64; word++) {
        for (uint64_t taken = words[word]; ~taken;) {
            uint64_t bit = ~taken & (taken + 1);
            if (atomic_compare_exchange_weak(&words[word], &taken, taken | bit))
                return keep_mapped(word * 64 + __builtin_ctzll(bit));
        }
    }
    return 0;
}

/* A zeroed one, or 0. */
static uint32_t claim_entry(void)
{
    for (;;) {
        uint32_t fresh = book->fresh, page = fresh % LEDGER_PAGE_ENTRIES ? 0 : claim_page();
        uint32_t number = page ? page * LEDGER_PAGE_ENTRIES : fresh;
        if (!page && fresh % LEDGER_PAGE_ENTRIES == 0)
            return 0;
        if (atomic_compare_exchange_strong(&book->fresh, &fresh, number + 1)) {
            watch.ledger->entries[number] = (struct ledger_entry){0};
            return number;
        }
        if (page)
            ledger_free_page(watch.ledger, page);
    }
}

struct ledger_entry *book_cover(void)
{
    return &watch.ledger->entries[book->cover];
}

static _Atomic uint32_t *bucket_of(uint64_t key)
{
    return &book->buckets[key >> (64 - BUCKET_BITS)];
}

static struct ledger_entry *find(uint64_t key)
{
    struct ledger_entry *entries = watch.ledger->entries;
    uint32_t at = *bucket_of(key);
    for (int i = 0; at && i < LONGEST_CHAIN; i++, at = entries[at].next % LEDGER_ENTRIES)
        if (entries[at].key == key)
            return &entries[at];
    return NULL;
}

static void remember(uint32_t number, uint64_t key)
{
    struct ledger_entry *entry = &watch.ledger->entries[number];
    entry->key = key;
    uint32_t first = *bucket_of(key);
    do
        entry->next = first;
    while (!atomic_compare_exchange_weak(bucket_of(key), &first, number));
}

static uint64_t mix(uint64_t key, uint64_t word)
{
    unsigned __int128 product = (unsigned __int128)(key ^ word) * 0x9e3779b97f4a7c15U;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* Once a library is unloaded, the same addresses may be another's. */
static uint64_t key_of(const struct subject *subject, const struct heading_stack *stack)
{
    uint64_t key = mix(subject->topic + 1, (uint64_t)process.unload_count << 32);
    key = mix(mix(key, this_thread.tid), (uintptr_t)subject->call);
    key = mix(key, subject->has_file ? files_key(subject->fd) : 0);
    /* Two chains, which the processor works on at once. */
    uint64_t other = stack->depth % 2 ? mix(0, (uintptr_t)stack->addresses[0]) : 0;
    for (size_t i = stack->depth % 2; i < stack->depth; i += 2) {
        key = mix(key, (uintptr_t)stack->addresses[i]);
        other = mix(other, (uintptr_t)stack->addresses[i + 1]);
    }
    return mix(mix(key, 0), other);
}

/* With a key of 0 it is used once. Without a stack it is an overflow. */
static struct ledger_entry *open_entry(const struct subject *subject, struct heading_stack *stack,
                                       uint64_t key)
{
    KEEP_ERRNO;
    if (!book->cover)
        atomic_compare_exchange_strong(&book->cover, &(uint32_t){0}, claim_entry());
    uint32_t number = book->cover ? claim_entry() : 0;
    if (!number)
        book->is_full = true;
    if (!number || !heading_send(number, book->cover, subject, stack))
        return NULL;
    if (key)
        remember(number, key);
    return &watch.ledger->entries[number];
}

static struct ledger_entry *overflow_entry(enum ledger_topic topic)
{
    uint64_t key = mix(0, topic + 1);
    struct ledger_entry *entry = find(key) ?: open_entry(&(struct subject){topic}, NULL, key);
    if (!entry)
        watch.ledger->uncounted++;
    return entry;
}

/* One of the first `count`, or NULL if all are taken. */
static ALWAYS_INLINE struct walk_room *take_room(unsigned count)
{
    for (unsigned tried = 0; tried < count; tried++) {
        unsigned at = (favourite_room + tried) % count;
        _Atomic bool *is_taken = &book->rooms[at].is_taken;
        if (!*is_taken && !atomic_exchange_explicit(is_taken, true, memory_order_acquire))
            return &book->rooms[favourite_room = at];
    }
    return NULL;
}

/* The rooms may all be held by threads that wait for the recorder, or for a processor. */
static struct walk_room *await_room(void)
{
    struct walk_room *room;
    for (uint64_t since_ns = 0; !LIKELY(room = take_room(MAX_WALKS)) && heading_wait(&since_ns);)
        continue;
    return room;
}

struct lookup {
    const struct subject *subject;
    struct heading_stack *stack;
    struct ledger_entry *entry;
};

/* Not inlined, or its variables would be on a small stack too. */
static __attribute__((noinline)) void look_up(void *context)
{
    struct lookup *lookup = context;
    struct heading_stack *stack = lookup->stack;
    enum backstay_end end;
    stack->depth = backstay_walk(walker, stack->addresses, LEDGER_MAX_DEPTH, &end);
    if (end != BACKSTAY_END_ROOT)
        stack->depth = 0;
    uint64_t key = stack->depth ? key_of(lookup->subject, stack) : 0;
    struct ledger_entry *entry = key ? find(key) : NULL;
    if (!entry && !book->is_full)
        entry = open_entry(lookup->subject, stack, key);
    lookup->entry = entry ?: overflow_entry(lookup->subject->topic);
}

static ALWAYS_INLINE struct ledger_entry *use_room(struct walk_room *room,
                                                   const struct subject *subject, bool is_aside)
{
    struct lookup lookup = {subject, &room->stack};
    if (is_aside)
        aside_run(&room->stack.aside, look_up, &lookup);
    else
        look_up(&lookup);
    atomic_store_explicit(&room->is_taken, false, memory_order_release);
    return lookup.entry;
}

struct ledger_entry *book_entry(const struct subject *subject)
{
    GATE_PASS(is_open);
    if (!is_open || !book || !book->is_open)
        return NULL;
    struct walk_room *room = aside_is_needed() ? NULL : take_room(INTERRUPTIBLE_WALKS);
    if (LIKELY(room))
        return use_room(room, subject, false);
    uint64_t mask = aside_set_mask(UINT64_MAX);
    room = await_room();
    struct ledger_entry *entry = room ? use_room(room, subject, true) : NULL;
    aside_set_mask(mask);
    return entry;
}
