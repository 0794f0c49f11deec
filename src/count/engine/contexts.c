#include "count/engine/contexts.h"

enum {
    FIRST_BUCKETS = 1 << 10,
    SPARSENESS = 4, /* busy contexts that share a bucket take turns through the engine */
    MOST_BUCKETS = (1U << (32 - CONTEXT_HASH_SHIFT)) / sizeof(uint32_t),
    CHUNKS_OF_SPARES =
        COUNTS_SPARE_CONTEXTS / 2 / COUNTS_CONTEXTS_IN_CHUNK, /* the rest is for roots */
};

static uint32_t chunks_within_bound(void)
{
    return howmany(settings.most_contexts, COUNTS_CONTEXTS_IN_CHUNK);
}

static bool add_chunk(struct thread *thread, uint32_t last_allowed)
{
    uint32_t chunk = counts->last_context_chunk;
    do {
        if (chunk >= last_allowed)
            return false;
    } while (!atomic_compare_exchange_weak(&counts->last_context_chunk, &chunk, chunk + 1));
    chunk++;
    uint32_t size = COUNTS_CONTEXTS_IN_CHUNK * counts_context_size(&settings);
    counts->earlier_context_chunks[chunk] = thread->shared->last_context_chunk;
    thread->shared->last_context_chunk = chunk;
    thread->contexts.next = chunk * size;
    thread->contexts.end = (chunk + 1) * size;
    return true;
}

static void put_first(const struct fast_state *fast, uint32_t offset)
{
    struct call_context *context = context_at(offset);
    uint32_t *bucket = context_bucket(fast, context->parent, context->site, context->function);
    context->next = *bucket;
    *bucket = offset;
}

static void set_buckets(struct thread *thread, size_t count)
{
    struct fast_state *fast = thread->fast;
    fast->buckets = thread->contexts.buckets = xcalloc(count, sizeof *fast->buckets);
    fast->bucket_mask = (count - 1) * sizeof *fast->buckets;
}

/* Goes by chunks, and so through memory in order. */
static void grow_buckets(struct thread *thread)
{
    struct fast_state *fast = thread->fast;
    size_t count = fast->bucket_mask / sizeof *fast->buckets + 1;
    if (thread->contexts.count < count / SPARSENESS || count == MOST_BUCKETS)
        return;
    free(fast->buckets);
    set_buckets(thread, MIN(count * 4, MOST_BUCKETS));
    uint32_t size = counts_context_size(&settings);
    for (uint32_t chunk = thread->shared->last_context_chunk; chunk;
         chunk = counts->earlier_context_chunks[chunk]) {
        for (uint32_t i = 0; i < COUNTS_CONTEXTS_IN_CHUNK; i++) {
            uint32_t offset = (chunk * COUNTS_CONTEXTS_IN_CHUNK + i) * size;
            if (context_at(offset)->parent)
                put_first(fast, offset);
        }
    }
}

/* There must be room. */
static uint32_t add(struct thread *thread, uint32_t parent, uint32_t site, uint32_t function)
{
    uint32_t offset = thread->contexts.next;
    thread->contexts.next += counts_context_size(&settings);
    thread->contexts.count++;
    struct call_context *context = context_at(offset);
    context->parent = parent;
    context->site = site;
    atomic_thread_fence(memory_order_release);
    context->function = function;
    if (parent)
        put_first(thread->fast, offset);
    grow_buckets(thread);
    return offset;
}

/* What is found comes first in its bucket, where translated code will see it. 0 if it is new. */
static uint32_t find(const struct fast_state *fast, uint32_t parent, uint32_t site,
                     uint32_t function)
{
    for (uint32_t *link = context_bucket(fast, parent, site, function); *link;
         link = &context_at(*link)->next) {
        uint32_t offset = *link;
        const struct call_context *context = context_at(offset);
        if (context->parent == parent && context->site == site && context->function == function) {
            *link = context->next;
            put_first(fast, offset);
            return offset;
        }
    }
    return 0;
}

static bool has_room(struct thread *thread, uint32_t last_allowed_chunk)
{
    return thread->contexts.next < thread->contexts.end || add_chunk(thread, last_allowed_chunk);
}

uint32_t contexts_child(struct thread *thread, uint32_t parent, uint32_t site, uint32_t function)
{
    struct thread_contexts *contexts = &thread->contexts;
    uint32_t found = find(thread->fast, parent, site, function);
    if (found)
        return found;
    contexts->is_full = contexts->is_full || !has_room(thread, chunks_within_bound());
    if (!contexts->is_full)
        return add(thread, parent, site, function);
    parent = contexts->unplaced[thread_collects(thread)];
    found = find(thread->fast, parent, 0, function);
    if (found)
        return found;
    return has_room(thread, chunks_within_bound() + CHUNKS_OF_SPARES)
               ? add(thread, parent, 0, function)
               : parent;
}

void contexts_begin(struct thread *thread)
{
    struct thread_contexts *contexts = &thread->contexts;
    *contexts = (struct thread_contexts){0};
    thread->fast->contexts = counts->contexts;
    set_buckets(thread, FIRST_BUCKETS);
    contexts->is_full = !add_chunk(thread, chunks_within_bound());
    if (contexts->is_full && !add_chunk(thread, COUNTS_CONTEXT_CHUNKS - 1)) {
        connection_note(SIGN_NO_THREAD_ROOM);
        return;
    }
    for (int collects = 0; collects < 2; collects++) {
        contexts->roots[collects] =
            add(thread, 0, 0, collects ? FUNCTION_ROOT : FUNCTION_IGNORED_ROOT);
        contexts->unplaced[collects] = add(thread, contexts->roots[collects], 0, FUNCTION_UNPLACED);
    }
}

void contexts_switch(struct thread *thread, uint32_t context)
{
    struct fast_state *fast = thread->fast;
    context_at(fast->context)->events[COUNT_INSTRUCTIONS] += fast->uncharged;
    fast->uncharged = 0;
    fast->context = context;
}
