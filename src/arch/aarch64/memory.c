/* The A64 instructions that load and store. */
#include "arch/aarch64/groups.h"

enum { WORD = ARCH_WORD_SIZE };

/* What is moved between one register and memory. */
struct item {
    unsigned size;
    bool is_load, is_vector, is_signed;
};

static bool moves_vectors(uint32_t word)
{
    return a64_bits(word, 26, 1);
}

/* Processors differ in what a register holds that one instruction writes twice. */
static void forget_if_written(const struct emitter *out, uint8_t reg)
{
    for (unsigned i = 0; i < out->instruction->effect_count; i++)
        if (out->effects[i].kind == EFFECT_LOAD && out->effects[i].reg == reg)
            emit_clobber(out, reg);
}

static void transfer(const struct emitter *out, struct item item, unsigned number, struct sum place)
{
    uint8_t reg = item.is_vector ? a64_vector(number) : a64_or_zero(number, 0);
    bool is_wide = item.size > WORD && reg != REGISTER_NONE; /* its low half is what is tracked */
    unsigned size = is_wide ? WORD : item.size;
    if (item.is_load && reg != REGISTER_NONE) {
        forget_if_written(out, reg);
        emit_sized(out, EFFECT_LOAD, reg, place, size)->is_signed = item.is_signed;
    }
    if (!item.is_load)
        emit_sized(out, EFFECT_STORE, reg, place, size);
    if (!item.is_load && is_wide)
        emit(out, EFFECT_STORE, REGISTER_NONE, sum_plus(place, WORD));
}

/* How most encodings number the ways to use an offset. */
enum indexing { AFTER = 1, BEFORE = 3 };

static struct sum indexed(uint32_t word, unsigned indexing, int64_t offset)
{
    return sum_of(a64_or_sp(word, A64_RN), indexing == AFTER ? 0 : offset);
}

static bool write_back(const struct emitter *out, uint32_t word, unsigned indexing, int64_t offset)
{
    uint8_t base = a64_or_sp(word, A64_RN);
    if (indexing == AFTER || indexing == BEFORE) {
        forget_if_written(out, base);
        emit(out, EFFECT_SET, base, sum_of(base, offset));
    }
    return true;
}

static unsigned single_size(uint32_t word)
{
    return 1 << (word >> 30) << (moves_vectors(word) && a64_bits(word, 23, 1) ? 4 : 0);
}

static bool single(const struct emitter *out, uint32_t word, struct sum place)
{
    bool is_vector = moves_vectors(word), is_signed = !is_vector && a64_bits(word, 23, 1);
    struct item item = {single_size(word), is_signed || a64_bits(word, 22, 1), is_vector,
                        is_signed};
    if (is_signed && item.size == WORD)
        return !a64_bits(word, 22, 1); /* a prefetch */
    transfer(out, item, a64_or_sp(word, A64_RD), place);
    return item.size <= 2 * WORD;
}

static bool single_scaled(const struct emitter *out, uint32_t word)
{
    return single(out, word, indexed(word, 0, (int64_t)a64_bits(word, 10, 12) * single_size(word)));
}

static bool single_unscaled(const struct emitter *out, uint32_t word)
{
    unsigned indexing = a64_bits(word, 10, 2);
    int64_t offset = a64_signed_bits(word, 12, 9);
    return single(out, word, indexed(word, indexing, offset)) &&
           write_back(out, word, indexing, offset);
}

static bool single_by_register(const struct emitter *out, uint32_t word)
{
    return single(out, word,
                  (struct sum){a64_or_sp(word, A64_RN), a64_or_zero(word, A64_RM),
                               a64_bits(word, 12, 1) ? single_size(word) % 32 : 1});
}

static bool literal(const struct emitter *out, uint32_t word)
{
    enum { SIGNED = 2, PREFETCH };
    unsigned form = word >> 30;
    bool is_signed = form == SIGNED && !moves_vectors(word);
    if (form != PREFETCH)
        transfer(out,
                 (struct item){is_signed ? 4 : 4 << form, true, moves_vectors(word), is_signed},
                 a64_or_sp(word, A64_RD),
                 sum_of(REGISTER_NONE, out->address + a64_signed_bits(word, 5, 19) * A64_SIZE));
    return form != PREFETCH || !moves_vectors(word);
}

static bool pair(const struct emitter *out, uint32_t word)
{
    enum { SIGNED_OR_TAGGED = 1, RESERVED = 3 };
    unsigned form = word >> 30, indexing = a64_bits(word, 23, 2);
    struct item item = {4 << form, a64_bits(word, 22, 1), moves_vectors(word)};
    bool is_special = form == SIGNED_OR_TAGGED && !item.is_vector;
    item.is_signed = is_special && item.is_load;
    if (!item.is_vector && (item.is_signed || !is_special))
        item.size = 4 << form / 2;
    int64_t offset = a64_signed_bits(word, 15, 7) * (is_special && !item.is_load ? 16 : item.size);
    struct sum place = indexed(word, indexing, offset);
    bool is_base_first = a64_or_sp(word, A64_RD) == place.base && item.is_load;
    if (!is_base_first)
        transfer(out, item, a64_or_sp(word, A64_RD), place);
    transfer(out, item, a64_or_sp(word, A64_RT2), sum_plus(place, item.size));
    if (is_base_first)
        transfer(out, item, a64_or_sp(word, A64_RD), place);
    return form != RESERVED && write_back(out, word, indexing, offset);
}

static void overwrite(const struct emitter *out, uint32_t word, unsigned size)
{
    emit_sized(out, EFFECT_STORE, REGISTER_NONE, indexed(word, 0, 0), size);
}

/* Exclusive and ordered accesses, and compare and swap. */
static bool synchronize(const struct emitter *out, uint32_t word)
{
    bool is_ordered = a64_bits(word, 23, 1), is_double = a64_bits(word, 21, 1);
    bool swaps = is_double && (is_ordered || !(word >> 31));
    bool is_pair = is_double && !is_ordered;
    if (a64_bits(word, 22, 1) && !swaps) {
        emit_clobber(out, a64_or_zero(word, A64_RD));
        emit_clobber(out, is_pair ? a64_or_zero(word, A64_RT2) : REGISTER_NONE);
        return true;
    }
    overwrite(out, word, is_pair ? WORD << a64_bits(word, 30, 1) : 1 << (word >> 30));
    if (swaps || !is_ordered)
        emit_clobber(out, a64_or_zero(word, A64_RM));
    if (swaps && is_pair)
        emit_clobber(out, a64_or_zero(word | 1 << A64_RM, A64_RM));
    return true;
}

static bool atomic(const struct emitter *out, uint32_t word)
{
    enum { SWAP = 8, LOAD_ACQUIRE = 12 };
    unsigned operation = a64_bits(word, 12, 4);
    if (operation <= SWAP)
        overwrite(out, word, 1 << (word >> 30));
    emit_clobber(out, a64_or_zero(word, A64_RD));
    return operation <= SWAP || operation == LOAD_ACQUIRE;
}

static bool load_authenticated(const struct emitter *out, uint32_t word)
{
    emit_clobber(out, a64_or_zero(word, A64_RD));
    emit_clobber(out, a64_bits(word, 11, 1) ? a64_or_sp(word, A64_RN) : REGISTER_NONE);
    return true;
}

static bool access_tags(const struct emitter *out, uint32_t word)
{
    unsigned indexing = a64_bits(word, 10, 2);
    if (!indexing && a64_bits(word, 22, 1))
        emit_clobber(out, a64_or_zero(word, A64_RD));
    return write_back(out, word, indexing, a64_signed_bits(word, 12, 9) * 16);
}

/* The processor's own memcpy and memset. */
static bool copy_or_fill(const struct emitter *out, uint32_t word)
{
    enum { FILL = 3 };
    emit_clobber(out, a64_or_zero(word, A64_RD));
    emit_clobber(out, a64_or_zero(word, A64_RN));
    emit_clobber(out, a64_bits(word, 22, 2) == FILL ? REGISTER_NONE : a64_or_zero(word, A64_RM));
    return true;
}

/* Moves `size` bytes for each of a run of vector registers. */
static bool structures(const struct emitter *out, uint32_t word, unsigned count, unsigned size,
                       bool is_verbatim)
{
    struct item item = {size, a64_bits(word, 22, 1), true};
    uint8_t base = a64_or_sp(word, A64_RN), step = a64_or_zero(word, A64_RM);
    for (unsigned i = 0; i < count; i++) {
        if (is_verbatim)
            transfer(out, item, a64_or_sp(word, A64_RD) + i, sum_of(base, (int64_t)i * size));
        else if (item.is_load)
            emit_clobber(out, a64_vector(a64_or_sp(word, A64_RD) + i));
    }
    if (!is_verbatim && !item.is_load)
        overwrite(out, word, count * size);
    if (a64_bits(word, 23, 1))
        emit(out, EFFECT_SET, base,
             (struct sum){base, step, 1, step == REGISTER_NONE ? count * size : 0});
    return count;
}

static bool whole_structures(const struct emitter *out, uint32_t word)
{
    static const uint8_t counts[16] = {4, [2] = 4, [4] = 3, [6] = 3, 1, 2, [10] = 2};
    return structures(out, word, counts[a64_bits(word, 12, 4)], WORD << a64_bits(word, 30, 1),
                      a64_bits(word, 13, 1));
}

static bool one_structure(const struct emitter *out, uint32_t word)
{
    enum { WORDS = 2, REPLICATED };
    unsigned scale = a64_bits(word, 14, 2);
    if (scale >= WORDS)
        scale = scale == REPLICATED ? a64_bits(word, 10, 2) : WORDS + a64_bits(word, 10, 1);
    return structures(out, word, 2 * a64_bits(word, 13, 1) + a64_bits(word, 21, 1) + 1, 1 << scale,
                      false);
}

const struct a64_group a64_memory_groups[] = {
    {0x3b000000, 0x39000000, single_scaled},
    {0x3a000000, 0x28000000, pair},
    {0x3b200000, 0x38000000, single_unscaled},
    {0x3b204c00, 0x38204800, single_by_register},
    {0x3b000000, 0x18000000, literal},
    {0x3f000000, 0x08000000, synchronize},
    {0xbf200000, 0x0c000000, whole_structures},
    {0xbf000000, 0x0d000000, one_structure},
    {0x3f200c00, 0x38200000, atomic},
    {0x3f200c00, 0x19000000, single_unscaled}, /* ordered */
    {0xff200400, 0xf8200400, load_authenticated},
    {0xff200000, 0xd9200000, access_tags},
    {0xfb200c00, 0x19000400, copy_or_fill},
    {0},
};
