#include "infer/stack_height.h"

static void apply(struct stack_height *height, unsigned sp, const struct effect *effect)
{
    if (effect->reg != sp || effect->kind == EFFECT_STORE || effect->kind == EFFECT_COMPARE)
        return;
    bool adds = effect->kind == EFFECT_SET && effect->base == sp && effect->index == REGISTER_NONE;
    height->ends_in_push = adds && effect->offset == -ARCH_WORD_SIZE;
    if (adds)
        height->offset += effect->offset;
    else
        height->kind = effect->kind == EFFECT_LOAD ? HEIGHT_LOADED : HEIGHT_COMPUTED;
}

/* A push and a return make a jump, or a switch of contexts, unless they put back what was there. */
static bool has_moved_return(const struct stack_height *height)
{
    if (height->kind == HEIGHT_KNOWN)
        return height->offset && (height->has_popped_return || height->offset != -ARCH_WORD_SIZE);
    return height->has_popped_return || (height->kind == HEIGHT_COMPUTED && height->ends_in_push);
}

bool stack_height_advance(struct stack_height *height, const struct convention *convention,
                          uint64_t address, const struct instruction *instruction,
                          const struct effect *effects)
{
    int64_t pushed_by_call = convention->link ? 0 : ARCH_WORD_SIZE;
    struct stack_height before = *height;
    for (unsigned i = 0; i < instruction->effect_count; i++)
        apply(height, convention->sp, &effects[i]);
    if (instruction->control == CONTROL_RETURN)
        return height->offset - before.offset != pushed_by_call || has_moved_return(&before);

    /* A loop may move the stack pointer, and what follows a call may belong to another path. */
    bool loops = instruction_jumps_directly(instruction) && instruction->target <= address;
    if (instruction->control == CONTROL_CALL || (loops && height->offset) ||
        instruction->clobbered >> convention->sp & 1) {
        height->kind = HEIGHT_COMPUTED;
        height->ends_in_push = false;
    }
    height->has_popped_return |= height->kind == HEIGHT_KNOWN && height->offset > 0;
    return instruction->control == CONTROL_JUMP && instruction->is_indirect &&
           height->has_popped_return &&
           (height->kind != HEIGHT_KNOWN || height->offset != pushed_by_call);
}
