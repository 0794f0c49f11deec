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
    peek->round++;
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

/* Leaves the tags of the whole blocks that were read, by address. Most are in order already. */
static size_t sort_used_tags(struct peek *peek)
{
    size_t count = 0;
    for (size_t i = 0; i < peek->count; i++) {
        struct peek_tag tag = peek->tags[i];
        if (!tag.is_used || tag.size < PEEK_BLOCK_SIZE)
            continue;
        size_t at = count++;
        for (; at && peek->tags[at - 1].address > tag.address; at--)
            peek->tags[at] = peek->tags[at - 1];
        peek->tags[at] = tag;
    }
    return count;
}

/* The kernel takes longer to find a piece than to copy it, so neighbours are joined. */
static size_t list_pieces(struct peek *peek, size_t tag_count)
{
    size_t count = 0;
    for (size_t i = 0; i < tag_count; i++) {
        uint64_t address = peek->tags[i].address;
        if (!i || address != peek->tags[i - 1].address + PEEK_BLOCK_SIZE)
            peek->pieces[count++] = (struct iovec){(void *)address, 0};
        peek->pieces[count - 1].iov_len += PEEK_BLOCK_SIZE;
    }
    return count;
}

void peek_restart_alike(struct peek *peek, struct peek_source source)
{
    size_t count = source.gather ? list_pieces(peek, sort_used_tags(peek)) : 0;
    size_t size = count ? source.gather(source.context, peek->pieces, count, peek->blocks) : 0;
    peek_restart(peek, source);
    for (size_t i = 0; i < size / PEEK_BLOCK_SIZE; i++)
        keep_block(peek, peek->tags[i].address, PEEK_BLOCK_SIZE);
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
