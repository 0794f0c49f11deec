#include "arch/x86_64/shape.h"

#include <Zydis/Zydis.h>
#include <stdatomic.h>

#include "base/hash.h"
#include "base/macros.h"

struct decoded {
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static bool decode(const uint8_t *bytes, size_t size, struct decoded *decoded)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    /* Knights Corner's instructions share their prefix with AVX-512, and no other field. */
    return ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes, size, &decoded->instruction,
                                               decoded->operands)) &&
           decoded->instruction.encoding != ZYDIS_INSTRUCTION_ENCODING_MVEX &&
           decoded->instruction.meta.isa_ext != ZYDIS_ISA_EXT_KNC &&
           decoded->instruction.meta.isa_ext != ZYDIS_ISA_EXT_KNCV;
}

/* The processor's number for a general register of any width, or -1 for another. */
static int general_number(ZydisRegister name)
{
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
    return ZydisRegisterGetClass(whole) == ZYDIS_REGCLASS_GPR64 ? ZydisRegisterGetId(whole) : -1;
}

/* Whether every visible operand is a general register, an immediate or memory named by ModRM. */
static bool has_plain_operands(const struct decoded *decoded)
{
    for (unsigned i = 0; i < decoded->instruction.operand_count_visible; i++) {
        const ZydisDecodedOperand *operand = &decoded->operands[i];
        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER && general_number(operand->reg.value) < 0)
            return false;
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
            operand->encoding != ZYDIS_OPERAND_ENCODING_MODRM_RM)
            return false;
    }
    return true;
}

static enum x86_action action_by_mnemonic(ZydisMnemonic mnemonic)
{
    static const struct {
        uint16_t mnemonic;
        uint8_t action;
    } actions[] = {
        {ZYDIS_MNEMONIC_NOP, X86_FILL},
        {ZYDIS_MNEMONIC_MOV, X86_MOVE},
        {ZYDIS_MNEMONIC_MOVZX, X86_MOVE},
        {ZYDIS_MNEMONIC_MOVSX, X86_MOVE_SIGNED},
        {ZYDIS_MNEMONIC_MOVSXD, X86_MOVE_SIGNED},
        {ZYDIS_MNEMONIC_CDQE, X86_MOVE_SIGNED},
        {ZYDIS_MNEMONIC_LEA, X86_LEA},
        {ZYDIS_MNEMONIC_XCHG, X86_EXCHANGE},
        {ZYDIS_MNEMONIC_ADD, X86_ADD},
        {ZYDIS_MNEMONIC_SUB, X86_SUBTRACT},
        {ZYDIS_MNEMONIC_AND, X86_AND},
        {ZYDIS_MNEMONIC_OR, X86_OR},
        {ZYDIS_MNEMONIC_CMP, X86_COMPARE},
        {ZYDIS_MNEMONIC_PUSH, X86_PUSH},
        {ZYDIS_MNEMONIC_PUSHFQ, X86_PUSH_OTHER},
        {ZYDIS_MNEMONIC_PUSHF, X86_PUSH_OTHER},
        {ZYDIS_MNEMONIC_POP, X86_POP},
        {ZYDIS_MNEMONIC_POPFQ, X86_POP_OTHER},
        {ZYDIS_MNEMONIC_POPF, X86_POP_OTHER},
        {ZYDIS_MNEMONIC_ENTER, X86_ENTER},
        {ZYDIS_MNEMONIC_LEAVE, X86_LEAVE},
        {ZYDIS_MNEMONIC_JMP, X86_JUMP},
        {ZYDIS_MNEMONIC_JZ, X86_JUMP_IF_EQUAL},
        {ZYDIS_MNEMONIC_JNZ, X86_JUMP_IF_UNEQUAL},
        {ZYDIS_MNEMONIC_CALL, X86_CALL},
        {ZYDIS_MNEMONIC_RET, X86_RETURN},
        {ZYDIS_MNEMONIC_SYSCALL, X86_SYSCALL},
        {ZYDIS_MNEMONIC_UD0, X86_TRAP},
        {ZYDIS_MNEMONIC_UD1, X86_TRAP},
        {ZYDIS_MNEMONIC_UD2, X86_TRAP},
        {ZYDIS_MNEMONIC_HLT, X86_TRAP},
        {ZYDIS_MNEMONIC_INT3, X86_TRAP_FILL},
    };
    for (size_t i = 0; i < COUNT_OF(actions); i++)
        if (actions[i].mnemonic == mnemonic)
            return actions[i].action;
    return X86_OVERWRITE;
}

static enum x86_action action_of(const struct decoded *decoded)
{
    const ZydisDecodedInstruction *instruction = &decoded->instruction;
    enum x86_action action = action_by_mnemonic(instruction->mnemonic);
    bool returns_otherwise =
        instruction->meta.category == ZYDIS_CATEGORY_SYSRET ||
        (instruction->meta.category == ZYDIS_CATEGORY_RET && action != X86_RETURN);
    if (instruction->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR || returns_otherwise)
        return X86_INVALID; /* no function of a program leaves in these ways */
    if (instruction->mnemonic == ZYDIS_MNEMONIC_MOV &&
        instruction->opcode_map != ZYDIS_OPCODE_MAP_DEFAULT)
        return X86_INVALID; /* the kernel's moves of control registers, whose ModRM is irregular */
    if (action == X86_OVERWRITE && instruction->raw.imm[0].is_relative)
        return X86_JUMP_IF_OTHER;
    if (action == X86_PUSH && (instruction->raw.imm[0].size || !has_plain_operands(decoded)))
        return X86_PUSH_OTHER;
    if (has_plain_operands(decoded))
        return action;
    return action == X86_POP ? X86_POP_OTHER : X86_OVERWRITE;
}

static bool is_odd(const ZydisDecodedInstruction *instruction)
{
    switch (instruction->mnemonic) {
    case ZYDIS_MNEMONIC_CLI:
    case ZYDIS_MNEMONIC_STI:
    case ZYDIS_MNEMONIC_INT1:
    case ZYDIS_MNEMONIC_XLAT:
    case ZYDIS_MNEMONIC_ENTER:
    case ZYDIS_MNEMONIC_LOOPE:
    case ZYDIS_MNEMONIC_LOOPNE:
        return true;
    case ZYDIS_MNEMONIC_MOV: /* of a segment register */
        return instruction->opcode == 0x8c || instruction->opcode == 0x8e;
    default:
        return instruction->meta.category == ZYDIS_CATEGORY_IO ||
               instruction->meta.category == ZYDIS_CATEGORY_IOSTRINGOP;
    }
}

static unsigned floor_log(uint64_t number)
{
    return number ? 63 - __builtin_clzll(number) : 0;
}

static void note_operand(const ZydisDecodedOperand *operand, const struct x86_fields *fields,
                         struct x86_shape *shape)
{
    bool is_written = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
    bool is_rm = operand->encoding == ZYDIS_OPERAND_ENCODING_MODRM_RM ||
                 operand->encoding == ZYDIS_OPERAND_ENCODING_OPCODE;
    if (is_rm)
        shape->rm_size_log = floor_log(operand->size / 8);
    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && is_rm) {
        shape->writes_rm = is_written && operand->mem.type == ZYDIS_MEMOP_TYPE_MEM;
        if (fields->displacement)
            shape->displacement_log = floor_log(operand->mem.disp.value / fields->displacement);
    }
    int number =
        operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? general_number(operand->reg.value) : -1;
    if (number < 0 || !is_written)
        return;
    if (is_rm)
        shape->writes_rm = true;
    else if (operand->encoding == ZYDIS_OPERAND_ENCODING_MODRM_REG)
        shape->writes_reg = true;
    else if (operand->encoding == ZYDIS_OPERAND_ENCODING_NDSNDD)
        shape->writes_vvvv = true;
    else
        shape->implicit |= 1 << number & UINT8_MAX;
}

static struct x86_shape ask_zydis(const uint8_t *bytes, const struct x86_fields *fields)
{
    struct decoded decoded;
    if (!decode(bytes, X86_MAX_SIZE, &decoded) || decoded.instruction.length < fields->size)
        return (struct x86_shape){.action = X86_INVALID};
    const ZydisDecodedInstruction *instruction = &decoded.instruction;
    const ZydisDecodedOperand *first = &decoded.operands[0];
    unsigned width = instruction->operand_count_visible ? first->size : instruction->operand_width;
    struct x86_shape shape = {
        .action = action_of(&decoded),
        .immediate_size = instruction->length - fields->size,
        .width_log = MIN(floor_log(width / 8), 3),
        .rm_size_log = 2, /* that of cdqe, which has no such operand */
        .reg_is_first = first->encoding == ZYDIS_OPERAND_ENCODING_MODRM_REG,
        .is_odd = is_odd(instruction),
    };
    if (shape.action == X86_PUSH_OTHER || shape.action == X86_POP_OTHER)
        shape.width_log = floor_log(instruction->operand_width / 8);
    for (unsigned i = 0; i < instruction->operand_count; i++)
        note_operand(&decoded.operands[i], fields, &shape);
    return shape;
}

/* An entry is written whole, so threads share the table without a lock. */
union entry {
    uint64_t word;
    struct {
        uint32_t key; /* 0 in a free entry */
        struct x86_shape shape;
    };
};

enum { TABLE_BITS = 14, WAYS = 4 };

static _Atomic uint64_t table[(1 << TABLE_BITS) + WAYS];

struct x86_shape x86_shape_of(const uint8_t *bytes, const struct x86_fields *fields)
{
    /* Only an instruction with a short displacement shows the factor of one. */
    bool is_evex = (fields->key >> X86_KEY_FORM & 3) == X86_EVEX;
    uint32_t key =
        fields->key | (uint32_t)(is_evex && fields->has_short_displacement && fields->displacement)
                          << 31;
    _Atomic uint64_t *place = &table[hash_number(key) >> (64 - TABLE_BITS)];
    for (unsigned way = 1;; way++, place++) {
        union entry entry = {atomic_load_explicit(place, memory_order_relaxed)};
        if (LIKELY(entry.key == key))
            return entry.shape;
        if (!entry.key || way == WAYS)
            break;
    }
    union entry entry = {.key = key, .shape = ask_zydis(bytes, fields)};
    if (entry.shape.action != X86_INVALID) /* the fault may lie in the operands */
        atomic_store_explicit(place, entry.word, memory_order_relaxed);
    return entry.shape;
}
