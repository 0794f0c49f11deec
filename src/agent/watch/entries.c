#include "agent/watch/entries.h"

#include <backstay.h>

#include "agent/common/footprint.h"
#include "agent/sampler/interpreters.h"
#include "agent/watch/files.h"
#include "agent/watch/notice.h"
#include "arch/host.h"
#include "base/hash.h"
#include "lib/extent.h"

enum {
    BUCKET_BITS = 19,
    LONGEST_CHAIN = 1024, /* far above a true one; the program may have tied one into a loop */
    MAX_WALKS = 256,
    INTERRUPTIBLE_WALKS = MAX_WALKS / 2,       /* a handler that jumps away keeps its workspace */
    PAGES_FOR_STACKS = LEDGER_PAGES / 32 * 31, /* the rest is for overflows */
};

/* This process's entries, by their keys.
 * Zeroed, it is closed and empty. So it is in the child of a fork that ran no handlers, which must
 * not add to its parent's entries. */
static struct table {
    bool is_open;
    _Atomic bool is_full;
    _Atomic uint32_t peak_entry, fresh;
    _Atomic uint32_t buckets[1 << BUCKET_BITS];
    struct workspace {
        _Atomic bool is_taken;
        struct walked_stack stack;
    } workspaces[MAX_WALKS];
} * table;

static struct backstay *walker;
static _Atomic uint32_t pages_end; /* of those that this process has ever claimed */
static _Thread_local unsigned favourite_workspace;

static void after_fork_in_child(void)
{
    KEEP_ERRNO;
    if (!process_is_recorded())
        return;
    watch_wipe(table, sizeof *table);
    table->is_open = true;
}

bool entries_start(void)
{
    /* A zero return address is also what a wrong rule finds, which only the recorder can tell. */
    walker = backstay_new(&(struct backstay_options){
        sizeof(struct backstay_options), BACKSTAY_INSIDE_CALLS | BACKSTAY_DOUBT_ZERO, MAX_WALKS});
    if (walker)
        footprint_add(walker, backstay_extent(walker));
    table = walker ? watch_reserve(sizeof *table) : NULL;
    if (table)
        table->is_open = pthread_atfork(NULL, NULL, after_fork_in_child) == 0;
    return table && table->is_open;
}

void entries_stop(struct ledger *ledger)
{
    footprint_trim(ledger->entries + (size_t)pages_end * LEDGER_PAGE_ENTRIES, ledger + 1);
    if (table)
        footprint_unmap(table, sizeof *table);
    if (walker)
        footprint_unmap(walker, backstay_extent(walker));
}

/* Returns 0 if all are taken. */
static uint32_t claim_page(void)
{
    uint32_t limit = table->is_full ? LEDGER_PAGES : PAGES_FOR_STACKS;
    uint32_t page = mailbox_claim_bit(watch.ledger->taken, 0, limit);
    for (uint32_t end = pages_end; page && end <= page;)
        atomic_compare_exchange_weak(&pages_end, &end, page + 1);
    return page;
}

/* A zeroed one, or 0. */
static uint32_t claim_entry(void)
{
    for (;;) {
        uint32_t fresh = table->fresh, page = fresh % LEDGER_PAGE_ENTRIES ? 0 : claim_page();
        uint32_t number = page ? page * LEDGER_PAGE_ENTRIES : fresh;
        if (!page && fresh % LEDGER_PAGE_ENTRIES == 0)
            return 0;
        if (atomic_compare_exchange_strong(&table->fresh, &fresh, number + 1)) {
            watch.ledger->entries[number] = (struct ledger_entry){0};
            return number;
        }
        if (page)
            ledger_free_page(watch.ledger, page);
    }
}

struct ledger_entry *entries_peak(void)
{
    return &watch.ledger->entries[table->peak_entry];
}

static _Atomic uint32_t *bucket_of(uint64_t key)
{
    return &table->buckets[key >> (64 - BUCKET_BITS)];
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

/* Once a library is unloaded, the same addresses may be another's. */
static uint64_t key_of(const struct watched_call *call, const struct walked_stack *stack)
{
    uint64_t key = hash_mix(call->kind + 1, (uint64_t)process.unload_count << 32);
    key = hash_mix(hash_mix(key, this_thread.tid), (uintptr_t)call->name);
    key = hash_mix(key, call->has_file ? files_key(call->fd) : 0);
    if (call->lock.place)
        key = hash_mix(hash_mix(key, call->lock.address), (uintptr_t)call->taker);
    /* Two chains, which the processor works on at once. */
    uint64_t other = stack->depth % 2 ? hash_mix(0, (uintptr_t)stack->addresses[0]) : 0;
    for (size_t i = stack->depth % 2; i < stack->depth; i += 2) {
        key = hash_mix(key, (uintptr_t)stack->addresses[i]);
        other = hash_mix(other, (uintptr_t)stack->addresses[i + 1]);
    }
    return hash_mix(hash_mix(key, 0), other);
}

/* With a key of 0 it is used once. Without a stack it is an overflow. */
static struct ledger_entry *new_entry(const struct watched_call *call, struct walked_stack *stack,
                                      uint64_t key)
{
    KEEP_ERRNO;
    if (!table->peak_entry)
        atomic_compare_exchange_strong(&table->peak_entry, &(uint32_t){0}, claim_entry());
    uint32_t number = table->peak_entry ? claim_entry() : 0;
    if (!number)
        table->is_full = true;
    if (!number || !notice_send(number, table->peak_entry, call, stack))
        return NULL;
    if (key)
        remember(number, key);
    return &watch.ledger->entries[number];
}

static struct ledger_entry *overflow_entry(enum ledger_kind kind)
{
    uint64_t key = hash_mix(0, kind + 1);
    struct ledger_entry *entry = find(key) ?: new_entry(&(struct watched_call){kind}, NULL, key);
    if (!entry)
        watch.ledger->uncounted++;
    return entry;
}

/* One of the first `count`, or NULL if all are taken. */
static ALWAYS_INLINE struct workspace *take_workspace(unsigned count)
{
    for (unsigned tried = 0; tried < count; tried++) {
        unsigned at = (favourite_workspace + tried) % count;
        _Atomic bool *is_taken = &table->workspaces[at].is_taken;
        if (!*is_taken && !atomic_exchange_explicit(is_taken, true, memory_order_acquire))
            return &table->workspaces[favourite_workspace = at];
    }
    return NULL;
}

/* The workspaces may all be held by threads that wait for the recorder, or for a processor. */
static struct workspace *await_workspace(void)
{
    struct workspace *workspace;
    for (uint64_t since_ns = 0;
         !LIKELY(workspace = take_workspace(MAX_WALKS)) && notice_wait(&since_ns);)
        continue;
    return workspace;
}

struct lookup {
    const struct watched_call *call;
    struct walked_stack *stack;
    uint64_t sp; /* on the thread's own stack */
    struct ledger_entry *entry;
};

/* Adds the calls that interpreters are running. If there are any, the stack must go as a capture:
 * only the recorder can tell where they belong in it. */
static __attribute__((noinline)) uint64_t add_interpreted_calls(const struct lookup *lookup,
                                                                uint64_t key)
{
    KEEP_ERRNO;
    struct registers registers = {0};
    registers_set(host_arch, &registers, host_arch->sp, lookup->sp);
    AUTO(interpreters_release) struct own_glimpse glimpse = interpreters_glimpse(&registers, true);
    if (glimpse.room && glimpse_is_empty(glimpse.bytes))
        return key;
    lookup->stack->depth = 0;
    for (size_t at = 0; at < glimpse.bytes.size; at += sizeof key)
        key = hash_mix(key, *(const uint64_t *)(glimpse.bytes.bytes + at));
    return glimpse.room ? key : 0;
}

/* Not inlined, or its variables would be on a small stack too. */
static __attribute__((noinline)) void look_up(void *context)
{
    struct lookup *lookup = context;
    struct walked_stack *stack = lookup->stack;
    enum backstay_end end;
    stack->depth = backstay_walk(walker, stack->addresses, LEDGER_MAX_DEPTH, &end);
    stack->is_broken = end != BACKSTAY_END_ROOT;
    if (stack->is_broken)
        stack->depth = 0;
    uint64_t key = stack->depth ? key_of(lookup->call, stack) : 0;
    if (key && interpreters_are_present())
        key = add_interpreted_calls(lookup, key);
    struct ledger_entry *entry = key ? find(key) : NULL;
    if (!entry && !table->is_full)
        entry = new_entry(lookup->call, stack, key);
    lookup->entry = entry ?: overflow_entry(lookup->call->kind);
}

static ALWAYS_INLINE struct ledger_entry *
use_workspace(struct workspace *workspace, const struct watched_call *call, bool is_aside)
{
    struct lookup lookup = {call, &workspace->stack, (uintptr_t)&lookup};
    if (is_aside)
        aside_run(&workspace->stack.aside, look_up, &lookup);
    else
        look_up(&lookup);
    atomic_store_explicit(&workspace->is_taken, false, memory_order_release);
    return lookup.entry;
}

struct ledger_entry *entries_find(const struct watched_call *call)
{
    GATE_PASS(is_open);
    if (!is_open || !table || !table->is_open)
        return NULL;
    struct workspace *workspace = aside_is_needed() ? NULL : take_workspace(INTERRUPTIBLE_WALKS);
    if (LIKELY(workspace))
        return use_workspace(workspace, call, false);
    uint64_t mask = aside_set_mask(UINT64_MAX);
    workspace = await_workspace();
    struct ledger_entry *entry = workspace ? use_workspace(workspace, call, true) : NULL;
    aside_set_mask(mask);
    return entry;
}
