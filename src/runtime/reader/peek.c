#include "runtime/reader/peek.h"

#include "base/hash.h"

/* What a fetch counts as, so that a cycle through more blocks than are kept ends as soon. */
enum { READS_PER_FETCH = 32 };

static void forget_blocks(struct peek *peek)
{
    peek->count = 0;
    peek->latest = NULL;
    memset(peek->index, 0, sizeof peek->index);
}

void peek_restart(struct peek *peek, struct peek_source source)
{
    peek->source = source;
    forget_blocks(peek);
    peek_resume(peek);
}

void peek_resume(struct peek *peek)
{
    peek->has_failed = false;
    peek->reads_left = PEEK_MOST_READS;
}

/* The block's entry in the index, or the empty one where it belongs. */
static uint16_t *find_entry(struct peek *peek, uint64_t start)
{
    size_t at = hash_number(start / PEEK_BLOCK_SIZE) >> (64 - PEEK_INDEX_BITS);
    while (peek->index[at] && peek->tags[peek->index[at] - 1].address != start)
        at = (at + 1) % COUNT_OF(peek->index);
    return &peek->index[at];
}

static void keep_block(struct peek *peek, uint64_t start, size_t size)
{
    peek->tags[peek->count] = (struct peek_tag){start, size};
    *find_entry(peek, start) = ++peek->count;
}

void peek_restart_alike(struct peek *peek, struct peek_source source)
{
    size_t count = 0;
    for (const struct peek_tag *tag = peek->tags; tag < peek->tags + peek->count; tag++)
        if (tag->is_used && tag->size == PEEK_BLOCK_SIZE)
            peek->pieces[count++] = (struct iovec){(void *)tag->address, PEEK_BLOCK_SIZE};
    peek_restart(peek, source);
    if (!count || !source.gather)
        return;
    count = source.gather(source.context, peek->pieces, count, peek->blocks) / PEEK_BLOCK_SIZE;
    for (size_t i = 0; i < count; i++)
        keep_block(peek, (uint64_t)peek->pieces[i].iov_base, PEEK_BLOCK_SIZE);
}

/* Returns the block's number. */
static size_t fetch(struct peek *peek, uint64_t start)
{
    size_t entry = *find_entry(peek, start);
    if (entry)
        return entry - 1;
    if (peek->count == PEEK_MOST_BLOCKS)
        forget_blocks(peek);
    peek->reads_left -= MIN(peek->reads_left, READS_PER_FETCH);
    uint8_t *block = peek->blocks[peek->count];
    keep_block(peek, start, peek->source.read(peek->source.context, start, block, PEEK_BLOCK_SIZE));
    return peek->count - 1;
}

/* Points to the byte at the address, and says how many its block has from there on. */
static size_t locate(struct peek *peek, uint64_t address, const uint8_t **bytes)
{
    uint64_t offset = address % PEEK_BLOCK_SIZE, start = address - offset;
    if (!peek->reads_left || !start)
        return 0;
    peek->reads_left--;
    size_t number = fetch(peek, start);
    struct peek_tag *tag = &peek->tags[number];
    tag->is_used = true;
    peek->latest_address = start;
    peek->latest = tag->size == PEEK_BLOCK_SIZE ? peek->blocks[number] : NULL;
    *bytes = peek->blocks[number] + offset;
    return tag->size - MIN(offset, tag->size);
}

bool peek_any_block(struct peek *peek, uint64_t address, void *out, size_t size)
{
    const uint8_t *bytes;
    for (size_t done = 0, count; done < size; done += count) {
        count = locate(peek, address + done, &bytes);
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
