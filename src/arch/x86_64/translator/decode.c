/* Reads the program's instructions, through Zydis. */
#include <Zydis/Zydis.h>
#include <string.h>

#include "arch/translator.h"
#include "base/macros.h"

/* Four rotations of RDI that undo each other, and an exchange of RBX with itself. */
static const uint8_t request[] = {0x48, 0xc1, 0xc7, 3,    0x48, 0xc1, 0xc7, 13,   0x48, 0xc1,
                                  0xc7, 61,   0x48, 0xc1, 0xc7, 51,   0x48, 0x87, 0xdb};

struct decoded {
    ZydisDecodedInstruction raw;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static uint8_t number_of(ZydisRegister name)
{
    name = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
    bool is_general = name >= ZYDIS_REGISTER_RAX && name <= ZYDIS_REGISTER_R15;
    return is_general ? name - ZYDIS_REGISTER_RAX : MACHINE_NO_REGISTER;
}

static bool touches_memory(const ZydisDecodedInstruction *raw)
{
    ZydisInstructionCategory category = raw->meta.category;
    return category != ZYDIS_CATEGORY_NOP && category != ZYDIS_CATEGORY_WIDENOP &&
           category != ZYDIS_CATEGORY_PREFETCH && raw->mnemonic != ZYDIS_MNEMONIC_LEA;
}

/* The engine needs GS, and cannot follow the program into other segments or modes. */
static bool is_refused(const ZydisDecodedInstruction *raw)
{
    const uint8_t gs = 5;
    switch (raw->mnemonic) {
    case ZYDIS_MNEMONIC_RDGSBASE:
    case ZYDIS_MNEMONIC_WRGSBASE:
    case ZYDIS_MNEMONIC_LGS:
    case ZYDIS_MNEMONIC_SYSENTER:
    case ZYDIS_MNEMONIC_IRET:
    case ZYDIS_MNEMONIC_IRETD:
    case ZYDIS_MNEMONIC_IRETQ:
        return true;
    case ZYDIS_MNEMONIC_INT:
        return raw->raw.imm[0].value.u == 0x80;
    case ZYDIS_MNEMONIC_MOV:
        if (raw->opcode == 0x8e && raw->raw.modrm.reg == gs)
            return true;
        break;
    case ZYDIS_MNEMONIC_POP:
        if (raw->opcode == 0xa9)
            return true;
        break;
    default:
        break;
    }
    return raw->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR ||
           (raw->attributes & ZYDIS_ATTRIB_HAS_SEGMENT_GS && touches_memory(raw));
}

static enum flow flow_of(const ZydisDecodedInstruction *raw)
{
    bool is_direct = raw->raw.imm[0].is_relative;
    if (is_refused(raw))
        return FLOW_REFUSED;
    switch (raw->mnemonic) {
    case ZYDIS_MNEMONIC_CALL:
        return is_direct ? FLOW_CALL : FLOW_INDIRECT_CALL;
    case ZYDIS_MNEMONIC_JMP:
    case ZYDIS_MNEMONIC_XBEGIN:
        return is_direct ? FLOW_JUMP : FLOW_INDIRECT_JUMP;
    case ZYDIS_MNEMONIC_RET:
        return FLOW_RETURN;
    case ZYDIS_MNEMONIC_SYSCALL:
        return FLOW_SYSTEM_CALL;
    case ZYDIS_MNEMONIC_CPUID:
    case ZYDIS_MNEMONIC_XGETBV:
        return FLOW_EMULATED;
    default:
        return is_direct ? FLOW_BRANCH : FLOW_ONWARD;
    }
}

/* Only what surely replaces a flag counts: a shift by 0 or an empty repeat leaves them alone. */
static void find_flags(const ZydisDecodedInstruction *raw, struct instruction *instruction)
{
    const ZydisAccessedFlags *flags = raw->cpu_flags;
    ZydisInstructionCategory category = raw->meta.category;
    bool is_sure = category == ZYDIS_CATEGORY_BINARY || category == ZYDIS_CATEGORY_LOGICAL;
    instruction->flags_read = flags ? flags->tested & MACHINE_FLAGS : 0;
    instruction->flags_replaced =
        flags && is_sure ? (flags->modified | flags->set_0 | flags->undefined) & MACHINE_FLAGS : 0;
    if (category == ZYDIS_CATEGORY_INTERRUPT || raw->mnemonic == ZYDIS_MNEMONIC_UD2)
        instruction->flags_read = MACHINE_FLAGS; /* by a signal's handler */
}

static uint8_t rex_xb_of(const ZydisDecodedInstruction *raw)
{
    switch (raw->encoding) {
    case ZYDIS_INSTRUCTION_ENCODING_VEX:
        return (raw->raw.vex.X << 1 | raw->raw.vex.B) ^ 3;
    case ZYDIS_INSTRUCTION_ENCODING_EVEX:
        return (raw->raw.evex.X << 1 | raw->raw.evex.B) ^ 3;
    case ZYDIS_INSTRUCTION_ENCODING_XOP:
        return (raw->raw.xop.X << 1 | raw->raw.xop.B) ^ 3;
    default:
        return raw->raw.rex.X << 1 | raw->raw.rex.B;
    }
}

/* With a memory operand, an instruction names at most two registers: in ModRM and in VEX.vvvv. Of
 * these three, only CMPXCHG16B implies one, and it names none. */
static uint8_t find_spare(const ZydisDecodedInstruction *raw, uint8_t rex_xb)
{
    static const uint8_t candidates[] = {RSI, RDI, RBX};
    uint8_t second = raw->encoding == ZYDIS_INSTRUCTION_ENCODING_VEX   ? ~raw->raw.vex.vvvv & 7
                     : raw->encoding == ZYDIS_INSTRUCTION_ENCODING_XOP ? ~raw->raw.xop.vvvv & 7
                                                                       : RAX;
    const uint8_t *spare = candidates;
    while (*spare == raw->raw.modrm.reg || *spare == second)
        spare++;
    return *spare | (rex_xb & 1) << 3;
}

static void describe(const ZydisDecodedInstruction *raw, struct instruction *instruction)
{
    struct machine_instruction *machine = &instruction->machine;
    uint64_t next = instruction->address + raw->length;
    instruction->size = raw->length;
    instruction->flow = flow_of(raw);
    instruction->target = next + raw->raw.imm[0].value.s;
    find_flags(raw, instruction);
    machine->opcode = raw->opcode;
    machine->modrm_offset = raw->raw.modrm.offset;
    machine->rex_xb = rex_xb_of(raw);
    machine->pops = instruction->flow == FLOW_RETURN ? raw->raw.imm[0].value.u : 0;
    machine->has_fs = raw->attributes & ZYDIS_ATTRIB_HAS_SEGMENT_FS;
    machine->has_short_addresses = raw->address_width == 32;
    machine->aborts = raw->mnemonic == ZYDIS_MNEMONIC_XBEGIN;
    machine->is_relative = raw->attributes & ZYDIS_ATTRIB_HAS_MODRM && raw->raw.modrm.mod == 0 &&
                           raw->raw.modrm.rm == RBP && raw->raw.disp.size;
    if (machine->is_relative) {
        machine->operand = next + raw->raw.disp.value;
        machine->is_plain_lea = raw->mnemonic == ZYDIS_MNEMONIC_LEA && raw->operand_width == 64 &&
                                !machine->has_short_addresses;
        machine->spare = find_spare(raw, machine->rex_xb);
    }
    if (instruction->flow == FLOW_REFUSED)
        instruction->name = raw->attributes & ZYDIS_ATTRIB_HAS_SEGMENT_GS
                                ? "an access through GS"
                                : ZydisMnemonicGetString(raw->mnemonic);
}

static void add_access(const ZydisDecodedOperand *operand, struct instruction *instruction)
{
    const ZydisDecodedOperandMem *memory = &operand->mem;
    struct access access = {memory->disp.value,
                            MAX(operand->size / 8, 1),
                            number_of(memory->base),
                            number_of(memory->index),
                            memory->scale ? __builtin_ctz(memory->scale) : 0,
                            operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE};
    if (memory->base == ZYDIS_REGISTER_RIP)
        access.displacement = instruction->machine.operand;
    if (operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN && access.base == RSP)
        access.displacement = access.is_write ? -access.size : 0;
    if (memory->segment == ZYDIS_REGISTER_FS) {
        access.index = access.index == MACHINE_NO_REGISTER ? access.base : access.index;
        access.base = MACHINE_THREAD_POINTER;
    }
    instruction->may_write_code |= access.is_write && access.base != RSP;
    if (instruction->access_count < COUNT_OF(instruction->accesses))
        instruction->accesses[instruction->access_count++] = access;
}

static void find_accesses(const struct decoded *decoded, struct instruction *instruction)
{
    const ZydisInstructionAttributes repeats =
        ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE;
    for (size_t i = 0; i < decoded->raw.operand_count; i++) {
        const ZydisDecodedOperand *operand = &decoded->operands[i];
        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
            operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
            instruction->registers_written |= 1U << number_of(operand->reg.value);
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
            operand->mem.type == ZYDIS_MEMOP_TYPE_MEM && touches_memory(&decoded->raw))
            add_access(operand, instruction);
    }
    if (decoded->raw.meta.category == ZYDIS_CATEGORY_STRINGOP) {
        instruction->registers_written |= 1U << RSI | 1U << RDI;
        instruction->repeat_register =
            decoded->raw.attributes & repeats ? RCX : MACHINE_NO_REGISTER;
    }
    struct access *accesses = instruction->accesses;
    if (instruction->access_count == 2 && accesses[0].is_write) { /* the read happens first */
        struct access write = accesses[0];
        accesses[0] = accesses[1];
        accesses[1] = write;
    }
}

bool machine_decode(uint64_t start, uint64_t address, uint64_t end, bool wants_accesses,
                    struct instruction *instruction)
{
    static ZydisDecoder decoder;
    static bool has_decoder;
    if (!has_decoder)
        ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    has_decoder = true;
    struct decoded decoded;
    ZydisDecoderContext context;
    size_t size = MIN(end - address, MACHINE_LONGEST_INSTRUCTION);
    ZyanStatus status = ZydisDecoderDecodeInstruction(&decoder, &context, (const void *)address,
                                                      size, &decoded.raw);
    *instruction =
        (struct instruction){address, .flow = FLOW_UNKNOWN, .size = 1, .flags_read = MACHINE_FLAGS,
                             .repeat_register = MACHINE_NO_REGISTER};
    if (!ZYAN_SUCCESS(status))
        return status != ZYDIS_STATUS_NO_MORE_DATA;
    describe(&decoded.raw, instruction);
    memcpy(instruction->machine.bytes, (const void *)address, instruction->size);
    uint64_t next = address + instruction->size;
    if (decoded.raw.mnemonic == ZYDIS_MNEMONIC_XCHG && next - start >= sizeof request &&
        memcmp((const void *)(next - sizeof request), request, sizeof request) == 0)
        instruction->flow = FLOW_REQUEST;
    if (wants_accesses &&
        ZYAN_SUCCESS(ZydisDecoderDecodeOperands(&decoder, &context, &decoded.raw, decoded.operands,
                                                decoded.raw.operand_count)))
        find_accesses(&decoded, instruction);
    return true;
}
