/* A walk takes quick steps, which follow only the stack and frame pointers, for as long as it can.
 * If a row then needs a register that they forgot, it goes back and takes them again in full. */
#include "unwind/walk.h"

#include "base/search.h"

/* Steps that move to another stack, or stay in place, may not make progress. A loop has more. */
enum { MAX_STEPS_BACKWARD = 64 };

/* Where a walk is: in a frame that is not yet on the stack. */
struct position {
    struct registers registers;
    bool is_return;
    size_t depth;
};

struct walk {
    const struct walker *walker;
    struct memory *memory;
    struct stack *stack;
    struct position here;
    struct position complete; /* the last position that forgot no register */
    size_t full_steps_until;  /* a depth */
    unsigned steps_backward;
};

const struct code_region *code_region_find(const struct code_region *regions, size_t count,
                                           uint64_t address)
{
    size_t before = count_at_most(regions, count, start, address);
    return before && address < regions[before - 1].end ? &regions[before - 1] : NULL;
}

static inline const struct code_region *find_region(const struct walker *walker, uint64_t pc,
                                                    bool is_return)
{
    return code_region_find(walker->regions, walker->region_count, pc - is_return);
}

static inline struct rule_query query_at(const struct code_region *region, uint64_t pc,
                                         bool is_return)
{
    return (struct rule_query){region->image, {pc - region->load_bias, is_return}};
}

static inline struct walk_frame frame_of(struct rule_query query, const struct quick_rule *rule)
{
    uint64_t inside = code_address_inside(query.address) + rule->is_planted;
    return (struct walk_frame){inside, query.image, rule->origin};
}

static inline uint64_t word_at(const uint8_t *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

/* The hot loop. It stops, without a verdict, before anything out of the ordinary. */
static void take_quick_steps(struct walk *walk)
{
    const struct walker *walker = walk->walker;
    const struct arch *arch = walker->arch;
    const struct memory window = *walk->memory;
    struct registers *registers = &walk->here.registers;
    if (window.size < ARCH_WORD_SIZE || !(registers->known >> arch->fp & 1))
        return;
    uint64_t pc = registers->pc, sp = registers->value[arch->sp], fp = registers->value[arch->fp];
    uint32_t forgotten = 0;
    struct walk_frame *frame = walk->stack->frames + walk->here.depth;
    const struct walk_frame *end = walk->stack->frames + walk->stack->capacity;
    struct code_region region = {0};

    for (; frame < end; frame++) {
        if (!LIKELY(pc > region.start && pc <= region.end)) {
            const struct code_region *found = find_region(walker, pc, true);
            if (!found)
                break;
            region = *found;
        }
        struct rule_query query = query_at(&region, pc, true);
        const struct quick_rule *rule = rule_cache_find(walker->cache, query);
        if (!LIKELY(rule && rule->is_quick))
            break;
        uint64_t base = rule->is_from_fp ? fp : sp;
        uint64_t return_at = base - window.start + rule->return_offset;
        uint64_t fp_at = base - window.start + rule->fp_offset;
        if (!LIKELY(MAX(return_at, fp_at) <= window.size - ARCH_WORD_SIZE &&
                    base + rule->sp_offset > sp))
            break;
        *frame = frame_of(query, rule);
        pc = word_at(window.bytes + return_at);
        sp = base + rule->sp_offset;
        fp = rule->restores_fp ? word_at(window.bytes + fp_at) : fp;
        forgotten |= rule->forgotten;
    }

    registers->pc = pc;
    registers->value[arch->sp] = sp;
    registers->value[arch->fp] = fp;
    registers->known &= ~forgotten;
    walk->here.depth = frame - walk->stack->frames;
}

/* Moves to the caller by a whole row. */
static enum walk_end apply(struct walk *walk, const struct code_region *region,
                           const struct row_answer *answer)
{
    const struct arch *arch = walk->walker->arch;
    struct position *here = &walk->here;
    struct step step = {arch, &here->registers, walk->memory, region->load_bias};
    struct registers caller;
    enum walk_end end = step_apply(&step, &answer->row, &caller);
    if (end != WALK_ONWARD)
        return end;
    if (caller.value[arch->sp] <= here->registers.value[arch->sp] &&
        (answer->origin == ROW_FROM_FRAME_POINTER || ++walk->steps_backward > MAX_STEPS_BACKWARD))
        return WALK_NO_PROGRESS;
    *here = (struct position){caller, !answer->row.is_signal_frame, here->depth + 1};
    return WALK_ONWARD;
}

/* The address is in no code. A zero return address is how some threads mark their root, but it is
 * also what a frame pointer that is none is likely to find. */
static enum walk_end end_outside_code(const struct walk *walk)
{
    if (!walk->here.is_return)
        return WALK_NO_CODE;
    bool was_assumed = walk->stack->frames[walk->here.depth - 1].origin == ROW_FROM_FRAME_POINTER;
    return walk->here.registers.pc == 0 && !was_assumed ? WALK_ROOT : WALK_BAD_RETURN;
}

static enum walk_end take_full_step(struct walk *walk)
{
    const struct walker *walker = walk->walker;
    struct position *here = &walk->here;
    struct stack *stack = walk->stack;
    stack->count = here->depth;
    const struct code_region *region = find_region(walker, here->registers.pc, here->is_return);
    if (!region)
        return end_outside_code(walk);
    struct rule_query query = query_at(region, here->registers.pc, here->is_return);
    const struct quick_rule *rule =
        rule_cache_quick(walker->cache, walker->arch, &walker->source, query);
    if (rule->verdict == WALK_BAD_RETURN)
        return WALK_BAD_RETURN;
    if (stack->count == stack->capacity)
        return WALK_TOO_DEEP;
    stack->frames[stack->count++] = frame_of(query, rule);
    stack->last_sp = here->registers.value[walker->arch->sp];
    if (rule->verdict != WALK_ONWARD)
        return rule->verdict;
    return apply(walk, region, rule_cache_answer(walker->cache, &walker->source, query));
}

enum walk_end walk(const struct walker *walker, const struct registers *registers,
                   struct memory *memory, struct stack *stack)
{
    struct walk walk = {walker, memory, stack, .here.registers = *registers};
    walk.complete = walk.here;
    for (;;) {
        if (walk.here.is_return && walk.here.depth >= walk.full_steps_until)
            take_quick_steps(&walk);
        size_t depth = walk.here.depth;
        bool is_complete = depth == walk.complete.depth;
        enum walk_end end = take_full_step(&walk);
        if (end == WALK_NO_REGISTER && !is_complete) {
            walk.here = walk.complete;
            walk.full_steps_until = depth + 1;
        } else if (end != WALK_ONWARD) {
            return end;
        } else if (is_complete) {
            walk.complete = walk.here;
        }
    }
}
