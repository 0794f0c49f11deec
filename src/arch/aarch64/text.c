#include <inttypes.h>

#include "arch/aarch64/decoder.h"
#include "arch/aarch64/encoding.h"
#include "arch/capstone.h"
#include "base/macros.h"
#include "base/memory.h"

/* Most functions of a protected program have these, which older Capstones cannot name. */
static const struct {
    uint32_t word;
    const char *text;
} protections[] = {
    {0xd503233f, "paciasp"},       {0xd503237f, "pacibsp"}, {0xd50323bf, "autiasp"},
    {0xd50323ff, "autibsp"},       {0xd65f0bff, "retaa"},   {0xd65f0fff, "retab"},
    {0xd50320ff, "xpaclri"},       {0xd503241f, "bti"},     {0xd503245f, "bti c"},
    {0xd503249f, "bti j"},         {0xd50324df, "bti jc"},  {0xdac103fe, "pacia x30, sp"},
    {0xdac107fe, "pacib x30, sp"},
};

/* The number that the instruction ends with, if a symbol can stand there. */
static bool find_operand(uint32_t word, uint64_t address, struct operand *operand)
{
    struct instruction instruction;
    struct effect effects[INSTRUCTION_MAX_EFFECTS];
    uint32_t bytes = htole32(word);
    decoder_aarch64.decode((const uint8_t *)&bytes, A64_SIZE, address, &instruction, effects);
    *operand = (struct operand){address, instruction.target, true, true};
    if (instruction_jumps_directly(&instruction) || instruction_calls_directly(&instruction))
        return true;
    operand->is_branch = false;
    if ((word & 0x1f000000) == 0x10000000) { /* a page is the address of nothing in particular */
        operand->value = a64_adr_value(word, address);
        operand->is_relative = !a64_is_adrp(word);
        return true;
    }
    operand->value = address + a64_signed_bits(word, 5, 19) * A64_SIZE;
    operand->is_relative = (word & 0x3b000000) == 0x18000000; /* it loads a literal */
    return operand->is_relative || (word & 0xffc00000) == 0x91000000 ||
           (word & 0x3b000000) == 0x39000000;
}

/* Takes both. The text ends in "[BASE]" or "[BASE, OFFSET]". */
static char *name_offset(char *text, char *name)
{
    AUTO_FREE char *old = text, *offset = name;
    const char *base = strrchr(old, '[');
    return xformat("%.*s, %s]", (int)(base - old + strcspn(base, ",]")), old, offset);
}

char *aarch64_text(const uint8_t *bytes, size_t size, uint64_t address,
                   const struct operand_namer *namer)
{
    if (size < A64_SIZE)
        return NULL;
    uint32_t word = a64_word(bytes, size);
    for (size_t i = 0; i < COUNT_OF(protections); i++)
        if (protections[i].word == word)
            return xstrdup(protections[i].text);
    char *text = capstone_text(CS_ARCH_ARM64, CS_MODE_LITTLE_ENDIAN, bytes, A64_SIZE, address);
    if (!text)
        return xformat(".inst 0x%08x", word);
    struct operand operand;
    char *name =
        find_operand(word, address, &operand) ? namer->name(namer->context, &operand) : NULL;
    if (name) /* every branch may go through a stub, and none says so */
        *strchrnul(name, '@') = '\0';
    if (!name && a64_is_adrp(word)) /* the assembler takes no # here */
        name = xformat("0x%" PRIx64, operand.value);
    return name && strchr(text, '[') ? name_offset(text, name)
                                     : capstone_name_last_operand(text, name);
}
