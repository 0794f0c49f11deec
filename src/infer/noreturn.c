#include "infer/noreturn.h"

static uint64_t key_of(uint64_t address, const struct instruction *call)
{
    return 2 * (call->is_indirect ? address : call->target) + call->is_indirect;
}

enum link_use noreturn_link_use(unsigned link, const struct instruction *instruction,
                                const struct effect *effect)
{
    for (unsigned i = 0; i < instruction->effect_count; i++, effect++) {
        if (effect->kind == EFFECT_SET && effect->base == link && !effect->offset)
            return LINK_USED;
        if (effect->reg == link)
            return effect->kind == EFFECT_STORE  ? LINK_SAVED
                   : effect->kind == EFFECT_SIGN ? LINK_USED
                                                 : LINK_GONE;
    }
    bool goes_on = instruction_continues(instruction) && !instruction->is_odd;
    return goes_on && !(instruction->clobbered >> link & 1) ? LINK_UNTOUCHED : LINK_GONE;
}

void noreturn_find(const struct code *code, struct range range, struct map *noreturn_calls)
{
    unsigned link = code->arch->entry_row->return_column;
    const struct code_bytes *text = code_text_at(code, range.start);
    if (link >= code->decoder->register_count)
        return;
    struct instruction instruction;
    struct effect effects[INSTRUCTION_MAX_EFFECTS];
    uint64_t call = 0; /* the key of the one whose address is in the link register */
    for (uint64_t at = range.start; at < range.end; at += instruction.size) {
        code_decode(code, text, at, &instruction, effects);
        enum link_use use = call ? noreturn_link_use(link, &instruction, effects) : LINK_UNTOUCHED;
        if (use == LINK_USED || use == LINK_SAVED)
            map_set(noreturn_calls, call, 0);
        if (instruction.control == CONTROL_CALL && instruction.clobbered >> link & 1)
            call = key_of(at, &instruction);
        else if (use != LINK_UNTOUCHED)
            call = 0;
    }
}

void noreturn_add(struct map *noreturn_calls, uint64_t function)
{
    map_set(noreturn_calls, key_of(0, &(struct instruction){.target = function}), 0);
}

bool noreturn_includes(const struct map *noreturn_calls, uint64_t address,
                       const struct instruction *call)
{
    return noreturn_calls->count && map_get(noreturn_calls, key_of(address, call)) != MAP_ABSENT;
}
