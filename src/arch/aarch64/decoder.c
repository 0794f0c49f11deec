/* Sorts an A64 instruction into its group, translates branches and system instructions, and prints
 * it. */
#include "arch/aarch64/decoder.h"

#include <inttypes.h>

#include "arch/aarch64/aarch64.h"
#include "arch/aarch64/groups.h"
#include "arch/capstone.h"
#include "base/macros.h"
#include "base/memory.h"

static bool branch(const struct emitter *out, uint32_t word)
{
    int64_t distance = a64_signed_bits(word, 0, 26) * A64_SIZE;
    if (!(word >> 31)) {
        emit_branch(out, CONTROL_JUMP, CONDITION_ALWAYS, distance);
    } else if (distance == A64_SIZE) { /* it only learns its own address */
        emit(out, EFFECT_ADDRESS, A64_LINK, sum_of(REGISTER_NONE, out->address + distance));
    } else {
        emit_branch(out, CONTROL_CALL, CONDITION_ALWAYS, distance);
        emit_clobber(out, A64_LINK);
    }
    return true;
}

static bool branch_on_flags(const struct emitter *out, uint32_t word)
{
    static const uint8_t conditions[] = {CONDITION_EQUAL, CONDITION_UNEQUAL,
                                         [2 ... 13] = CONDITION_OTHER,
                                         [14 ... 15] = CONDITION_ALWAYS};
    emit_branch(out, CONTROL_JUMP, conditions[a64_bits(word, 0, 4)],
                a64_signed_bits(word, 5, 19) * A64_SIZE);
    return true;
}

static bool branch_on_register(const struct emitter *out, uint32_t word)
{
    bool tests_bit = a64_bits(word, 25, 1);
    emit_branch(out, CONTROL_JUMP, CONDITION_OTHER,
                a64_signed_bits(word, 5, tests_bit ? 14 : 19) * A64_SIZE);
    return true;
}

/* br, blr and ret, and the forms that authenticate their target. */
static bool branch_to_register(const struct emitter *out, uint32_t word)
{
    static const uint8_t controls[] = {CONTROL_JUMP, CONTROL_CALL, CONTROL_RETURN, CONTROL_INVALID};
    enum control control = controls[a64_bits(word, 21, 2)];
    uint8_t target = a64_or_zero(word, A64_RN);
    if (control == CONTROL_RETURN && a64_bits(word, 11, 1)) {
        a64_sign_link(out, SIGNATURE_NONE);
        target = A64_LINK;
    }
    emit_indirect_branch(out, control, CONDITION_ALWAYS, sum_of(target, 0));
    if (control == CONTROL_CALL)
        emit_clobber(out, A64_LINK);
    return control != CONTROL_INVALID;
}

/* The architecture promises that a hint does nothing on a processor that does not know it. */
static bool hint(const struct emitter *out, uint32_t word)
{
    enum { NOP, XPACLRI = 7, PACIA1716, AUTIB1716 = 14, PACIAZ = 24, PACIBZ = 26, AUTIAZ = 28 };
    enum { AUTIBSP = 31, CHKFEAT = 40, X16 = 16, X17 };
    unsigned number = a64_bits(word, 5, 7);
    out->instruction->is_filler = number == NOP;
    if (number == XPACLRI)
        a64_sign_link(out, SIGNATURE_STRIPPED);
    else if (number >= PACIAZ && number <= AUTIBSP)
        a64_sign_link(out, number >= AUTIAZ   ? SIGNATURE_NONE
                           : number >= PACIBZ ? SIGNATURE_B
                                              : SIGNATURE_A);
    else if (number >= PACIA1716 && number <= AUTIB1716)
        emit_clobber(out, X17);
    else if (number == CHKFEAT)
        emit_clobber(out, X16);
    return true;
}

static bool call_kernel(const struct emitter *out, __attribute__((unused)) uint32_t word)
{
    out->instruction->is_system_call = true;
    emit_clobber(out, 0);
    return true;
}

static bool switch_streaming(const struct emitter *out, __attribute__((unused)) uint32_t word)
{
    for (unsigned i = 0; i < A64_SAVED_VECTORS; i++)
        emit_clobber(out, a64_vector(A64_FIRST_SAVED_VECTOR + i));
    return true;
}

static bool access_system(const struct emitter *out, uint32_t word)
{
    if (a64_bits(word, 21, 1))
        emit_clobber(out, a64_or_zero(word, A64_RD));
    return true;
}

/* udf is also what small numbers among the instructions look like. */
static bool trap(const struct emitter *out, uint32_t word)
{
    out->instruction->control = CONTROL_TRAP;
    out->instruction->is_odd = word <= UINT16_MAX;
    return true;
}

static const struct a64_group control_groups[] = {
    {0x7c000000, 0x14000000, branch},
    {0xff000000, 0x54000000, branch_on_flags},
    {0x7c000000, 0x34000000, branch_on_register},
    {0xff9ffc1f, 0xd61f0000, branch_to_register},
    {0xfe9ff800, 0xd61f0800, branch_to_register},
    {0xfffff01f, 0xd503201f, hint},
    {0xfffff0ff, 0xd503407f, switch_streaming},
    {0xffc00000, 0xd5000000, access_system},
    {0xffe0001f, 0xd4000001, call_kernel},
    {0xffe0001f, 0xd4200000, trap},
    {0xffe0001f, 0xd4400000, trap},
    {0},
};

static const struct a64_group reserved_groups[] = {{0xffff0000, 0, trap}, {0}};

/* By bits 25 to 28. */
static const struct a64_group *const classes[] = {
    reserved_groups,      reserved_groups,      a64_scalable_groups, reserved_groups,
    a64_memory_groups,    a64_register_groups,  a64_memory_groups,   a64_vector_groups,
    a64_immediate_groups, a64_immediate_groups, control_groups,      control_groups,
    a64_memory_groups,    a64_register_groups,  a64_memory_groups,   a64_vector_groups,
};

static void decode(const uint8_t *bytes, size_t size, uint64_t address,
                   struct instruction *instruction, struct effect *effects)
{
    size_t length = MIN(size, A64_SIZE - address % A64_SIZE);
    uint32_t word = a64_word(bytes, size);
    const struct a64_group *group = classes[a64_bits(word, 25, 4)];
    while ((word & group->mask) != group->pattern)
        group++;
    *instruction = (struct instruction){.size = A64_SIZE};
    if (length < A64_SIZE || !group->translate ||
        !group->translate(&(struct emitter){address, instruction, effects}, word))
        *instruction = (struct instruction){.size = length, .control = CONTROL_INVALID};
}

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
    decode((const uint8_t *)&bytes, A64_SIZE, address, &instruction, effects);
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

static char *print(const uint8_t *bytes, size_t size, uint64_t address,
                   const struct operand_namer *namer)
{
    if (size < A64_SIZE)
        return NULL;
    uint32_t word = a64_word(bytes, size);
    for (size_t i = 0; i < COUNT_OF(protections); i++)
        if (protections[i].word == word)
            return xstrdup(protections[i].text);
    char *text = capstone_text(CAPSTONE_AARCH64, bytes, A64_SIZE, address);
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

const struct decoder decoder_aarch64 = {
    .arch = &arch_aarch64,
    .register_count = ARCH_WALKED_REGISTERS + A64_SAVED_VECTORS,
    .first_extra_column = 72,
    .instruction_alignment = A64_SIZE,
    .function_alignment = A64_SIZE,
    .frame_style = FRAME_RECORD_ONLY,
    .least_frame_constant = 16,
    .decode = decode,
    .print = print,
};
