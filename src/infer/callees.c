/* A quick look over the callee's instructions, without states. Where it cannot see all of them, the
 * ABI stands in for the rest. */
#include "infer/callees.h"

enum {
    MAX_INSTRUCTIONS = 2048,
    MAX_RUNS = 64,
    MAX_NESTING = 2,
    MAX_REMEMBERED = 1 << 18,
};

/* The stack pointer along one path through a callee, to tell whether the caller gets it back as it
 * was. Zeroed, it is that at the entry. */
struct stack_height {
    int64_t offset; /* from the stack pointer at the entry */
    enum { HEIGHT_KNOWN, HEIGHT_COMPUTED, HEIGHT_LOADED } kind;
    bool has_popped_return; /* it has been above the return address */
    bool ends_in_push;
};

/* What the first path that was found to a place has done. */
struct path {
    struct stack_height height;
    bool has_called, has_sum_in_link;
};

struct scan {
    struct callees *callees;
    unsigned nesting;
    uint64_t written;
    uint64_t saved;    /* copied to the stack or to a register before being written */
    uint64_t pointers; /* to the stack, besides the two that are meant for that */
    bool returns, moves_sp;
    bool minds_abi;   /* it has put a register on the stack that the ABI preserves */
    struct path path; /* to the instruction being read */
    unsigned budget;
    size_t run_count;
    struct range *runs; /* those that are not read yet are empty */
    struct path *paths; /* to their starts */
};

static struct callee callee_at(struct callees *callees, uint64_t target, unsigned nesting);

static void apply_to_height(struct stack_height *height, unsigned sp, const struct effect *effect)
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

/* Passes an instruction. Returns whether that goes back with another stack pointer than the caller
 * had: it pops arguments, or has moved the return address. */
static bool advance_height(struct stack_height *height, const struct convention *convention,
                           uint64_t address, const struct instruction *instruction,
                           const struct effect *effects)
{
    int64_t pushed_by_call = convention->link ? 0 : ARCH_WORD_SIZE;
    struct stack_height before = *height;
    for (unsigned i = 0; i < instruction->effect_count; i++)
        apply_to_height(height, convention->sp, &effects[i]);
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

static uint64_t bit(unsigned reg)
{
    return reg < TRACKED_REGISTERS ? register_bit(reg) : 0;
}

static void assume_abi(struct scan *scan)
{
    scan->written |= scan->callees->convention->scratch;
}

static void note_effect(struct scan *scan, const struct effect *effect)
{
    const struct convention *convention = scan->callees->convention;
    bool is_whole = effect->size == ARCH_WORD_SIZE && effect->index == REGISTER_NONE;
    bool is_on_stack =
        bit(effect->base) & (bit(convention->sp) | bit(convention->fp) | scan->pointers);
    if (effect->kind == EFFECT_SET && effect->base == convention->sp)
        scan->pointers |= bit(effect->reg);
    if (effect->kind == EFFECT_STORE && is_whole && is_on_stack) {
        scan->saved |= bit(effect->reg) & ~scan->written;
        scan->minds_abi |= (bit(effect->reg) & ~scan->written & convention->preserved) != 0;
    }
    if (effect->kind == EFFECT_SET && is_whole && !effect->offset)
        scan->saved |= bit(effect->base) & ~scan->written;
    if (effect->kind != EFFECT_STORE && effect->kind != EFFECT_COMPARE)
        scan->written |= bit(effect->reg);
}

static void add_run(struct scan *scan, uint64_t start)
{
    for (size_t i = 0; i < scan->run_count; i++)
        if (start == scan->runs[i].start || range_holds(scan->runs[i], start))
            return;
    if (scan->run_count == MAX_RUNS)
        return assume_abi(scan);
    scan->paths[scan->run_count] = scan->path;
    scan->runs[scan->run_count++] = (struct range){start, start};
}

/* A large gap is mostly compiled code, whose callees would take longer to read than all else. */
static bool is_taken_on_trust(const struct scan *scan, const struct region *region)
{
    return region->kind == REGION_GAP && scan->minds_abi;
}

static void note_control(struct scan *scan, const struct instruction *instruction,
                         const struct region *region)
{
    scan->path.has_called |= instruction->control == CONTROL_CALL;
    scan->returns |= instruction->control == CONTROL_RETURN && !scan->path.has_called;
    bool stays = range_holds(region->range, instruction->target) || region->kind != REGION_FDE;
    if (instruction_jumps_directly(instruction) && stays)
        add_run(scan, instruction->target);
    else if (instruction_calls_directly(instruction) && region->kind != REGION_FDE &&
             scan->nesting < MAX_NESTING && !is_taken_on_trust(scan, region))
        scan->written |= callee_at(scan->callees, instruction->target, scan->nesting + 1).clobbered;
    else if (instruction->control != CONTROL_RETURN && instruction->control != CONTROL_TRAP)
        assume_abi(scan);
}

/* Once it is saved, the link register may hold the case of a switch. */
static void tell_dispatch_from_return(struct scan *scan, struct instruction *instruction,
                                      const struct effect *effects)
{
    if (instruction->control == CONTROL_RETURN && scan->path.has_sum_in_link)
        instruction->control = CONTROL_JUMP;
    for (unsigned i = 0; i < instruction->effect_count; i++)
        if (bit(effects[i].reg) & scan->callees->convention->link)
            scan->path.has_sum_in_link =
                effects[i].kind == EFFECT_SET && effects[i].index != REGISTER_NONE;
}

/* Callees lie all over a large gap, and are not worth a sweep each. */
static bool find_region(struct regions *regions, uint64_t address, struct region *region)
{
    return regions_find_unswept(regions->code, address, region) &&
           (region->kind != REGION_GAP || regions_divide(regions, region) ||
            regions_find(regions, address, region));
}

static bool ends_run(const struct scan *scan, const struct region *region, uint64_t next,
                     const struct instruction *instruction)
{
    return !instruction_continues(instruction) || next >= region->range.end ||
           (region->kind == REGION_GAP && instruction->control == CONTROL_CALL &&
            (is_taken_on_trust(scan, region) ||
             sweep_may_end_function(scan->callees->regions->code, region->range, next)));
}

static void read_run(struct scan *scan, struct range *run, struct region *region)
{
    const struct code *code = scan->callees->regions->code;
    if (!range_holds(region->range, run->start) &&
        (!find_region(scan->callees->regions, run->start, region) || region->kind == REGION_STUBS))
        return assume_abi(scan);
    const struct code_bytes *text = code_text_at(code, run->start);
    struct instruction instruction;
    struct effect effects[INSTRUCTION_MAX_EFFECTS];
    do {
        if (!scan->budget)
            return assume_abi(scan);
        scan->budget--;
        code_decode(code, text, run->end, &instruction, effects);
        if (scan->callees->convention->link)
            tell_dispatch_from_return(scan, &instruction, effects);
        scan->moves_sp |= advance_height(&scan->path.height, scan->callees->convention, run->end,
                                         &instruction, effects);
        run->end += instruction.size;
        for (unsigned i = 0; i < instruction.effect_count; i++)
            note_effect(scan, &effects[i]);
        scan->written |= instruction.clobbered;
        if (instruction.control != CONTROL_NEXT)
            note_control(scan, &instruction, region);
    } while (!ends_run(scan, region, run->end, &instruction));
    if (instruction_continues(&instruction) && instruction.control != CONTROL_CALL)
        add_run(scan, run->end);
}

static struct callee scan_callee(struct callees *callees, uint64_t target, unsigned nesting)
{
    struct range runs[MAX_RUNS]; /* too large to zero for each callee */
    struct path paths[MAX_RUNS];
    struct scan scan = {callees, nesting, .budget = MAX_INSTRUCTIONS, .runs = runs, .paths = paths};
    struct region region = {0};
    add_run(&scan, target);
    for (size_t i = 0; i < scan.run_count; i++) {
        scan.path = scan.paths[i];
        read_run(&scan, &scan.runs[i], &region);
    }
    const struct convention *convention = callees->convention;
    uint64_t lost = scan.written & (convention->scratch | (convention->preserved & ~scan.saved));
    return (struct callee){lost | (scan.moves_sp ? bit(convention->sp) : 0), scan.returns};
}

static struct callee callee_at(struct callees *callees, uint64_t target, unsigned nesting)
{
    /* The answer depends on the nesting, and must not depend on what was asked before. */
    uint64_t key = target * (MAX_NESTING + 1) + nesting;
    uint32_t index = map_get(&callees->indices, key);
    if (index != MAP_ABSENT)
        return callees->known.items[index];
    struct callee callee = scan_callee(callees, target, nesting);
    if (callees->known.count == MAX_REMEMBERED)
        callees_deinit(callees);
    map_set(&callees->indices, key, callees->known.count);
    vector_push(&callees->known, callee);
    return callee;
}

struct callee callees_find(struct callees *callees, uint64_t target)
{
    return callee_at(callees, target, 0);
}

void callees_deinit(struct callees *callees)
{
    vector_deinit(&callees->known);
    map_deinit(&callees->indices);
}
