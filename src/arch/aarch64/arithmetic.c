/* The A64 instructions that compute. Most only need to say which register they write. */
#include "arch/aarch64/groups.h"

static unsigned width(uint32_t word)
{
    return word >> 31 ? ARCH_WORD_SIZE : sizeof(uint32_t);
}

static bool writes_nothing(__attribute__((unused)) const struct emitter *out,
                           __attribute__((unused)) uint32_t word)
{
    return true;
}

static bool writes_general(const struct emitter *out, uint32_t word)
{
    emit_clobber(out, a64_or_zero(word, A64_RD));
    return true;
}

static bool writes_general_or_sp(const struct emitter *out, uint32_t word)
{
    emit_clobber(out, a64_or_sp(word, A64_RD));
    return true;
}

static bool writes_vector(const struct emitter *out, uint32_t word)
{
    emit_clobber(out, a64_vector(a64_or_sp(word, A64_RD)));
    return true;
}

static void set(const struct emitter *out, uint8_t reg, struct sum sum, unsigned size)
{
    if (reg != REGISTER_NONE)
        emit_sized(out, EFFECT_SET, reg, sum, size);
}

static bool take_address(const struct emitter *out, uint32_t word)
{
    if (a64_or_zero(word, A64_RD) != REGISTER_NONE)
        emit(out, a64_is_adrp(word) ? EFFECT_PAGE : EFFECT_ADDRESS, a64_or_sp(word, A64_RD),
             sum_of(REGISTER_NONE, a64_adr_value(word, out->address)));
    return true;
}

/* Adds or subtracts the index and the offset. With the flags set and no result, it compares. */
static bool add(const struct emitter *out, uint32_t word, uint8_t reg, struct sum sum)
{
    bool subtracts = a64_bits(word, 30, 1), sets_flags = a64_bits(word, 29, 1);
    if (!sets_flags || a64_or_zero(word, A64_RD) != REGISTER_NONE)
        set(out, reg, subtracts ? (struct sum){sum.base, sum.index, -sum.scale, -sum.offset} : sum,
            width(word));
    else if (subtracts && sum.scale <= 1 && sum.index != REGISTER_SCRATCH)
        emit_sized(out, EFFECT_COMPARE, sum.base, sum_of(sum.index, sum.offset), width(word));
    return true;
}

static bool add_immediate(const struct emitter *out, uint32_t word)
{
    int64_t immediate = a64_bits(word, 10, 12) << 12 * a64_bits(word, 22, 1);
    return add(out, word, a64_or_sp(word, A64_RD), sum_of(a64_or_sp(word, A64_RN), immediate));
}

static bool add_shifted(const struct emitter *out, uint32_t word)
{
    enum { LONGEST_SHIFT = 6 };
    unsigned shift = a64_bits(word, 10, 6);
    if (a64_bits(word, 22, 2) || shift > LONGEST_SHIFT)
        return writes_general(out, word);
    return add(out, word, a64_or_zero(word, A64_RD),
               (struct sum){a64_or_zero(word, A64_RN), a64_or_zero(word, A64_RM), 1 << shift});
}

static bool add_extended(const struct emitter *out, uint32_t word)
{
    enum { LONGEST_SHIFT = 4 };
    unsigned shift = a64_bits(word, 10, 3), size = 1 << a64_bits(word, 13, 2);
    uint8_t index = a64_or_zero(word, A64_RM);
    if (shift > LONGEST_SHIFT)
        return false;
    if (size < width(word)) {
        emit_sized(out, EFFECT_SET, REGISTER_SCRATCH, sum_of(index, 0), size)->is_signed =
            a64_bits(word, 15, 1);
        index = REGISTER_SCRATCH;
    }
    return add(out, word, a64_or_sp(word, A64_RD),
               (struct sum){a64_or_sp(word, A64_RN), index, 1 << shift});
}

/* A run of ones, rotated within an element, which is repeated. Zero for a reserved encoding. */
static uint64_t bit_pattern(uint32_t word)
{
    unsigned sizes = a64_bits(word, 22, 1) << 6 | (a64_bits(word, 10, 6) ^ 63);
    unsigned element = 1U << (31 - __builtin_clz(sizes | 1));
    unsigned ones = a64_bits(word, 10, 6) % element + 1, turn = a64_bits(word, 16, 6) % element;
    if (ones == element || element > 8 * width(word))
        return 0;
    uint64_t bits = (UINT64_C(1) << ones) - 1;
    for (; element < 64; element *= 2)
        bits |= bits << element;
    return (bits >> turn | bits << (64 - turn) % 64) & UINT64_MAX >> (64 - 8 * width(word));
}

static bool combine_immediate(const struct emitter *out, uint32_t word)
{
    enum { AND, OR, EXCLUSIVE_OR, AND_FOR_FLAGS };
    unsigned operation = a64_bits(word, 29, 2);
    uint8_t reg = a64_or_sp(word, A64_RD), source = a64_or_zero(word, A64_RN);
    uint64_t pattern = bit_pattern(word);
    if (operation == AND)
        emit(out, EFFECT_MASK, reg, sum_of(source, pattern));
    else if (operation == OR && source == REGISTER_NONE)
        set(out, reg, sum_of(source, pattern), width(word));
    else
        (operation == AND_FOR_FLAGS ? writes_general : writes_general_or_sp)(out, word);
    return pattern;
}

static bool move_wide(const struct emitter *out, uint32_t word)
{
    enum { INVERTED, RESERVED, ZEROED, KEPT };
    unsigned operation = a64_bits(word, 29, 2), shift = 16 * a64_bits(word, 21, 2);
    uint64_t bits = (uint64_t)a64_bits(word, 5, 16) << shift;
    uint8_t reg = a64_or_zero(word, A64_RD);
    if (operation == KEPT && reg != REGISTER_NONE)
        emit(out, EFFECT_MASK, reg, sum_of(reg, ~((uint64_t)UINT16_MAX << shift)));
    set(out, reg,
        sum_of(operation == KEPT ? reg : REGISTER_NONE, operation == INVERTED ? ~bits : bits),
        width(word));
    return operation != RESERVED && shift < 8 * width(word);
}

static bool move(const struct emitter *out, uint32_t word)
{
    set(out, a64_or_zero(word, A64_RD), sum_of(a64_or_zero(word, A64_RM), 0), width(word));
    return true;
}

/* fmov of 64 bits: between vector registers, to one, or from one. */
static bool move_double(const struct emitter *out, uint32_t word)
{
    bool crosses = word >> 31, goes_to_vector = a64_bits(word, 16, 1);
    uint8_t to = crosses && !goes_to_vector ? a64_or_zero(word, A64_RD)
                                            : a64_vector(a64_or_sp(word, A64_RD));
    uint8_t from = goes_to_vector ? a64_or_zero(word, A64_RN) : a64_vector(a64_or_sp(word, A64_RN));
    if (from == REGISTER_NONE)
        emit_clobber(out, to);
    else
        set(out, to, sum_of(from, 0), ARCH_WORD_SIZE);
    return true;
}

/* pacia, autia, xpaci and their kin. Compilers use them in place of the hints where they may. */
static bool sign_register(const struct emitter *out, uint32_t word)
{
    enum { B_KEY = 1, FOR_DATA = 2, CHECKS = 4, STRIPS = 16 };
    unsigned operation = a64_bits(word, 10, 5);
    if (a64_or_zero(word, A64_RD) != A64_LINK || operation & FOR_DATA || operation > STRIPS)
        return writes_general(out, word);
    a64_sign_link(out, operation == STRIPS  ? SIGNATURE_STRIPPED
                       : operation & CHECKS ? SIGNATURE_NONE
                       : operation & B_KEY  ? SIGNATURE_B
                                            : SIGNATURE_A);
    return true;
}

static bool convert(const struct emitter *out, uint32_t word)
{
    enum { FROM_SIGNED = 2, FROM_UNSIGNED, FROM_BITS = 7 };
    unsigned operation = a64_bits(word, 16, 3);
    bool goes_to_vector =
        operation == FROM_SIGNED || operation == FROM_UNSIGNED || operation == FROM_BITS;
    return (goes_to_vector ? writes_vector : writes_general)(out, word);
}

static bool load_scalable_structures(const struct emitter *out, uint32_t word)
{
    for (unsigned i = 0; i <= a64_bits(word, 21, 2); i++)
        emit_clobber(out, a64_vector(a64_or_sp(word, A64_RD) + i));
    return true;
}

const struct a64_group a64_immediate_groups[] = {
    {0x1f800000, 0x11000000, add_immediate},
    {0x1f800000, 0x12800000, move_wide},
    {0x1f000000, 0x10000000, take_address},
    {0x1f800000, 0x12000000, combine_immediate},
    {0x1f000000, 0x13000000, writes_general},       /* bit fields */
    {0xbfc00000, 0x91800000, writes_general_or_sp}, /* addg, subg */
    {0x7ff00000, 0x11c00000, writes_general},       /* minimum, maximum */
    {0},
};

const struct a64_group a64_register_groups[] = {
    {0x7fe0ffe0, 0x2a0003e0, move},
    {0xffff8000, 0xdac10000, sign_register},
    {0x1f200000, 0x0b000000, add_shifted},
    {0x1fe00000, 0x0b200000, add_extended},
    {0x1f000000, 0x0a000000, writes_general},       /* logic */
    {0x3fe00410, 0x3a400000, writes_nothing},       /* ccmp, ccmn */
    {0x3fe00800, 0x1a800000, writes_general},       /* selections */
    {0x7f000000, 0x1b000000, writes_general},       /* products */
    {0xffe0fc00, 0x9ac01000, writes_general_or_sp}, /* irg */
    {0x1fe00000, 0x1ac00000, writes_general},       /* quotients, shifts, counts */
    {0x1fe0fc00, 0x1a000000, writes_general},       /* sums with a carry */
    {0xffe07c10, 0xba000400, writes_nothing},       /* rmif */
    {0xffffbc1f, 0x3a00080d, writes_nothing},       /* setf */
    {0},
};

const struct a64_group a64_vector_groups[] = {
    {0xfffffc00, 0x1e604000, move_double},
    {0xfffefc00, 0x9e660000, move_double},
    {0x7f20fc00, 0x1e200000, convert},
    {0x7f200000, 0x1e000000, convert},
    {0xff203c00, 0x1e202000, writes_nothing}, /* fcmp */
    {0xff200c00, 0x1e200400, writes_nothing}, /* fccmp */
    {0xbfe0ec00, 0x0e002c00, writes_general}, /* smov, umov */
    {0x80000000, 0x00000000, writes_vector},
    {0xff000000, 0xce000000, writes_vector}, /* SHA-3, SHA-512, SM3, SM4 */
    {0},
};

/* SVE. Where it stores is not known, since that depends on the length of a vector. */
const struct a64_group a64_scalable_groups[] = {
    {0xffa0f000, 0x04205000, writes_general_or_sp}, /* addvl, addpl */
    {0xfffff000, 0x04bf5000, writes_general},       /* rdvl */
    {0xff20e000, 0x0420e000, writes_general},       /* counts of elements */
    {0xff2ee000, 0x0520a000, writes_general},       /* lasta, clasta and their kin */
    {0xff38c000, 0x25208000, writes_general},       /* cntp */
    {0xff38f800, 0x25288800, writes_general},       /* incp and its kin */
    {0xff38f800, 0x25288000, writes_vector},        /* and theirs on vectors */
    {0xff20c000, 0x2520c000, writes_vector},        /* arithmetic with immediates */
    {0xfe000000, 0x24000000, writes_nothing},       /* the rest of these write predicates */
    {0xfe000000, 0xe4000000, writes_nothing},       /* stores */
    {0xfe10e000, 0xa400e000, load_scalable_structures},
    {0xfe00e000, 0xa400c000, load_scalable_structures},
    {0xfe10e000, 0xa410e000}, /* structures of quadwords */
    {0xfe20e000, 0xa4208000},
    {0, 0, writes_vector},
};
