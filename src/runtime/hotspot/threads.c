#include "runtime/hotspot/threads.h"

enum { MOST_THREADS = 1 << 16 };

struct jvm_thread {
    uint64_t address, stack_end, stack_size;
};

static void list_threads(struct jvm_threads *threads, const struct jvm_layout *layout,
                         struct peek *peek)
{
    uint64_t list = peek_u64(peek, layout->global.threads);
    uint64_t items = peek_u64(peek, list + layout->threads.items);
    uint64_t count = peek_u32(peek, list + layout->threads.length);
    threads->all.count = 0;
    for (uint64_t i = 0; i < MIN(count, MOST_THREADS); i++) {
        uint64_t thread = peek_u64(peek, items + i * ARCH_WORD_SIZE);
        vector_push(&threads->all,
                    (struct jvm_thread){thread, peek_u64(peek, thread + layout->thread.stack_end),
                                        peek_u64(peek, thread + layout->thread.stack_size)});
    }
}

static uint64_t find_among_listed(const struct jvm_threads *threads,
                                  const struct jvm_layout *layout, struct peek *peek, uint64_t sp)
{
    VECTOR_EACH(thread, &threads->all) {
        uint64_t anchor = thread->address + layout->thread.anchor;
        if (thread->stack_end - sp <= thread->stack_size &&
            peek_u64(peek, anchor + layout->anchor.sp) == sp)
            return peek_u64(peek, anchor + layout->anchor.fp);
    }
    return 0;
}

uint64_t jvm_threads_find_fp(struct jvm_threads *threads, const struct jvm_layout *layout,
                             struct peek *peek, uint64_t sp)
{
    uint64_t fp = find_among_listed(threads, layout, peek, sp);
    if (fp)
        return fp;
    list_threads(threads, layout, peek);
    return find_among_listed(threads, layout, peek, sp);
}
