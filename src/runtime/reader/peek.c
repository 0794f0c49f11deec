#include "runtime/reader/peek.h"

#include <string.h>

#include "base/hash.h"
#include "base/macros.h"

void peek_restart(struct peek *peek, struct peek_source source)
{
    peek->source = source;
    peek->round++;
    peek_resume(peek);
}

void peek_resume(struct peek *peek)
{
    peek->has_failed = false;
    peek->reads_left = PEEK_MOST_READS;
}

/* Points to the byte at the address, and says how many its block has from there on. */
static size_t fetch(struct peek *peek, uint64_t address, const uint8_t **bytes)
{
    uint64_t offset = address % PEEK_BLOCK_SIZE, start = address - offset;
    size_t slot = hash_number(start / PEEK_BLOCK_SIZE) >> (64 - PEEK_BLOCK_BITS);
    struct peek_tag *tag = &peek->tags[slot];
    if (!peek->reads_left || !start)
        return 0;
    peek->reads_left--;
    if (tag->round != peek->round || tag->address != start)
        *tag = (struct peek_tag){
            start, peek->round,
            peek->source.read(peek->source.context, start, peek->blocks[slot], PEEK_BLOCK_SIZE)};
    *bytes = peek->blocks[slot] + offset;
    return tag->size - MIN(offset, tag->size);
}

bool peek_bytes(struct peek *peek, uint64_t address, void *out, size_t size)
{
    const uint8_t *bytes;
    for (size_t done = 0, count; done < size; done += count) {
        count = fetch(peek, address + done, &bytes);
        if (!count) {
            memset(out, 0, size);
            peek->has_failed = true;
            return false;
        }
        count = MIN(count, size - done);
        memcpy((uint8_t *)out + done, bytes, count);
    }
    return true;
}

bool peek_text(struct peek *peek, uint64_t address, char *out, size_t room)
{
    size_t size = 0;
    while (size + 1 < room && peek_bytes(peek, address + size, out + size, 1) && out[size])
        size++;
    out[size] = '\0';
    return !peek->has_failed;
}
