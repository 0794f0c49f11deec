/* Answers CPUID and XGETBV, so that libraries choose the same code on every machine. A model is one
 * of the psABI's levels, as an Intel processor with fixed caches and without RDRAND. */
#include <cpuid.h>

#include "arch/translator.h"
#include "arch/x86_64/translator/vectors.h"
#include "base/macros.h"

enum { EAX, EBX, ECX, EDX };
enum { FAST_STRINGS = 1 << 9 };

#define EXTENDED 0x80000000U

struct answer {
    uint32_t words[4];
};

/* What each model adds to the one before. Optional features are given only where they exist. */
static const struct features {
    uint32_t leaf;
    uint8_t word;
    enum cpu_model model;
    uint32_t needed, optional;
} features[] = {
    {1, EDX, CPU_BASIC, 0x078bfbfd},
    {1, ECX, CPU_BASIC,
     bit_SSE3 | bit_SSSE3 | bit_CMPXCHG16B | bit_SSE4_1 | bit_SSE4_2 | bit_POPCNT | bit_XSAVE |
         bit_OSXSAVE},
    {EXTENDED + 1, ECX, CPU_BASIC, bit_LAHF_LM},
    {EXTENDED + 1, EDX, CPU_BASIC, 0x20000800, 0x08100000}, /* SYSCALL, 64 bits; NX, RDTSCP */
    {1, ECX, CPU_USUAL, bit_FMA | bit_MOVBE | bit_AVX | bit_F16C | bit_AES | bit_PCLMUL},
    {7, EBX, CPU_USUAL, bit_BMI | bit_AVX2 | bit_BMI2},
    {EXTENDED + 1, ECX, CPU_USUAL, bit_LZCNT},
    {7, EBX, CPU_LATEST,
     bit_AVX512F | bit_AVX512DQ | bit_AVX512CD | bit_AVX512BW | bit_AVX512VL | bit_ADX},
};

static struct answer ask(uint32_t leaf, uint32_t part)
{
    struct answer answer = {0};
    uint32_t *words = answer.words;
    __cpuid_count(leaf, part, words[EAX], words[EBX], words[ECX], words[EDX]);
    return answer;
}

/* Asking is slow in a virtual machine. */
static uint32_t real_features(const struct features *row)
{
    static struct answer answers[3];
    static bool has_asked;
    if (!has_asked) {
        answers[0] = ask(1, 0);
        answers[1] = ask(7, 0);
        answers[2] = ask(EXTENDED + 1, 0);
    }
    has_asked = true;
    return answers[row->leaf == 1 ? 0 : row->leaf == 7 ? 1 : 2].words[row->word];
}

bool machine_has_model(enum cpu_model model)
{
    for (const struct features *row = features; row < features + COUNT_OF(features); row++)
        if (row->model <= model && row->needed & ~real_features(row))
            return false;
    return true;
}

/* 32 KB each of data and code, 256 KB and 8 MB, in lines of 64 bytes. */
static struct answer describe_cache(uint32_t part)
{
    static const struct answer caches[] = {
        {{0x121, 7 << 22 | 63, 63}},
        {{0x122, 7 << 22 | 63, 63}},
        {{0x143, 7 << 22 | 63, 511}},
        {{0x163, 15 << 22 | 63, 8191, 6}},
    };
    return part < COUNT_OF(caches) ? caches[part] : (struct answer){0};
}

static struct answer without_features(uint32_t leaf, uint32_t part)
{
    switch (leaf) {
    case 0:
        return (struct answer){
            {0xd, signature_INTEL_ebx, signature_INTEL_ecx, signature_INTEL_edx}};
    case 1:
        return (struct answer){{0x306c3, 0x10800}};
    case 2:
        return (struct answer){{0xff01}}; /* which refers to the next */
    case 4:
        return describe_cache(part);
    case 0xd: /* the program runs XSAVE itself, and must make room for what this processor saves */
        return ask(leaf, part);
    case EXTENDED:
        return (struct answer){{EXTENDED + 8}};
    case EXTENDED + 6:
        return (struct answer){{0, 0, 0x01006040}};
    case EXTENDED + 8:
        return (struct answer){{0x3027}};
    default:
        return (struct answer){0};
    }
}

static struct answer answer_as(enum cpu_model model, uint32_t leaf, uint32_t part)
{
    if (model == CPU_NATIVE)
        return ask(leaf, part);
    struct answer answer = without_features(leaf, part);
    for (const struct features *row = features; row < features + COUNT_OF(features); row++)
        if (row->leaf == leaf && row->model <= model && (leaf != 7 || part == 0))
            answer.words[row->word] |= (row->needed | row->optional) & real_features(row);
    return answer;
}

void machine_emulate(struct machine_thread *thread, uint64_t end, enum cpu_model model,
                     bool has_fast_repeats)
{
    static const uint64_t components[] = {
        [CPU_NATIVE] = UINT64_MAX, [CPU_BASIC] = 0x3, [CPU_USUAL] = 0x7, [CPU_LATEST] = 0xe7};
    const uint8_t cpuid_opcode = 0xa2;
    uint64_t *registers = thread->registers;
    if (*(const uint8_t *)(end - 1) == cpuid_opcode) {
        struct answer answer = answer_as(model, registers[RAX], registers[RCX]);
        if (has_fast_repeats && model != CPU_NATIVE && (uint32_t)registers[RAX] == 7 &&
            !(uint32_t)registers[RCX])
            answer.words[EBX] |= FAST_STRINGS;
        registers[RAX] = answer.words[EAX];
        registers[RBX] = answer.words[EBX];
        registers[RCX] = answer.words[ECX];
        registers[RDX] = answer.words[EDX];
        return;
    }
    uint64_t value = vectors_register(registers[RCX] & 1) & components[model];
    registers[RAX] = (uint32_t)value;
    registers[RDX] = value >> 32;
}
