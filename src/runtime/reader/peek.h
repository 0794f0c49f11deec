/* Reads small things from memory that may be anything: another process's, half-built or scribbled
 * over. It fetches a block at a time, and keeps blocks until it is restarted. No allocation, no
 * locks.
 *
 * A read that fails gives zeros and sets `has_failed`, so a reader can follow several pointers and
 * check once. Reads are counted too: a loop that goes round a cycle fails in the end. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/uio.h>

#include "base/macros.h"

enum {
    /* The kernel takes as long to fetch a few bytes as the smallest page. */
    PEEK_BLOCK_SIZE = 4096,
    PEEK_MOST_BLOCKS = 256,
    PEEK_INDEX_BITS = 10,
    PEEK_MOST_READS = 1 << 20,
};

struct peek_source {
    /* Reads as far as the memory is there, and returns how many bytes that is. */
    size_t (*read)(void *context, uint64_t address, void *out, size_t size);
    void *context;
    /* May be NULL. Likewise for several pieces, which it puts one after the other. */
    size_t (*gather)(void *context, const struct iovec *pieces, size_t count, void *out);
};

struct peek {
    struct peek_source source;
    bool has_failed; /* a reader that expected the failure may clear this */
    uint32_t reads_left;
    uint64_t round;          /* how often it has been started */
    uint64_t latest_address; /* of the whole block that was read last, */
    const uint8_t *latest;   /* unless this is NULL */

    size_t count;
    uint16_t index[1 << PEEK_INDEX_BITS]; /* by a hash of its address, one more than a block's */
    struct peek_tag {
        uint64_t address;
        uint32_t size;
        bool is_used;
    } tags[PEEK_MOST_BLOCKS];
    struct iovec pieces[PEEK_MOST_BLOCKS];
    uint8_t blocks[PEEK_MOST_BLOCKS][PEEK_BLOCK_SIZE];
};

/* Forgets the blocks. A peek is zeroed before its first start. */
void peek_restart(struct peek *peek, struct peek_source source);

/* The same, for a round that is likely to read what the last one did. If the source can gather,
 * those blocks are fetched anew at once, at a third of the cost. */
void peek_restart_alike(struct peek *peek, struct peek_source source);

/* Keeps them, but forgets any failure and the count of reads. */
void peek_resume(struct peek *peek);

/* For peek_bytes alone. */
bool peek_any_block(struct peek *peek, uint64_t address, void *out, size_t size);

static inline bool peek_bytes(struct peek *peek, uint64_t address, void *out, size_t size)
{
    uint64_t offset = address - peek->latest_address;
    if (!LIKELY(peek->latest && peek->reads_left && size <= PEEK_BLOCK_SIZE &&
                offset <= PEEK_BLOCK_SIZE - size))
        return peek_any_block(peek, address, out, size);
    peek->reads_left--;
    memcpy(out, peek->latest + offset, size);
    return true;
}

/* A text that ends with a zero, cut to fit. `out` always ends with one. */
bool peek_text(struct peek *peek, uint64_t address, char *out, size_t room);

#define PEEK_NUMBER(name, type)                                                                    \
    static inline type name(struct peek *peek, uint64_t address)                                   \
    {                                                                                              \
        type number;                                                                               \
        peek_bytes(peek, address, &number, sizeof number);                                         \
        return number;                                                                             \
    }

PEEK_NUMBER(peek_u8, uint8_t)
PEEK_NUMBER(peek_u16, uint16_t)
PEEK_NUMBER(peek_u32, uint32_t)
PEEK_NUMBER(peek_i32, int32_t)
PEEK_NUMBER(peek_u64, uint64_t)
