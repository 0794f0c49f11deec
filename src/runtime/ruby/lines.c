/* A body has an entry for each run of code, and a bit for each word that starts one. The bits come
 * with running counts: for the first words one each, and then for every 512 and every 64. */
#include "runtime/ruby/lines.h"

#include "runtime/ruby/layout.h"

enum {
    INFO_COUNT = 16,
    INFO_TABLE = 24,
    ENTRY_SIZE = 12,

    FIRST_WORDS = 54,
    FIRST_COUNTS_PER_WORD = 9,
    FIRST_COUNT_BITS = 7,
    FIRST_COUNTS_SIZE = 48,

    BLOCK_WORDS = 512,
    BLOCK_COUNT_BITS = 9,
};

struct block {
    uint32_t count_before;
    uint64_t counts_within; /* before each of the words of bits but the first */
    uint64_t bits[BLOCK_WORDS / 64];
};

static uint64_t bit_field(uint64_t word, unsigned index, unsigned bits)
{
    return word >> index * bits & ((1U << bits) - 1);
}

/* How many runs start at that word or before it. */
static uint64_t count_runs(struct peek *peek, uint64_t table, uint64_t index)
{
    if (index < FIRST_WORDS)
        return bit_field(peek_u64(peek, table + index / FIRST_COUNTS_PER_WORD * sizeof(uint64_t)),
                         index % FIRST_COUNTS_PER_WORD, FIRST_COUNT_BITS);
    index -= FIRST_WORDS;
    struct block block;
    peek_bytes(peek, table + FIRST_COUNTS_SIZE + index / BLOCK_WORDS * sizeof block, &block,
               sizeof block);
    unsigned word = index % BLOCK_WORDS / 64;
    return block.count_before +
           (word ? bit_field(block.counts_within, word - 1, BLOCK_COUNT_BITS) : 0) +
           __builtin_popcountll(block.bits[word] << (63 - index % 64));
}

uint32_t ruby_find_line(const struct glimpse *glimpse, uint64_t body, uint64_t index)
{
    struct peek *peek = glimpse->peek;
    uint64_t info = body + ruby_version_of(glimpse)->insns_info;
    uint32_t count = peek_u32(peek, info + INFO_COUNT);
    uint64_t run = count > 1 ? count_runs(peek, peek_u64(peek, info + INFO_TABLE), index) - 1 : 0;
    int32_t line = run < count ? peek_i32(peek, peek_u64(peek, info) + run * ENTRY_SIZE) : 0;
    return line > 0 ? line : 0;
}
