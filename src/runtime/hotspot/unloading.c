#include "runtime/hotspot/unloading.h"

#include "base/clock.h"

enum { MOST_COUNTERS = 4096 };

static const uint64_t quiet_ns = 2 * SECOND;

/* The address of one of the counters that jstat shows, or 0. */
static uint64_t find_counter(const struct jvm_layout *layout, struct peek *peek, const char *name)
{
    uint64_t list = peek_u64(peek, layout->global.counters);
    if (!list)
        return 0;
    uint64_t entry = list + peek_u32(peek, list + layout->counters.items);
    uint32_t count = peek_u32(peek, list + layout->counters.length);
    for (uint32_t i = 0; i < MIN(count, MOST_COUNTERS); i++) {
        char found[64];
        peek_text(peek, entry + peek_u32(peek, entry + layout->counter.name), found, sizeof found);
        if (strcmp(found, name) == 0)
            return entry + peek_u32(peek, entry + layout->counter.value);
        entry += peek_u32(peek, entry + layout->counter.size);
    }
    return 0;
}

bool unloading_init(struct unloading *unloading, const struct jvm_layout *layout, struct peek *peek)
{
    uint64_t heap = peek_u64(peek, layout->global.java_heap);
    *unloading = (struct unloading){heap + layout->collection_count,
                                    find_counter(layout, peek, "java.cls.unloadedClasses")};
    unloading->unloads_at = unloading->unloads_at ?: unloading->collections_at;
    return heap;
}

/* A peek may have an older count than the last that was seen. */
static void note_unloads(struct unloading *unloading, uint32_t count)
{
    if (count <= unloading->unloads)
        return;
    unloading->unloads = count;
    unloading->unloaded_ns = clock_now_ns();
}

bool unloading_update(struct unloading *unloading, struct peek *peek)
{
    peek->has_failed = false;
    uint32_t collections = peek_u32(peek, unloading->collections_at);
    note_unloads(unloading, peek_u32(peek, unloading->unloads_at));
    if (!peek->has_failed)
        unloading->collections = collections;
    return !peek->has_failed;
}

bool unloading_has_spared(struct unloading *unloading, const struct peek *peek, uint64_t time_ns)
{
    uint32_t count = 0;
    peek->source.read(peek->source.context, unloading->unloads_at, &count, sizeof count);
    note_unloads(unloading, count);
    return unloading->unloaded_ns < time_ns;
}

bool unloading_is_rare(const struct unloading *unloading, uint64_t time_ns)
{
    return !unloading->unloads || unloading->unloaded_ns + quiet_ns < time_ns;
}
