/* Turns the fields and the shape of an x86-64 instruction into effects. */
#include "arch/x86_64/decoder.h"

#include "arch/x86_64/branches.h"
#include "arch/x86_64/shape.h"
#include "arch/x86_64/text.h"
#include "arch/x86_64/x86_64.h"
#include "base/macros.h"

/* From the processor's numbers to DWARF's. */
static const uint8_t columns[] = {
    X86_64_RAX, X86_64_RCX, X86_64_RDX, X86_64_RBX, X86_64_RSP,    X86_64_RBP,
    X86_64_RSI, X86_64_RDI, X86_64_R8,  X86_64_R9,  X86_64_R10,    X86_64_R11,
    X86_64_R12, X86_64_R13, X86_64_R14, X86_64_R15, REGISTER_NONE,
};

enum { WORD = ARCH_WORD_SIZE };

struct translation {
    struct x86_fields fields;
    struct x86_shape shape;
    int64_t immediate;
    uint64_t next_address;
    struct instruction *instruction;
    struct effect *effects;
};

static struct effect *emit(struct translation *t, enum effect_kind kind, uint8_t reg, uint8_t base,
                           int64_t offset)
{
    struct effect *effect = &t->effects[t->instruction->effect_count++];
    *effect = (struct effect){kind, reg, base, REGISTER_NONE, .size = WORD, .offset = offset};
    return effect;
}

/* An effect whose sum is the address of the memory operand. */
static struct effect *emit_memory(struct translation *t, enum effect_kind kind, uint8_t reg)
{
    const struct x86_fields *fields = &t->fields;
    int64_t offset = fields->displacement;
    if (fields->has_short_displacement)
        offset *= 1 << t->shape.displacement_log;
    if (fields->is_relative)
        offset += t->next_address;
    struct effect *effect = emit(t, kind, reg, columns[fields->base], offset);
    effect->index = columns[fields->index];
    effect->scale = fields->scale;
    effect->size = 1 << t->shape.rm_size_log;
    return effect;
}

static unsigned width(const struct translation *t)
{
    return 1 << t->shape.width_log;
}

static uint8_t first_register(const struct translation *t)
{
    return columns[t->shape.reg_is_first ? t->fields.reg : t->fields.rm];
}

static uint8_t second_register(const struct translation *t)
{
    return columns[t->shape.reg_is_first ? t->fields.rm : t->fields.reg];
}

static void clobber(struct translation *t, unsigned number)
{
    bool is_high_byte = width(t) == 1 && !t->fields.has_rex && number >= 4; /* ah to bh */
    t->instruction->clobbered |= 1U << columns[is_high_byte ? number - 4 : number];
}

static void overwrite(struct translation *t)
{
    for (unsigned implicit = t->shape.implicit; implicit; implicit &= implicit - 1)
        t->instruction->clobbered |= 1U << columns[__builtin_ctz(implicit)];
    if (t->shape.writes_reg)
        clobber(t, t->fields.reg);
    if (t->shape.writes_vvvv)
        clobber(t, t->fields.vvvv);
    if (t->shape.writes_rm && !t->fields.has_memory)
        clobber(t, t->fields.rm);
    else if (t->shape.writes_rm && !t->fields.is_far_memory)
        emit_memory(t, EFFECT_STORE, REGISTER_NONE);
}

/* Puts the operand that ModRM.rm names into a register. The scratch starts out unknown. */
static void fetch(struct translation *t, uint8_t reg)
{
    struct effect *effect;
    if (t->fields.has_memory && t->fields.is_far_memory)
        return;
    if (t->fields.has_memory)
        effect = emit_memory(t, EFFECT_LOAD, reg);
    else
        effect = emit(t, EFFECT_SET, reg, columns[t->fields.rm], 0);
    effect->size = 1 << t->shape.rm_size_log;
    effect->is_signed = t->shape.action == X86_MOVE_SIGNED;
}

/* Each of the functions that return a bool says whether it could do better than `overwrite`. */

static bool move(struct translation *t)
{
    if (width(t) < 4 || t->fields.is_far_memory)
        return false;
    if (t->shape.immediate_size && t->fields.has_memory)
        return false;
    if (t->shape.immediate_size)
        emit(t, EFFECT_SET, first_register(t), REGISTER_NONE, t->immediate)->size = width(t);
    else if (t->shape.reg_is_first || t->shape.action == X86_MOVE_SIGNED)
        fetch(t, first_register(t));
    else if (t->fields.has_memory)
        emit_memory(t, EFFECT_STORE, second_register(t));
    else
        emit(t, EFFECT_SET, first_register(t), second_register(t), 0)->size = width(t);
    return true;
}

static bool load_address(struct translation *t)
{
    if (width(t) != WORD || t->fields.is_far_memory)
        return false;
    enum effect_kind kind = t->fields.is_relative ? EFFECT_ADDRESS : EFFECT_SET;
    emit_memory(t, kind, first_register(t))->size = WORD;
    return true;
}

static bool exchange(struct translation *t)
{
    if (width(t) != WORD || t->fields.is_far_memory)
        return false;
    uint8_t reg = columns[t->fields.reg];
    fetch(t, REGISTER_SCRATCH);
    if (t->fields.has_memory)
        emit_memory(t, EFFECT_STORE, reg);
    else
        emit(t, EFFECT_SET, columns[t->fields.rm], reg, 0);
    emit(t, EFFECT_SET, reg, REGISTER_SCRATCH, 0);
    return true;
}

/* Adding zero to the top of the stack, or or-ing it in, is the usual fence and stack probe. */
static bool changes_nothing(const struct translation *t)
{
    return t->shape.immediate_size && t->immediate == 0 && t->fields.has_memory;
}

static bool add(struct translation *t, int sign)
{
    if (width(t) != WORD || (t->fields.has_memory && !t->shape.reg_is_first))
        return changes_nothing(t);
    uint8_t reg = first_register(t);
    if (t->fields.has_memory)
        fetch(t, REGISTER_SCRATCH);
    struct effect *effect = emit(t, EFFECT_SET, reg, reg, sign * t->immediate);
    if (!t->shape.immediate_size) {
        effect->index = t->fields.has_memory ? REGISTER_SCRATCH : second_register(t);
        effect->scale = sign;
    }
    return true;
}

static bool mask(struct translation *t)
{
    if (width(t) != WORD || t->fields.has_memory || !t->shape.immediate_size)
        return false;
    emit(t, EFFECT_MASK, first_register(t), first_register(t), t->immediate);
    return true;
}

static bool compare(struct translation *t)
{
    if (width(t) == WORD && !t->fields.has_memory && !t->shape.immediate_size)
        emit(t, EFFECT_COMPARE, first_register(t), second_register(t), 0);
    return true;
}

static void push(struct translation *t, uint8_t reg, int size)
{
    emit(t, EFFECT_STORE, reg, X86_64_RSP, -size)->size = size;
    emit(t, EFFECT_SET, X86_64_RSP, X86_64_RSP, -size);
}

static void pop(struct translation *t, uint8_t reg, int size)
{
    emit(t, EFFECT_LOAD, reg, X86_64_RSP, 0)->size = size;
    if (reg != X86_64_RSP)
        emit(t, EFFECT_SET, X86_64_RSP, X86_64_RSP, size);
}

static void push_operand(struct translation *t)
{
    if (t->fields.has_memory)
        fetch(t, REGISTER_SCRATCH);
    push(t, t->fields.has_memory ? REGISTER_SCRATCH : columns[t->fields.rm], width(t));
}

static void pop_operand(struct translation *t)
{
    pop(t, t->fields.has_memory ? REGISTER_SCRATCH : columns[t->fields.rm], width(t));
    if (t->fields.has_memory && !t->fields.is_far_memory)
        emit_memory(t, EFFECT_STORE, REGISTER_SCRATCH);
}

static bool enter(struct translation *t)
{
    if (t->immediate >> 16) /* it copies the frame pointers of enclosing procedures */
        return false;
    push(t, X86_64_RBP, WORD);
    emit(t, EFFECT_SET, X86_64_RBP, X86_64_RSP, 0);
    emit(t, EFFECT_SET, X86_64_RSP, X86_64_RSP, -t->immediate);
    return true;
}

static void transfer(struct translation *t, enum control control, enum condition condition)
{
    struct instruction *instruction = t->instruction;
    instruction->control = control;
    instruction->condition = condition;
    instruction->is_indirect = !t->shape.immediate_size;
    instruction->target = instruction->is_indirect ? 0 : t->next_address + t->immediate;
    if (instruction->is_indirect && control == CONTROL_JUMP)
        fetch(t, REGISTER_SCRATCH);
}

static void call(struct translation *t)
{
    /* A call of the next instruction only learns its own address. An object file that is not yet
     * relocated would look the same. */
    if (t->shape.immediate_size && t->immediate == 0)
        push(t, REGISTER_NONE, WORD);
    else
        transfer(t, CONTROL_CALL, CONDITION_ALWAYS);
}

static void return_to_caller(struct translation *t)
{
    emit(t, EFFECT_LOAD, REGISTER_SCRATCH, X86_64_RSP, 0);
    emit(t, EFFECT_SET, X86_64_RSP, X86_64_RSP, WORD + (uint16_t)t->immediate);
    t->instruction->control = CONTROL_RETURN;
    t->instruction->is_indirect = true;
}

static bool translate_stack(struct translation *t)
{
    switch (t->shape.action) {
    case X86_PUSH:
        push_operand(t);
        return true;
    case X86_PUSH_OTHER:
        push(t, REGISTER_NONE, width(t));
        return true;
    case X86_POP:
        pop_operand(t);
        return true;
    case X86_POP_OTHER:
        pop(t, REGISTER_SCRATCH, width(t));
        return true;
    case X86_LEAVE:
        emit(t, EFFECT_SET, X86_64_RSP, X86_64_RBP, 0);
        pop(t, X86_64_RBP, width(t));
        return true;
    default:
        return enter(t);
    }
}

static bool translate_control(struct translation *t)
{
    switch (t->shape.action) {
    case X86_JUMP:
        transfer(t, CONTROL_JUMP, CONDITION_ALWAYS);
        return true;
    case X86_JUMP_IF_EQUAL:
        transfer(t, CONTROL_JUMP, CONDITION_EQUAL);
        return true;
    case X86_JUMP_IF_UNEQUAL:
        transfer(t, CONTROL_JUMP, CONDITION_UNEQUAL);
        return true;
    case X86_JUMP_IF_OTHER:
        transfer(t, CONTROL_JUMP, CONDITION_OTHER);
        return false; /* loop counts down rcx */
    case X86_CALL:
        call(t);
        return true;
    case X86_RETURN:
        return_to_caller(t);
        return true;
    case X86_SYSCALL:
        t->instruction->is_system_call = true;
        t->instruction->clobbered = 1 << X86_64_RAX | 1 << X86_64_RCX | 1 << X86_64_R11;
        return true;
    default:
        t->instruction->control = CONTROL_TRAP;
        t->instruction->is_filler = t->shape.action == X86_TRAP_FILL;
        return true;
    }
}

static bool translate(struct translation *t)
{
    switch (t->shape.action) {
    case X86_OVERWRITE:
        return false;
    case X86_FILL:
        t->instruction->is_filler = true;
        return true;
    case X86_MOVE:
    case X86_MOVE_SIGNED:
        return move(t);
    case X86_LEA:
        return load_address(t);
    case X86_EXCHANGE:
        return exchange(t);
    case X86_ADD:
    case X86_SUBTRACT:
        return add(t, t->shape.action == X86_ADD ? 1 : -1);
    case X86_AND:
        return mask(t);
    case X86_OR:
        return changes_nothing(t);
    case X86_COMPARE:
        return compare(t);
    case X86_PUSH ... X86_LEAVE:
        return translate_stack(t);
    default:
        return translate_control(t);
    }
}

static void decode(const uint8_t *bytes, size_t size, uint64_t address,
                   struct instruction *instruction, struct effect *effects)
{
    uint8_t padded[X86_READ_AHEAD];
    if (size < sizeof padded) {
        memset(padded, 0, sizeof padded);
        bytes = memcpy(padded, bytes, size);
    }
    struct translation t = {.instruction = instruction, .effects = effects};
    x86_cut_fields(bytes, &t.fields);
    t.shape = x86_shape_of(bytes, &t.fields);
    size_t length = t.fields.size + t.shape.immediate_size;
    if (t.shape.action == X86_INVALID || length > MIN(size, X86_MAX_SIZE)) {
        *instruction = (struct instruction){.size = 1, .control = CONTROL_INVALID};
        return;
    }
    bool is_zeros = !bytes[0] && !bytes[1];
    *instruction = (struct instruction){.size = length, .is_odd = t.shape.is_odd || is_zeros};
    t.next_address = address + length;
    if (t.shape.immediate_size)
        t.immediate = x86_number(bytes + t.fields.size, t.shape.immediate_size);
    if (!translate(&t))
        overwrite(&t);
}

const struct decoder decoder_x86_64 = {
    .arch = &arch_x86_64,
    .register_count = X86_64_R15 + 1,
    .instruction_alignment = 1,
    .function_alignment = 16,
    .red_zone = 128,
    .least_frame_constant = 4096,
    .near_branch_reach = X86_NEAR_BRANCH_REACH,
    .decode = decode,
    .guess_far_branches = x86_guess_far_branches,
    .guess_taken_addresses = x86_guess_taken_addresses,
    .print = x86_text,
};
