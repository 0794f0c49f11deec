#include "arch/x86_64/rewriter.h"

#include <Zydis/Zydis.h>

#include "arch/x86_64/x86_64.h"

enum {
    JUMP = 0xe9,
    SHORT_JUMP = 0xeb,
    JUMP_SIZE = 5,
    SHORT_JUMP_SIZE = 2,
    DISTANCE_SIZE = 4,
    CALL_TO_PUSH = 0x20, /* their opcode is the same, and ModRM.reg tells them apart */
    JUMP_TO_PUSH = 0x10,
};

#define EMIT(out, ...)                                                                             \
    buffer_bytes(&(out)->code, (const uint8_t[]){__VA_ARGS__}, sizeof(const uint8_t[]){__VA_ARGS__})

static bool decode(const struct original *original, ZydisDecodedInstruction *instruction)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    return ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, original->bytes,
                                                      original->size, instruction));
}

static enum mobility mobility(const struct original *original)
{
    ZydisDecodedInstruction instruction;
    if (!decode(original, &instruction) || instruction.meta.branch_type == ZYDIS_BRANCH_TYPE_FAR ||
        instruction.mnemonic == ZYDIS_MNEMONIC_XBEGIN)
        return MOBILITY_NONE;
    if (instruction.mnemonic == ZYDIS_MNEMONIC_CALL)
        return MOBILITY_CALL;
    bool enters_kernel = instruction.meta.category == ZYDIS_CATEGORY_SYSCALL ||
                         instruction.meta.category == ZYDIS_CATEGORY_INTERRUPT ||
                         instruction.mnemonic == ZYDIS_MNEMONIC_UD2 ||
                         instruction.mnemonic == ZYDIS_MNEMONIC_HLT;
    return enters_kernel ? MOBILITY_POOR : MOBILITY_FREE;
}

/* Fills in a field of the instruction that was appended last. */
static void set_distance(struct trampolines *out, size_t field, struct destination destination)
{
    buffer_patch(&out->code, field, destination.address - out->code.size, DISTANCE_SIZE);
    if (!destination.is_trampoline)
        vector_push(&out->fixups, field);
}

static void add_distance(struct trampolines *out, struct destination destination)
{
    buffer_extend(&out->code, DISTANCE_SIZE);
    set_distance(out, out->code.size - DISTANCE_SIZE, destination);
}

static void add_jump(struct trampolines *out, struct destination destination)
{
    EMIT(out, JUMP);
    add_distance(out, destination);
}

static void add_copy(struct trampolines *out, const struct original *original,
                     const ZydisDecodedInstruction *instruction)
{
    size_t start = out->code.size;
    buffer_bytes(&out->code, original->bytes, instruction->length);
    uint64_t operand = original->address + instruction->length + instruction->raw.disp.value;
    if (instruction->attributes & ZYDIS_ATTRIB_IS_RELATIVE)
        set_distance(out, start + instruction->raw.disp.offset, (struct destination){operand});
}

/* Writes an address over the word that is `depth` bytes above the top of the stack. */
static void add_store(struct trampolines *out, uint64_t address, uint8_t depth)
{
    EMIT(out, 0x50);             /* push %rax */
    EMIT(out, 0x48, 0x8d, 0x05); /* lea ADDRESS(%rip), %rax */
    add_distance(out, (struct destination){address});
    EMIT(out, 0x48, 0x89, 0x44, 0x24, depth + 8); /* mov %rax, DEPTH+8(%rsp) */
    EMIT(out, 0x58);                              /* pop %rax */
}

static void add_push(struct trampolines *out, uint64_t address)
{
    EMIT(out, 0x50); /* push %rax */
    add_store(out, address, 0);
}

/* Code that is entered by a jump may have values in the red zone. */
static void begin_hook(struct trampolines *out)
{
    EMIT(out, 0x48, 0x8d, 0x64, 0x24, 0x80); /* lea -128(%rsp), %rsp */
}

static void add_hook_call(struct trampolines *out, enum patch_hook hook)
{
    EMIT(out, 0xff, 0x15); /* call *HOOK(%rip) */
    add_distance(out, (struct destination){hook * ARCH_WORD_SIZE, true});
}

static void end_hook(struct trampolines *out)
{
    EMIT(out, 0x48, 0x8d, 0xa4, 0x24, 0x80, 0, 0, 0); /* lea 128(%rsp), %rsp */
}

static void add_timing_hook(struct trampolines *out, enum patch_hook hook, uint64_t address)
{
    begin_hook(out);
    add_push(out, address);
    add_hook_call(out, hook);
    end_hook(out);
}

/* This hook does so little else that it pays to pass its argument in a register. */
static void add_hook(struct trampolines *out, uint64_t function)
{
    begin_hook(out);
    EMIT(out, 0x50);             /* push %rax */
    EMIT(out, 0x48, 0x8d, 0x05); /* lea FUNCTION(%rip), %rax */
    add_distance(out, (struct destination){function});
    add_hook_call(out, PATCH_HOOK_ENTRY);
    EMIT(out, 0x58); /* pop %rax */
    end_hook(out);
}

static void add_exit_hook(struct trampolines *out, const struct original *jump, bool passes_target)
{
    begin_hook(out);
    ZydisDecodedInstruction instruction;
    if (passes_target && decode(jump, &instruction)) {
        size_t start = out->code.size;
        add_copy(out, jump, &instruction);
        out->code.bytes[start + instruction.raw.modrm.offset] ^= JUMP_TO_PUSH;
    } else {
        EMIT(out, 0x6a, 0); /* push $0 */
    }
    add_hook_call(out, PATCH_HOOK_EXIT);
    end_hook(out);
}

/* The callee returns to the file, where unwinders and exception tables expect its caller. */
static void add_call(struct trampolines *out, const struct original *original,
                     const ZydisDecodedInstruction *instruction)
{
    uint64_t next = original->address + instruction->length;
    if (instruction->raw.imm[0].is_relative) {
        add_push(out, next);
        return add_jump(out, (struct destination){next + instruction->raw.imm[0].value.s});
    }
    size_t start = out->code.size;
    add_copy(out, original, instruction);
    out->code.bytes[start + instruction->raw.modrm.offset] ^= CALL_TO_PUSH;
    EMIT(out, 0xff, 0x34, 0x24); /* push (%rsp) */
    add_store(out, next, 8);
    EMIT(out, 0x48, 0x8d, 0x64, 0x24, 0x08); /* lea 8(%rsp), %rsp */
    EMIT(out, 0xff, 0x64, 0x24, 0xf8);       /* jmp *-8(%rsp) */
}

static void add_branch(struct trampolines *out, const struct original *original,
                       const ZydisDecodedInstruction *instruction, struct destination taken)
{
    enum { LOOP_FAMILY = 0xe0, CONDITION = 0x0f };
    if (instruction->mnemonic == ZYDIS_MNEMONIC_JMP) {
        add_jump(out, taken);
    } else if (instruction->opcode >= LOOP_FAMILY) { /* these have no long form */
        buffer_bytes(&out->code, original->bytes, instruction->length - 1);
        EMIT(out, SHORT_JUMP_SIZE, SHORT_JUMP, JUMP_SIZE);
        add_jump(out, taken);
    } else {
        EMIT(out, 0x0f, 0x80 | (instruction->opcode & CONDITION));
        add_distance(out, taken);
    }
}

static void add_moved(struct trampolines *out, const struct original *original,
                      struct destination taken)
{
    ZydisDecodedInstruction instruction;
    decode(original, &instruction);
    if (instruction.mnemonic == ZYDIS_MNEMONIC_CALL)
        add_call(out, original, &instruction);
    else if (instruction.raw.imm[0].is_relative)
        add_branch(out, original, &instruction, taken);
    else if (instruction.mnemonic != ZYDIS_MNEMONIC_NOP)
        add_copy(out, original, &instruction);
}

static uint8_t short_distance(uint64_t from, uint64_t to)
{
    return to - (from + SHORT_JUMP_SIZE);
}

static uint64_t short_target(uint64_t from, uint8_t distance)
{
    return from + SHORT_JUMP_SIZE + (int8_t)distance;
}

const struct rewriter rewriter_x86_64 = {
    .arch = &arch_x86_64,
    .jump_size = JUMP_SIZE,
    .short_jump_size = SHORT_JUMP_SIZE,
    .short_reach = -INT8_MIN - SHORT_JUMP_SIZE,
    .jump_byte = JUMP,
    .short_byte = SHORT_JUMP,
    .has_fragile_clock = true,
    .call_number_register = X86_64_RAX,
    .mobility = mobility,
    .add_hook = add_hook,
    .add_timing_hook = add_timing_hook,
    .add_exit_hook = add_exit_hook,
    .add_moved = add_moved,
    .add_jump = add_jump,
    .short_distance = short_distance,
    .short_target = short_target,
};
