/* The decoder asks Zydis only once for each kind of instruction. These ask it every time. */
#include <Zydis/Zydis.h>

#include "arch/decoder.h"
#include "binary/elf/elf_file.h"
#include "support/unit.h"

enum { LONGEST = 15, HARDWARE_SP = 4, GENERAL_REGISTERS = 16 };

static const uint8_t columns[GENERAL_REGISTERS] = {0, 2, 1,  3,  7,  6,  4,  5,
                                                   8, 9, 10, 11, 12, 13, 14, 15};

struct truth {
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static uint8_t column_of(ZydisRegister name)
{
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
    bool is_general = ZydisRegisterGetClass(whole) == ZYDIS_REGCLASS_GPR64;
    return is_general ? columns[(uint8_t)ZydisRegisterGetId(whole)] : REGISTER_NONE;
}

static uint64_t truly_written(const struct truth *truth)
{
    uint64_t written = 0;
    for (unsigned i = 0; i < truth->instruction.operand_count; i++)
        if (truth->operands[i].type == ZYDIS_OPERAND_TYPE_REGISTER &&
            (truth->operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
            written |= (uint64_t)1 << column_of(truth->operands[i].reg.value);
    return written & UINT32_MAX;
}

static uint64_t written_by(const struct instruction *instruction, const struct effect *effects)
{
    uint64_t written = instruction->clobbered;
    for (unsigned i = 0; i < instruction->effect_count; i++)
        if (effects[i].kind != EFFECT_STORE && effects[i].kind != EFFECT_COMPARE)
            written |= (uint64_t)1 << effects[i].reg;
    return written & UINT32_MAX;
}

/* Returns whether it writes to memory near the stack pointer, as the effects must then say. */
static bool check_store(const struct truth *truth, const struct instruction *instruction,
                        const struct effect *effects)
{
    const ZydisDecodedOperand *first = &truth->operands[0];
    if (truth->instruction.operand_count_visible < 2 || first->type != ZYDIS_OPERAND_TYPE_MEMORY ||
        first->actions != ZYDIS_OPERAND_ACTION_WRITE || first->mem.base != ZYDIS_REGISTER_RSP ||
        first->mem.type != ZYDIS_MEMOP_TYPE_MEM || first->mem.segment != ZYDIS_REGISTER_SS)
        return false;
    assert_int_equal(instruction->effect_count, 1);
    assert_int_equal(effects->kind, EFFECT_STORE);
    assert_int_equal(effects->base, columns[HARDWARE_SP]);
    assert_int_equal(effects->index, column_of(first->mem.index));
    assert_int_equal(effects->offset, first->mem.disp.value);
    assert_in_range(first->size / 8, effects->size, 2 * effects->size - 1);
    return true;
}

struct counts {
    size_t valid, stores;
};

/* Returns the size of the instruction. */
static size_t check(const uint8_t *bytes, size_t size, struct counts *counts)
{
    struct instruction instruction;
    struct effect effects[INSTRUCTION_MAX_EFFECTS];
    decoder_for(arch_for_machine(EM_X86_64))->decode(bytes, size, 0, &instruction, effects);
    assert_in_range(instruction.size, 1, MIN(size, LONGEST));
    ZydisDecoder zydis;
    struct truth truth;
    ZydisDecoderInit(&zydis, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (!ZYAN_SUCCESS(
            ZydisDecoderDecodeFull(&zydis, bytes, size, &truth.instruction, truth.operands)) ||
        truth.instruction.encoding == ZYDIS_INSTRUCTION_ENCODING_MVEX ||
        instruction.control == CONTROL_INVALID)
        return instruction.size;
    counts->valid++;
    assert_int_equal(instruction.size, truth.instruction.length);
    assert_int_equal(instruction.control == CONTROL_RETURN,
                     truth.instruction.mnemonic == ZYDIS_MNEMONIC_RET);
    if (truth.instruction.raw.imm[0].is_relative && instruction.control != CONTROL_NEXT)
        assert_int_equal(instruction.target,
                         instruction.size + truth.instruction.raw.imm[0].value.s);
    /* Calls and system calls change what their callees do, and Zydis leaves out some registers of
     * the system's own instructions. */
    if (truth.instruction.mnemonic != ZYDIS_MNEMONIC_CALL &&
        truth.instruction.mnemonic != ZYDIS_MNEMONIC_SYSCALL &&
        instruction.control != CONTROL_TRAP && !instruction.is_odd &&
        written_by(&instruction, effects) != truly_written(&truth))
        fail_msg("%s writes other registers", ZydisMnemonicGetString(truth.instruction.mnemonic));
    counts->stores += check_store(&truth, &instruction, effects);
    return instruction.size;
}

TEST(random_bytes_decode_as_zydis_says)
{
    static const uint8_t starts[] = {0x0f, 0x48, 0x66, 0xf3, 0xc4, 0xc5, 0x62, 0x8f};
    uint64_t seed = 1;
    struct counts counts = {0};
    for (unsigned round = 0; round < 400000; round++) {
        uint8_t bytes[LONGEST + 1];
        for (size_t i = 0; i < sizeof bytes; i++)
            bytes[i] = random_next(&seed);
        for (size_t i = random_below(&seed, 3); i--;)
            bytes[i] = starts[random_below(&seed, sizeof starts)];
        check(bytes, round % 8 ? sizeof bytes : 1 + random_below(&seed, LONGEST), &counts);
    }
    assert_true(counts.valid > 100000);
}

TEST(every_instruction_of_a_vector_library_decodes_as_zydis_says)
{
    AUTO_ELF_FILE struct elf_file *file = NULL;
    struct error *error = elf_file_open("/usr/lib/x86_64-linux-gnu/libx264.so", &file);
    if (error) {
        print_message("%s\n", error->message);
        error_free(error);
        skip();
    }
    struct elf_bytes text;
    assert_true(elf_file_section(file, ".text", &text));
    struct counts counts = {0};
    size_t count = 0;
    for (size_t at = 0; at < text.size; count++)
        at += check(text.bytes + at, text.size - at, &counts);
    assert_int_equal(counts.valid, count);
    assert_true(counts.stores > 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_bytes_decode_as_zydis_says),
        cmocka_unit_test(every_instruction_of_a_vector_library_decodes_as_zydis_says),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
