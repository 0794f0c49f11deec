/* Turns the fields and the form of a z/Architecture instruction into effects. */
#include "arch/s390x/decoder.h"

#include "arch/s390x/fields.h"
#include "arch/s390x/s390x.h"
#include "base/macros.h"

enum { WORD = ARCH_WORD_SIZE, HALFWORD = 2 };

static uint64_t pair(unsigned reg)
{
    return register_bit(reg) | register_bit(reg | 1);
}

static uint64_t float_bit(unsigned number)
{
    return number < S390X_REGISTERS ? register_bit(s390x_float(number)) : 0;
}

static uint64_t float_pair(unsigned number)
{
    return float_bit(number) | float_bit(number | 2);
}

/* The fifth bits of the vector registers in an instruction lie together. */
static unsigned vector(const struct s390x_fields *f, unsigned low_bits, unsigned position)
{
    return low_bits + (f->bytes[4] >> (3 - position) & 1) * S390X_REGISTERS;
}

/* How many registers there are from R1 to R3. They wrap around. */
static unsigned run_length(const struct s390x_fields *f)
{
    return (f->r3 + S390X_REGISTERS - f->r1) % S390X_REGISTERS + 1;
}

static uint64_t written_run(const struct s390x_fields *f)
{
    uint64_t written = 0;
    if (f->form.action == S390X_R1_TO_R3)
        for (unsigned i = 0; i < run_length(f); i++)
            written |= register_bit((f->r1 + i) % S390X_REGISTERS);
    else
        for (unsigned i = vector(f, f->r1, 0); i <= vector(f, f->r3, 1); i++)
            written |= float_bit(i);
    return written;
}

static unsigned result_apart(const struct s390x_fields *f)
{
    return s390x_size(f->bytes[0]) == S390X_MAX_SIZE ? f->bytes[4] >> 4 : f->r3;
}

static uint64_t written_registers(const struct s390x_fields *f)
{
    switch (f->form.action) {
    case S390X_R1:
        return register_bit(f->r1);
    case S390X_R1_PAIR:
        return pair(f->r1);
    case S390X_R1_R2:
        return register_bit(f->r1) | register_bit(f->r2);
    case S390X_R1_PAIR_R2:
        return pair(f->r1) | register_bit(f->r2);
    case S390X_R1_R2_PAIR:
        return register_bit(f->r1) | pair(f->r2);
    case S390X_PAIRS:
        return pair(f->r1) | pair(f->r2);
    case S390X_ALL_PAIRS:
        return pair(f->r1) | pair(f->r2) | pair(f->r3);
    case S390X_R2_PAIR:
        return pair(f->r2);
    case S390X_FIXED:
        return f->form.size;
    case S390X_F1:
        return float_bit(f->r1);
    case S390X_F1_PAIR:
        return float_pair(f->r1);
    case S390X_F1_F3:
        return float_bit(f->r1) | float_bit(f->r3);
    case S390X_F_APART:
        return float_bit(result_apart(f));
    case S390X_F_APART_PAIR:
        return float_pair(result_apart(f));
    case S390X_CONVERT_FLOAT:
        return register_bit(1) | float_pair(0);
    case S390X_V1:
        return float_bit(vector(f, f->r1, 0));
    case S390X_V_APART:
        return float_bit(vector(f, result_apart(f), 3));
    case S390X_R1_TO_R3:
    case S390X_V1_TO_V3:
        return written_run(f);
    default:
        return 0;
    }
}

/* The base may be among the registers, so it is loaded last. */
static void load_many(const struct emitter *out, const struct s390x_fields *f, struct sum place)
{
    for (unsigned pass = 0; pass < 2; pass++)
        for (unsigned i = 0; i < run_length(f); i++) {
            uint8_t reg = (f->r1 + i) % S390X_REGISTERS;
            if ((reg == place.base) == pass)
                emit(out, EFFECT_LOAD, reg, sum_plus(place, (int64_t)i * WORD));
        }
}

static void store_many(const struct emitter *out, const struct s390x_fields *f, struct sum place)
{
    if (f->form.size < WORD)
        emit_sized(out, EFFECT_STORE, REGISTER_NONE, place, run_length(f) * f->form.size);
    else
        for (unsigned i = 0; i < run_length(f); i++)
            emit(out, EFFECT_STORE, (f->r1 + i) % S390X_REGISTERS,
                 sum_plus(place, (int64_t)i * WORD));
}

static unsigned bytes_overwritten(const struct s390x_fields *f)
{
    if (f->form.action == S390X_STORE_VECTORS)
        return ((vector(f, f->r3, 1) - vector(f, f->r1, 0)) % S390X_REGISTERS + 1) * f->form.size;
    if (f->form.action != S390X_OVERWRITE_STRING)
        return f->form.size;
    /* The two longest are steps of a loop, which does not run at all for a small buffer. */
    return f->bytes[1] + 1 < UINT8_MAX ? f->bytes[1] + 1 : 1;
}

static void access_memory(const struct emitter *out, const struct s390x_fields *f)
{
    struct sum place = s390x_address(f, out->address);
    enum s390x_action action = f->form.action;
    bool is_float = action == S390X_LOAD_FLOAT || action == S390X_STORE_FLOAT;
    uint8_t reg = is_float ? s390x_float(f->r1) : f->r1;
    switch (action) {
    case S390X_LOAD ... S390X_LOAD_FLOAT:
        emit_sized(out, EFFECT_LOAD, reg, place, f->form.size)->is_signed =
            action == S390X_LOAD_SIGNED;
        return;
    case S390X_LOAD_MANY:
        return load_many(out, f, place);
    case S390X_ADD_MEMORY:
        emit_sized(out, EFFECT_LOAD, REGISTER_SCRATCH, place, f->form.size)->is_signed = true;
        return emit(out, EFFECT_SET, reg, (struct sum){reg, REGISTER_SCRATCH, 1});
    case S390X_STORE ... S390X_STORE_FLOAT:
        emit_sized(out, EFFECT_STORE, reg, place, f->form.size);
        return;
    case S390X_STORE_MANY:
        return store_many(out, f, place);
    default:
        emit_sized(out, EFFECT_STORE, REGISTER_NONE, place, bytes_overwritten(f));
        if (action == S390X_SWAP || action == S390X_SWAP_PAIR)
            out->instruction->clobbered = action == S390X_SWAP ? register_bit(reg) : pair(reg);
    }
}

static void compute(const struct emitter *out, const struct s390x_fields *f)
{
    enum s390x_action action = f->form.action;
    int8_t sign = action == S390X_SUBTRACT || action == S390X_SUBTRACT_INTO ? -1 : 1;
    switch (action) {
    case S390X_COPY ... S390X_COPY_SIGNED:
        emit_sized(out, EFFECT_SET, f->r1, sum_of(f->r2, 0), f->form.size)->is_signed =
            action == S390X_COPY_SIGNED;
        return;
    case S390X_COPY_FLOAT ... S390X_FROM_FLOAT:
        return emit(out, EFFECT_SET, action == S390X_FROM_FLOAT ? f->r1 : s390x_float(f->r1),
                    sum_of(action == S390X_TO_FLOAT ? f->r2 : s390x_float(f->r2), 0));
    case S390X_ADD ... S390X_SUBTRACT:
        return emit(out, EFFECT_SET, f->r1, (struct sum){f->r1, f->r2, sign});
    case S390X_ADD_INTO ... S390X_SUBTRACT_INTO:
        return emit(out, EFFECT_SET, f->r1, (struct sum){f->r2, f->r3, sign});
    case S390X_COMPARE:
        return emit(out, EFFECT_COMPARE, f->r1, sum_of(f->r2, 0));
    default:
        return emit(out, s390x_is_relative(f) ? EFFECT_ADDRESS : EFFECT_SET, f->r1,
                    s390x_address(f, out->address));
    }
}

static void use_immediate(const struct emitter *out, const struct s390x_fields *f)
{
    int64_t number = s390x_immediate(f, f->form.size);
    int64_t ones = (INT64_C(1) << 8 * f->form.size) - 1, bits = number & ones;
    const struct sum sums[] = {
        sum_of(REGISTER_NONE, number),
        sum_of(REGISTER_NONE, bits),
        sum_of(REGISTER_NONE, bits << 16),
        sum_of(f->r1, number),
        sum_of(f->r3, number),
        sum_of(f->r1, bits),
        sum_of(f->r1, -bits),
        sum_of(f->r1, bits | ~ones),
    }; /* in the order of the actions */
    emit(out, f->form.action == S390X_MASK ? EFFECT_MASK : EFFECT_SET, f->r1,
         sums[f->form.action - S390X_SET]);
}

/* A mask has a bit for each of "equal", "low", "high" and "overflow". */
enum { IF_EQUAL = 8, IF_OVERFLOW = 1, IF_ANY = 15 };

static enum condition condition_of(unsigned mask)
{
    if (mask == IF_ANY)
        return CONDITION_ALWAYS;
    if (mask == IF_EQUAL)
        return CONDITION_EQUAL;
    return (mask | IF_OVERFLOW) == IF_ANY - IF_EQUAL ? CONDITION_UNEQUAL : CONDITION_OTHER;
}

static void branch(const struct emitter *out, const struct s390x_fields *f, unsigned mask)
{
    enum condition condition = condition_of(mask);
    struct sum target = s390x_address(f, out->address);
    bool is_void = target.base == REGISTER_NONE && !s390x_is_relative(f);
    if (!mask || (is_void && f->form.mode == S390X_IN_R2)) {
        out->instruction->is_filler = !mask;
    } else if (!s390x_is_relative(f)) {
        bool returns = target.base == S390X_LINK && target.index == REGISTER_NONE &&
                       !target.offset && f->form.action != S390X_BRANCH_TO_LOADED;
        emit_indirect_branch(out, returns ? CONTROL_RETURN : CONTROL_JUMP, condition, target);
        if (f->form.action == S390X_BRANCH_TO_LOADED)
            out->effects->kind = EFFECT_LOAD;
    } else if (s390x_distance(f) != HALFWORD) {
        emit_branch(out, CONTROL_JUMP, condition, s390x_distance(f));
    } else if (condition == CONDITION_ALWAYS) { /* a jump into itself is how compilers trap */
        out->instruction->control = CONTROL_TRAP;
    }
}

static void compare_and_branch(const struct emitter *out, const struct s390x_fields *f)
{
    unsigned mask = f->form.size ? f->bytes[4] >> 4 : f->r3; /* without a size, of an immediate */
    if (f->form.size == WORD)
        emit(out, EFFECT_COMPARE, f->r1, sum_of(f->r2, 0));
    mask &= ~IF_OVERFLOW;
    branch(out, f, mask == IF_ANY - IF_OVERFLOW ? IF_ANY : mask);
}

/* Other registers than the link register get the address of what a short jump skips, such as a
 * pool of literals. */
static void branch_and_save(const struct emitter *out, const struct s390x_fields *f)
{
    uint8_t size = out->instruction->size;
    bool stays =
        s390x_is_relative(f) ? s390x_distance(f) == size : f->form.mode == S390X_IN_R2 && !f->r2;
    bool skips = f->form.mode == S390X_RELATIVE && f->r1 != S390X_LINK;
    if (stays || skips) {
        emit(out, EFFECT_ADDRESS, f->r1, sum_of(REGISTER_NONE, out->address + size));
        if (!stays)
            emit_branch(out, CONTROL_JUMP, CONDITION_ALWAYS, s390x_distance(f));
        return;
    }
    if (s390x_is_relative(f))
        emit_branch(out, CONTROL_CALL, CONDITION_ALWAYS, s390x_distance(f));
    else
        emit_indirect_branch(out, CONTROL_CALL, CONDITION_ALWAYS, s390x_address(f, out->address));
    emit_clobber(out, f->r1);
}

static void translate(const struct emitter *out, const struct s390x_fields *f)
{
    switch (f->form.action) {
    case S390X_NOTHING ... S390X_V1_TO_V3:
        out->instruction->clobbered = written_registers(f);
        return;
    case S390X_LOAD ... S390X_SWAP_PAIR:
        return access_memory(out, f);
    case S390X_COPY ... S390X_TAKE_ADDRESS:
        return compute(out, f);
    case S390X_SET ... S390X_MASK:
        return use_immediate(out, f);
    case S390X_BRANCH ... S390X_BRANCH_TO_LOADED:
        return branch(out, f, f->r1);
    case S390X_BRANCH_AND_SAVE:
        return branch_and_save(out, f);
    case S390X_COUNT_AND_BRANCH:
        emit_clobber(out, f->r1);
        return emit_branch(out, CONTROL_JUMP, CONDITION_OTHER, s390x_distance(f));
    case S390X_TRAP: /* also what small numbers among the instructions look like */
        out->instruction->control = CONTROL_TRAP;
        out->instruction->is_odd = true;
        return;
    case S390X_COMPARE_AND_BRANCH:
        return compare_and_branch(out, f);
    default:
        out->instruction->runs_another = true;
        return emit(out, s390x_is_relative(f) ? EFFECT_ADDRESS : EFFECT_SET, REGISTER_SCRATCH,
                    s390x_address(f, out->address));
    }
}

enum { SVC = 0x0a };

static void decode(const uint8_t *bytes, size_t size, uint64_t address,
                   struct instruction *instruction, struct effect *effects)
{
    *instruction =
        (struct instruction){.size = s390x_size(bytes[0]), .is_system_call = bytes[0] == SVC};
    struct s390x_fields fields = {0};
    if (instruction->size <= size && address % HALFWORD == 0)
        fields = s390x_cut_fields(bytes);
    if (fields.form.action == S390X_UNKNOWN)
        *instruction = (struct instruction){.size = MIN(size, HALFWORD - address % HALFWORD),
                                            .control = CONTROL_INVALID};
    else
        translate(&(struct emitter){address, instruction, effects}, &fields);
}

/* `ex` may set any bits in the second byte of what it runs. That is harmless where the byte is a
 * length, an immediate or the number of a system call. */
static uint64_t clobbered_when_run(const uint8_t *bytes, size_t size)
{
    enum { TM = 0x91, XI = 0x97, TRTR = 0xd0, TRT = 0xdd, MVCIN = 0xe8 };
    if (!size || s390x_size(bytes[0]) > size)
        return UINT32_MAX;
    uint8_t opcode = bytes[0];
    struct s390x_fields fields = s390x_cut_fields(bytes);
    bool is_harmless = opcode == SVC || (opcode >= TM && opcode <= XI) ||
                       (opcode >= TRTR && opcode <= TRT) || opcode == MVCIN;
    return is_harmless && fields.form.action ? written_registers(&fields) : UINT32_MAX;
}

const struct decoder decoder_s390x = {
    .arch = &arch_s390x,
    .register_count = 2 * S390X_REGISTERS,
    .instruction_alignment = HALFWORD,
    .function_alignment = 8,
    .frame_style = FRAME_COPY_OF_SP,
    .least_frame_constant = 4096,
    .decode = decode,
    .clobbered_when_run = clobbered_when_run,
    .print = s390x_text,
};
