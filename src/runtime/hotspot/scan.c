#include "runtime/hotspot/scan.h"

#include "base/vector.h"

/* A path that has moved the stack pointer may be in an epilogue, and gets to go further. */
enum { MOST_INSTRUCTIONS = 512, MOST_AFTER_MOVE = 1024, MOST_WAITING_PATHS = 16 };

/* The interpreter moves the stack pointer by amounts that it computes. What it then stores is kept
 * track of this far down, and no rule may lead there. */
enum { FAR_BELOW = -(1 << 24) };

struct path {
    uint64_t address;
    bool has_called;
    struct symbolic state;
};

struct progress {
    const struct jvm_scan *scan;
    VECTOR(struct path) waiting;
    struct map targets; /* of the jumps so far */
    unsigned instruction_count;
    struct frame_rules *rules;
};

enum step_end { PATH_GOES_ON, PATH_ENDS, PATH_DECIDES };

bool jvm_scan_decode(const struct arch *arch, struct peek *peek, uint64_t address,
                     struct decoded *out)
{
    uint8_t bytes[ARCH_CODE_CONTEXT];
    if (!peek_bytes(peek, address, bytes, sizeof bytes))
        return false;
    decoder_for(arch)->decode(bytes, sizeof bytes, address, &out->instruction, out->effects);
    return true;
}

static struct term evaluate(const struct symbolic *state, struct rule rule)
{
    if (rule.kind == RULE_SAME)
        return (struct term){0};
    struct term sum = term_add(state->registers[rule.base], rule.offset);
    return rule.kind == RULE_SUM ? sum : symbolic_load(state, sum);
}

static bool express(struct term term, struct rule *rule)
{
    int64_t offset = term.loads ? term.at[0] : term.offset;
    if (!term.is_known || term_is_constant(term) || term.loads > 1 || offset < FAR_BELOW / 2)
        return false;
    *rule = term.loads ? rule_load(term.base, offset, (int32_t)term.offset)
                       : rule_sum(term.base, offset);
    return true;
}

/* A slot may be known only by way of a saved stack pointer. */
static bool express_slot(struct term term, struct term caller_sp, struct rule *rule)
{
    struct term place = term_place(term);
    if (term.loads < 2 || !term_comparable(place, caller_sp))
        return express(term, rule);
    *rule = rule_load(BASE_CFA, place.offset - caller_sp.offset, 0);
    return true;
}

static enum step_end arrive(const struct progress *progress, const struct path *path,
                            const struct frame_rules *there)
{
    const struct symbolic *state = &path->state;
    struct term sp = evaluate(state, there->sp);
    struct frame_rules rules = {0};
    if (!express(sp, &rules.sp) || !express_slot(evaluate(state, there->pc), sp, &rules.pc) ||
        !express_slot(evaluate(state, there->fp), sp, &rules.fp))
        return PATH_ENDS;
    if (rules.pc.kind == RULE_LOAD && rules.pc.base == state->arch->sp && rules.pc.offset < 0)
        return PATH_ENDS; /* no copy of a stack has that */
    express(evaluate(state, there->method), &rules.method);
    *progress->rules = rules;
    return PATH_DECIDES;
}

static enum step_end cross(const struct progress *progress, struct path *path, int kind)
{
    const struct jvm_scan *scan = progress->scan;
    struct crossing crossing = {kind, path->address, path->has_called, &path->state};
    const struct frame_rules *rules = scan->rules_at(scan->context, &crossing);
    if (rules)
        return arrive(progress, path, rules);
    if (kind != CROSS_CALL)
        return PATH_ENDS;
    symbolic_call(&path->state);
    path->has_called = true;
    return PATH_GOES_ON;
}

static bool loads(const struct decoded *decoded)
{
    for (int i = 0; i < decoded->instruction.effect_count; i++)
        if (decoded->effects[i].kind == EFFECT_LOAD)
            return true;
    return false;
}

static enum step_end jump(struct progress *progress, struct path *path,
                          const struct decoded *decoded)
{
    const struct instruction *instruction = &decoded->instruction;
    struct term computed = path->state.registers[REGISTER_SCRATCH];
    if (instruction->is_indirect && !term_is_constant(computed))
        return cross(progress, path, loads(decoded) ? CROSS_BY_MEMORY : CROSS_BY_REGISTER);
    uint64_t target = instruction->is_indirect ? (uint64_t)computed.offset : instruction->target;
    bool is_inside = target >= progress->scan->start && target < progress->scan->end;
    size_t count = progress->targets.count;
    bool is_new = is_inside && map_intern(&progress->targets, target, count) == count;
    if (instruction->condition != CONDITION_ALWAYS) {
        if (is_new && progress->waiting.count < MOST_WAITING_PATHS) {
            vector_push(&progress->waiting, *path);
            vector_last(&progress->waiting)->address = target;
        }
        return PATH_GOES_ON;
    }
    if (!is_inside)
        return cross(progress, path, CROSS_DIRECT);
    path->address = target;
    return is_new ? PATH_GOES_ON : PATH_ENDS;
}

/* Aligning the stack pointer is taken to leave it as it is. That is so if the caller is compiled,
 * and any other caller's frame is found by its frame pointer. */
static bool apply(struct symbolic *state, struct decoded *decoded)
{
    uint8_t sp = state->arch->sp;
    for (int i = 0; i < decoded->instruction.effect_count; i++) {
        struct effect *effect = &decoded->effects[i];
        if (effect->kind == EFFECT_MASK && effect->reg == sp)
            *effect = (struct effect){EFFECT_SET, sp, effect->base, REGISTER_NONE,
                                      .size = ARCH_WORD_SIZE};
        if (effect->kind == EFFECT_STORE && effect->base == sp &&
            !symbolic_is_of_stack(state, state->registers[sp]))
            state->registers[sp] = term_add(term_register(sp), FAR_BELOW);
    }
    return symbolic_apply(state, &decoded->instruction, decoded->effects);
}

static bool has_moved_sp(const struct path *path)
{
    uint8_t sp = path->state.arch->sp;
    return !term_equal(path->state.registers[sp], term_register(sp));
}

static enum step_end advance(struct progress *progress, struct path *path)
{
    const struct jvm_scan *scan = progress->scan;
    struct decoded decoded;
    unsigned most = has_moved_sp(path) ? MOST_AFTER_MOVE : MOST_INSTRUCTIONS;
    if (progress->instruction_count++ >= most || path->address >= scan->end ||
        !jvm_scan_decode(scan->machine->arch, scan->peek, path->address, &decoded) ||
        decoded.instruction.control == CONTROL_INVALID || !apply(&path->state, &decoded))
        return PATH_ENDS;
    path->address += decoded.instruction.size;
    switch (decoded.instruction.control) {
    case CONTROL_JUMP:
        return jump(progress, path, &decoded);
    case CONTROL_CALL:
        return cross(progress, path, CROSS_CALL);
    case CONTROL_RETURN:
        return arrive(progress, path, &scan->machine->returned);
    default:
        return instruction_continues(&decoded.instruction) ? PATH_GOES_ON : PATH_ENDS;
    }
}

static enum scan_verdict explore(struct progress *progress, struct path *path)
{
    bool is_steady = true;
    for (;;) {
        enum step_end end;
        while ((end = advance(progress, path)) == PATH_GOES_ON)
            continue;
        if (end == PATH_DECIDES)
            return SCAN_DECIDED;
        is_steady &= !has_moved_sp(path);
        if (!progress->waiting.count)
            return is_steady ? SCAN_STEADY : SCAN_LOST;
        *path = progress->waiting.items[--progress->waiting.count];
    }
}

enum scan_verdict jvm_scan_from(const struct jvm_scan *scan, struct code_address address,
                                struct frame_rules *rules)
{
    struct progress progress = {scan, .rules = rules};
    struct path path = {address.link_address, address.is_return};
    const struct arch *arch = scan->machine->arch;
    symbolic_init(&path.state, arch);
    if (scan->knows_depth)
        path.state.registers[arch->fp] = term_add(term_register(arch->sp), scan->depth);
    if (address.is_return)
        symbolic_call(&path.state);
    enum scan_verdict verdict = explore(&progress, &path);
    vector_deinit(&progress.waiting);
    map_deinit(&progress.targets);
    return verdict;
}
