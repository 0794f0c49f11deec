/* The bytes of --fixed-random. They are for repeating a count, and good for nothing secret. */
#pragma once

#include "base/hash.h"
#include "count/engine/thread.h"

static inline uint64_t random_next(struct thread *thread)
{
    uint64_t value = hash_number(++thread->random);
    value = hash_number(value ^ value >> 31);
    return value ^ value >> 29;
}

static inline void random_fill(struct thread *thread, void *bytes, size_t size)
{
    for (size_t done = 0; done < size; done += sizeof(uint64_t))
        memcpy((uint8_t *)bytes + done, &(uint64_t){random_next(thread)},
               MIN(size - done, sizeof(uint64_t)));
}
