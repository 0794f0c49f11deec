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

enum { PEEK_BLOCK_SIZE = 1024, PEEK_BLOCK_BITS = 9, PEEK_MOST_READS = 1 << 20 };

struct peek_source {
    /* Reads as far as the memory is there, and returns how many bytes that is. */
    size_t (*read)(void *context, uint64_t address, void *out, size_t size);
    void *context;
};

struct peek {
    struct peek_source source;
    bool has_failed; /* a reader that expected the failure may clear this */
    uint32_t reads_left;
    uint64_t round;
    struct peek_tag {
        uint64_t address, round;
        size_t size;
    } tags[1 << PEEK_BLOCK_BITS];
    uint8_t blocks[1 << PEEK_BLOCK_BITS][PEEK_BLOCK_SIZE];
};

/* Forgets the blocks. A peek is zeroed before its first start. */
void peek_restart(struct peek *peek, struct peek_source source);

/* Keeps them, but forgets any failure and the count of reads. */
void peek_resume(struct peek *peek);

bool peek_bytes(struct peek *peek, uint64_t address, void *out, size_t size);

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
