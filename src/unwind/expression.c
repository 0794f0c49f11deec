#include "unwind/expression.h"

#include "unwind/operation.h"

struct machine {
    const struct step *step;
    const uint8_t *start;
    struct cursor code;
    enum walk_end fault; /* the first one */
    unsigned depth;
    uint64_t stack[EXPRESSION_MAX_DEPTH];
};

static bool require(struct machine *machine, bool condition, enum walk_end fault)
{
    if (!condition && machine->fault == WALK_ONWARD)
        machine->fault = fault;
    return condition;
}

static void push(struct machine *machine, uint64_t value)
{
    if (require(machine, machine->depth < EXPRESSION_MAX_DEPTH, WALK_BAD_RULE))
        machine->stack[machine->depth++] = value;
}

static uint64_t pick(struct machine *machine, unsigned from_top)
{
    bool exists = require(machine, from_top < machine->depth, WALK_BAD_RULE);
    return exists ? machine->stack[machine->depth - 1 - from_top] : 0;
}

static uint64_t pop(struct machine *machine)
{
    uint64_t value = pick(machine, 0);
    machine->depth -= machine->depth > 0;
    return value;
}

/* Moves the top value down, under the `count` - 1 that were below it. */
static void bury(struct machine *machine, unsigned count)
{
    if (!require(machine, count <= machine->depth, WALK_BAD_RULE))
        return;
    uint64_t *bottom = &machine->stack[machine->depth - count], top = bottom[count - 1];
    memmove(bottom + 1, bottom, (count - 1) * sizeof *bottom);
    *bottom = top;
}

static uint64_t load(struct machine *machine, uint64_t address, size_t size)
{
    uint8_t bytes[ARCH_WORD_SIZE];
    if (!require(machine, size >= 1 && size <= sizeof bytes, WALK_BAD_RULE) ||
        !require(machine, memory_read(machine->step->memory, address, bytes, size),
                 WALK_UNREADABLE))
        return 0;
    struct cursor cursor = cursor_over(bytes, size, HOST_IS_BIG_ENDIAN);
    return cursor_unsigned(&cursor, size);
}

static void jump(struct machine *machine, int64_t distance)
{
    struct cursor *code = &machine->code;
    if (require(machine, distance >= machine->start - code->at && distance <= code->end - code->at,
                WALK_BAD_RULE))
        code->at += distance;
}

static uint64_t combine(struct machine *machine, uint8_t code, uint64_t a, uint64_t b)
{
    int64_t signed_a = (int64_t)a, signed_b = (int64_t)b;
    if ((code == DW_OP_div || code == DW_OP_mod) && b == 0) {
        require(machine, false, WALK_BAD_RULE);
        return 0;
    }
    // clang-format off
    switch (code) {
    case DW_OP_plus:  return a + b;
    case DW_OP_minus: return a - b;
    case DW_OP_mul:   return a * b;
    case DW_OP_div:   return signed_b == -1 ? -a : (uint64_t)(signed_a / signed_b);
    case DW_OP_mod:   return a % b;
    case DW_OP_and:   return a & b;
    case DW_OP_or:    return a | b;
    case DW_OP_xor:   return a ^ b;
    case DW_OP_shl:   return b < 64 ? a << b : 0;
    case DW_OP_shr:   return b < 64 ? a >> b : 0;
    case DW_OP_shra:  return signed_a >> MIN(b, 63);
    case DW_OP_eq:    return a == b;
    case DW_OP_ne:    return a != b;
    case DW_OP_lt:    return signed_a < signed_b;
    case DW_OP_le:    return signed_a <= signed_b;
    case DW_OP_gt:    return signed_a > signed_b;
    default:          return signed_a >= signed_b;
    }
    // clang-format on
}

/* Pops the operation's operands and returns its value. */
static uint64_t compute(struct machine *machine, const struct operation *operation)
{
    uint64_t value = 0, operand = operation->operand;
    switch (operation->code) {
    case DW_OP_consts:
        return operand;
    case DW_OP_addr:
        return machine->step->load_bias + operand;
    case DW_OP_bregx:
        require(machine,
                step_register(machine->step, operation->register_number, &value) == WALK_ONWARD,
                WALK_NO_REGISTER);
        return value + operand;
    case DW_OP_dup:
    case DW_OP_pick:
        return pick(machine, operand);
    case DW_OP_over:
        return pick(machine, 1);
    case DW_OP_deref:
        return load(machine, pop(machine), ARCH_WORD_SIZE);
    case DW_OP_deref_size:
        return load(machine, pop(machine), operand);
    case DW_OP_plus_uconst:
        return pop(machine) + operand;
    case DW_OP_not:
        return ~pop(machine);
    case DW_OP_neg:
        return -pop(machine);
    case DW_OP_abs:
        value = pop(machine);
        return (int64_t)value < 0 ? -value : value;
    default:
        value = pop(machine);
        return combine(machine, operation->code, pop(machine), value);
    }
}

static void execute(struct machine *machine, const struct operation *operation)
{
    switch (operation->code) {
    case DW_OP_nop:
        break;
    case DW_OP_drop:
        pop(machine);
        break;
    case DW_OP_swap:
        bury(machine, 2);
        break;
    case DW_OP_rot:
        bury(machine, 3);
        break;
    case DW_OP_skip:
        jump(machine, operation->operand);
        break;
    case DW_OP_bra:
        jump(machine, pop(machine) ? operation->operand : 0);
        break;
    default:
        push(machine, compute(machine, operation));
    }
}

enum walk_end expression_evaluate(const struct step *step, const struct rule *rule,
                                  const uint64_t *first, uint64_t *result)
{
    struct machine machine = {
        .step = step,
        .start = rule->expression,
        .code = cursor_over(rule->expression, rule->expression_size, step->arch->big_endian),
    };
    if (first)
        push(&machine, *first);
    for (unsigned count = 0; machine.fault == WALK_ONWARD && cursor_left(&machine.code); count++) {
        struct operation operation = operation_read(&machine.code);
        if (require(&machine, !machine.code.failed && count < EXPRESSION_MAX_OPERATIONS,
                    WALK_BAD_RULE))
            execute(&machine, &operation);
    }
    *result = pop(&machine);
    return machine.fault;
}

/* Fails if the expression needs memory, or more than the base and the vector length. */
static bool evaluate_over(const struct arch *arch, uint64_t vector_length, const struct rule *rule,
                          uint8_t base, uint64_t value, uint64_t *result)
{
    struct registers registers = {0};
    registers_set(arch, &registers, arch->vector_length, vector_length);
    registers_set(arch, &registers, base, value);
    struct step step = {arch, &registers, &(struct memory){0}};
    return expression_evaluate(&step, rule, base == BASE_CFA ? &value : NULL, result) ==
           WALK_ONWARD;
}

void expression_fold(const struct arch *arch, uint64_t vector_length, struct rule *rule)
{
    const uint64_t probe = 0x5555555555555555; /* which no mask or shift leaves as it is */
    const uint8_t bases[] = {arch->sp, arch->fp, BASE_CFA};
    if (rule->vectors)
        rule->offset = (int64_t)(rule->offset + rule->vectors * vector_length * ARCH_WORD_SIZE);
    rule->vectors = 0;
    for (size_t i = 0; i < COUNT_OF(bases) && rule_is_expression(rule); i++) {
        uint64_t offset, probed;
        if (evaluate_over(arch, vector_length, rule, bases[i], 0, &offset) &&
            evaluate_over(arch, vector_length, rule, bases[i], probe, &probed) &&
            probed == probe + offset)
            *rule = (struct rule){rule->kind == RULE_EXPRESSION ? RULE_SUM : RULE_LOAD,
                                  rule->column, bases[i], .offset = (int64_t)offset};
    }
}
