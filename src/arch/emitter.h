/* How a decoder writes down what an instruction does. */
#pragma once

#include "arch/effect.h"

struct emitter {
    uint64_t address; /* of the instruction */
    struct instruction *instruction;
    struct effect *effects;
};

/* base + index * scale + offset */
struct sum {
    uint8_t base, index;
    int8_t scale;
    int64_t offset;
};

static inline struct sum sum_of(uint8_t base, int64_t offset)
{
    return (struct sum){base, REGISTER_NONE, .offset = offset};
}

static inline struct sum sum_plus(struct sum sum, int64_t offset)
{
    sum.offset += offset;
    return sum;
}

static inline struct effect *emit_sized(const struct emitter *out, enum effect_kind kind,
                                        uint8_t reg, struct sum sum, unsigned size)
{
    struct effect *effect = &out->effects[out->instruction->effect_count++];
    *effect = (struct effect){kind, reg, sum.base, sum.index, sum.scale, false, size, sum.offset};
    return effect;
}

static inline void emit(const struct emitter *out, enum effect_kind kind, uint8_t reg,
                        struct sum sum)
{
    emit_sized(out, kind, reg, sum, ARCH_WORD_SIZE);
}

/* Does nothing for REGISTER_NONE. */
static inline void emit_clobber(const struct emitter *out, uint8_t reg)
{
    if (reg < TRACKED_REGISTERS)
        out->instruction->clobbered |= register_bit(reg);
}

static inline void emit_branch(const struct emitter *out, enum control control,
                               enum condition condition, int64_t distance)
{
    out->instruction->control = control;
    out->instruction->condition = condition;
    out->instruction->target = out->address + distance;
}

static inline void emit_indirect_branch(const struct emitter *out, enum control control,
                                        enum condition condition, struct sum target)
{
    out->instruction->control = control;
    out->instruction->condition = condition;
    out->instruction->is_indirect = true;
    emit(out, EFFECT_SET, REGISTER_SCRATCH, target);
}
