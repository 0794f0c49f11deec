#include "infer/compare.h"

#include "infer/frame.h"

static bool mentions_registers(const struct fde *fde)
{
    struct cfi_program program;
    cfi_program_init(&program, fde);
    while (cfi_program_next(&program) == CFI_OK)
        for (uint32_t left = fde->section->arch->callee_saved; left; left &= left - 1)
            if (row_rule(&program.row, __builtin_ctz(left)).kind != RULE_SAME)
                return true;
    return false;
}

bool comparison_omits_registers(const struct cfi_table *table)
{
    enum { SAMPLE = 256 };
    struct fde fde;
    for (size_t i = 0; i < MIN(table->count, SAMPLE); i++)
        if (cfi_table_fde(table, i, &fde) == CFI_OK && mentions_registers(&fde))
            return false;
    return table->count >= SAMPLE;
}

bool comparison_denies_entry(const struct code *code, uint64_t start)
{
    struct fde fde;
    if (!code_fde_at(code, start, &fde))
        return false;
    struct cfi_program program;
    cfi_program_init(&program, &fde);
    return cfi_program_next(&program) == CFI_OK &&
           !rule_equal(&program.row.cfa, &code->arch->entry_row->cfa);
}

bool comparison_init(struct comparison *comparison, const struct code *code,
                     const struct convention *convention, struct function *function,
                     const struct fde *known)
{
    if (!known->section && !code_fde_at(code, function->start, &comparison->fde))
        return false;
    if (known->section)
        comparison->fde = *known;
    comparison->convention = convention;
    comparison->function = function;
    comparison->judgement = ROW_RIGHT;
    comparison->proof = PROOF_NONE;
    comparison->cfa = code->arch->entry_row->cfa;
    comparison->cfa_yield = CFA_RIGHT;
    struct cfi_program *program = &comparison->program;
    cfi_program_init(program, &comparison->fde);
    comparison->entry_agrees = cfi_program_next(program) == CFI_OK &&
                               program->row.start == function->start &&
                               row_same_rules(&program->row, code->arch->entry_row);
    return true;
}

/* One instruction being judged. */
struct check {
    struct comparison *comparison;
    uint64_t address;
    const struct state *state;
    bool is_in_callee; /* the instruction is a call, and has overwritten the link register */
};

static void leave_unproven(const struct check *check)
{
    struct comparison *comparison = check->comparison;
    comparison->judgement = MAX(comparison->judgement, ROW_UNPROVEN);
    function_leave_undecided(comparison->function, UNDECIDED_UNPROVEN, check->address);
}

/* A rule that yields another known value is wrong on the word of the entry alone. One that yields
 * something unknown may be right, as when a function switches to a stack that it was given. Only a
 * return to the caller rules that out. */
static void report_fault(const struct check *check, struct finding finding, bool yields_other_value)
{
    struct comparison *comparison = check->comparison;
    bool has_returned = comparison->proof == PROOF_RETURNED;
    bool is_certain = has_returned || (comparison->proof == PROOF_ENTERED && yields_other_value);
    if (!is_certain || !((has_returned && comparison->is_entered) || comparison->entry_agrees))
        return leave_unproven(check);
    comparison->judgement = ROW_WRONG;
    finding.address = check->address;
    function_add_finding(comparison->function, &finding);
}

/* Whether a rule that yields nothing known at least looks where the states would know of a save. */
static bool looks_in_frame(const struct rule *said, const struct rule *truth)
{
    return said->kind == RULE_LOAD &&
           (said->base == BASE_CFA || (truth->kind == RULE_LOAD && truth->base == said->base));
}

static void judge_other_yield(const struct check *check, unsigned column, struct rule said,
                              struct value yielded)
{
    const struct convention *convention = check->comparison->convention;
    const struct state *state = check->state;
    struct value wanted = value_entry(column);
    struct rule truth = frame_register_rule(state, convention, column);
    bool is_return = column == convention->return_column;
    bool yields_other_value = value_kind(yielded) == VALUE_ENTRY;
    bool mistakes_holder = said.kind == RULE_SUM && (!said.offset || truth.kind == RULE_SUM) &&
                           truth.kind != RULE_UNDEFINED &&
                           convention_register(convention, said.base) < convention->register_count;
    /* A rule may outlive its slot, but not name another's while its own is in use. */
    if (value_equal(state->registers[column], wanted) && !mistakes_holder &&
        !(yields_other_value && truth.kind == RULE_LOAD))
        return;
    if (!is_return && (truth.kind == RULE_UNDEFINED || check->comparison->unclaimed >> column & 1))
        return;
    bool is_untracked = value_kind(yielded) == VALUE_UNKNOWN && said.kind != RULE_SAME &&
                        !mistakes_holder && !looks_in_frame(&said, &truth);
    if (rule_is_expression(&said) || is_untracked)
        return leave_unproven(check);
    /* Whatever a callee leaves in the link register, it is not the address that was copied. */
    yields_other_value |= check->is_in_callee;
    enum finding_kind kind = is_return ? FINDING_WRONG_RETURN_ADDRESS : FINDING_WRONG_REGISTER;
    report_fault(check,
                 (struct finding){kind, .column = convention_column(convention, column),
                                  .said = said, .truth = truth},
                 yields_other_value);
}

static inline void judge_register(const struct check *check, unsigned column,
                                  const struct rule *said)
{
    const struct state *state = check->state;
    if (said->kind == RULE_UNDEFINED)
        return;
    struct value wanted = value_entry(column);
    struct value yielded = rule_is_expression(said)
                               ? (struct value){0}
                               : frame_evaluate(state, check->comparison->convention, said);
    bool outlives_slot = said->kind == RULE_LOAD && value_kind(yielded) != VALUE_ENTRY &&
                         value_equal(state->registers[column], wanted);
    if (!value_equal(yielded, wanted) && !outlives_slot)
        judge_other_yield(check, column, *said, yielded);
}

/* A rule whose value the states have lost is wrong if it stayed as it was while the code changed
 * its register. One that replaces a right rule may rest on what its author knows and the states do
 * not, such as the count of a loop. Returns whether the rule is right. */
static bool judge_cfa(const struct check *check, const struct rule *said)
{
    struct comparison *comparison = check->comparison;
    struct value cfa = said->kind == RULE_UNDEFINED
                           ? (struct value){0}
                           : frame_evaluate(check->state, comparison->convention, said);
    struct rule before = comparison->cfa;
    comparison->cfa = *said;
    if (value_equal(cfa, value_stack(ANCHOR_CFA, 0))) {
        comparison->cfa_yield = CFA_RIGHT;
        return true;
    }
    struct rule truth = frame_cfa_rule(check->state, comparison->convention);
    if (value_gives_cfa(cfa) || value_kind(cfa) == VALUE_ENTRY || said->kind == RULE_UNDEFINED ||
        looks_in_frame(said, &truth))
        comparison->cfa_yield = CFA_OTHER;
    else if (comparison->cfa_yield == CFA_RIGHT)
        comparison->cfa_yield = rule_equal(said, &before) ? CFA_OTHER : CFA_UNTRACKED;
    if (comparison->cfa_yield == CFA_UNTRACKED)
        leave_unproven(check);
    else
        report_fault(check, (struct finding){FINDING_WRONG_CFA, .said = *said, .truth = truth},
                     value_gives_cfa(cfa));
    return false;
}

/* Whether the row says that the caller's stack pointer is not where the CFA has it. A rule may
 * outlive its slot here, too. */
static bool sets_sp_apart(const struct check *check, const struct row *row)
{
    const struct convention *convention = check->comparison->convention;
    struct rule rule = row_rule(row, convention->sp);
    if (rule.kind == RULE_SAME || rule.kind == RULE_UNDEFINED || rule_is_expression(&rule))
        return rule_is_expression(&rule);
    struct value yielded = frame_evaluate(check->state, convention, &rule);
    if (value_kind(yielded) == VALUE_UNKNOWN && rule.kind == RULE_LOAD && rule.base == BASE_CFA)
        yielded = check->state->registers[convention->sp];
    return !value_equal(yielded, value_stack(ANCHOR_CFA, -convention->cfa_above_sp));
}

static void judge_signature(const struct check *check, const struct row *row)
{
    bool is_signed = check->state->signature != SIGNATURE_NONE;
    if (row->is_return_signed != is_signed)
        report_fault(check,
                     (struct finding){FINDING_WRONG_RETURN_ADDRESS, .column = row->return_column,
                                      .signing = is_signed ? SIGNING_OMITTED : SIGNING_INVENTED},
                     true);
}

static void judge_preserved(const struct check *check, const struct row *row)
{
    const struct convention *convention = check->comparison->convention;
    uint64_t left = convention->preserved;
    for (const struct rule *rule = row->rules; rule != row->rules + row->rule_count; rule++) {
        unsigned reg = convention_register(convention, rule->column);
        if (left >> reg & 1)
            judge_register(check, reg, rule);
        left &= ~register_bit(reg);
    }
    for (; left; left &= left - 1) {
        unsigned reg = __builtin_ctzll(left);
        struct value held = check->state->registers[reg];
        if (!value_equal(held, value_entry(reg)))
            judge_other_yield(check, reg,
                              (struct rule){RULE_SAME, convention_column(convention, reg)}, held);
    }
}

static void judge(const struct check *check, const struct row *row)
{
    const struct convention *convention = check->comparison->convention;
    struct rule return_rule = row_rule(row, row->return_column);
    if (return_rule.kind == RULE_UNDEFINED)
        return; /* it claims only that there is no caller */
    if (row->is_signal_frame || rule_is_expression(&row->cfa) || sets_sp_apart(check, row))
        return leave_unproven(check);
    if (!judge_cfa(check, &row->cfa))
        return;
    judge_register(check, convention->return_column, &return_rule);
    judge_signature(check, row);
    judge_preserved(check, row);
}

static void note_disproof(struct comparison *comparison, struct range instruction)
{
    __typeof__(comparison->function->disproved) *disproved = &comparison->function->disproved;
    if (disproved->count && vector_last(disproved)->end == instruction.start)
        vector_last(disproved)->end = instruction.end;
    else
        vector_push(disproved, instruction);
}

void comparison_add(struct comparison *comparison, struct range instruction,
                    const struct state *state, bool is_new, enum proof proof)
{
    struct check check = {comparison, instruction.start, state};
    struct cfi_program *program = &comparison->program;
    for (; program->row.end <= instruction.start && program->status == CFI_OK; is_new = true)
        cfi_program_next(program);
    if (program->status != CFI_OK)
        return leave_unproven(&check);
    if (is_new || proof != comparison->proof) {
        comparison->proof = proof;
        comparison->judgement = ROW_RIGHT;
        judge(&check, &program->row);
    }
    if (comparison->judgement == ROW_WRONG)
        note_disproof(comparison, instruction);
}

void comparison_add_callee(struct comparison *comparison, struct range call,
                           const struct state *during)
{
    const struct row *row = &comparison->program.row;
    struct rule said = row_rule(row, row->return_column);
    unsigned link = comparison->convention->return_column;
    if (comparison->program.status != CFI_OK || comparison->judgement != ROW_RIGHT ||
        said.kind != RULE_SAME ||
        frame_register_rule(during, comparison->convention, link).kind == RULE_UNDEFINED)
        return;
    judge_register(&(struct check){comparison, call.start, during, true}, link, &said);
    if (comparison->judgement == ROW_WRONG)
        note_disproof(comparison, call);
}
