#include "cfi/row_policy.h"

#include "unwind/expression.h"

static enum walk_end give_row(struct row_answer *answer, const struct row *row)
{
    row_copy(&answer->row, row);
    return WALK_ONWARD;
}

/* The FDE is NULL if there is none. */
static enum walk_end read_tables(const struct row_evidence *evidence, const struct fde *fde,
                                 uint64_t link_address, struct row_answer *answer)
{
    if (packed_table_find(evidence->packed, link_address, &answer->row, &answer->origin))
        return WALK_ONWARD;
    if (!fde)
        return WALK_NO_RULE;
    return cfi_program_find(evidence->scratch, fde, link_address) == CFI_OK
               ? give_row(answer, &evidence->scratch->row)
               : WALK_BAD_RULE;
}

static bool is_in_entry(const struct row_evidence *evidence, const struct fde *fde,
                        uint64_t link_address)
{
    uint64_t start = fde ? fde->start : 0;
    if (!fde)
        packed_table_function_start(evidence->packed, link_address, &start);
    return evidence->entry && start == evidence->entry;
}

/* How far a row puts the return address into the caller's frame, where no function keeps it; or 0.
 * Code that switches stacks, as longjmp does, may put the CFA anywhere, and is not judged. */
static int64_t intrusion(const struct arch *arch, const struct row *row)
{
    struct rule slot = row_rule(row, row->return_column);
    bool is_on_stack = row->cfa.base == arch->sp ||
                       (row->cfa.base == arch->fp && row_rule(row, arch->fp).kind == RULE_LOAD);
    bool is_judged = row->cfa.kind == RULE_SUM && is_on_stack && !row->is_signal_frame &&
                     row_rule(row, arch->sp).kind == RULE_SAME;
    return is_judged && slot.kind == RULE_LOAD && slot.base == BASE_CFA && slot.offset >= 0
               ? MIN(slot.offset, INT32_MAX) + ARCH_WORD_SIZE
               : 0;
}

/* Leaves the slots where they are. Damaged offsets wrap around. */
static void raise_cfa(struct row *row, uint64_t distance)
{
    row->cfa.offset = (int64_t)(row->cfa.offset + distance);
    for (struct rule *rule = row->rules; rule != row->rules + row->rule_count; rule++)
        if ((rule->kind == RULE_LOAD || rule->kind == RULE_SUM) && rule->base == BASE_CFA)
            rule->offset = (int64_t)(rule->offset - distance);
}

/* False if the row cannot be right. But the CFI of a loader's resolver may just leave out what the
 * PLT has pushed for it, and then the return address's slot shows where the frame really ends. */
static bool vet(const struct arch *arch, struct row *row)
{
    int64_t distance = intrusion(arch, row);
    if (distance && distance == arch->lazy_binding_push)
        raise_cfa(row, distance);
    return !distance || distance == arch->lazy_binding_push;
}

/* A register, plus bytes, plus scalable vectors. */
struct scaled_sum {
    uint8_t base;
    int64_t bytes, vectors;
};

/* Reads the value of a RULE_SUM or the address of a RULE_LOAD, also from an expression. */
static bool read_scaled_sum(const struct arch *arch, const struct rule *rule, enum rule_kind kind,
                            struct scaled_sum *sum)
{
    struct rule at_zero = *rule, at_one = *rule;
    expression_fold(arch, 0, &at_zero);
    expression_fold(arch, 1, &at_one);
    if (at_zero.kind != kind || at_one.kind != kind || at_zero.addend ||
        at_zero.offset != (int32_t)at_zero.offset || at_one.offset != (int32_t)at_one.offset)
        return false;
    int64_t per_word = at_one.offset - at_zero.offset;
    *sum = (struct scaled_sum){at_zero.base, at_zero.offset, per_word / ARCH_WORD_SIZE};
    return per_word % ARCH_WORD_SIZE == 0;
}

/* The CFA in the first row that has the rule. It lasts while the scratch does. NULL if none has. */
static const struct rule *cfa_at_save(struct cfi_program *scratch, const struct fde *fde,
                                      const struct rule *rule)
{
    for (cfi_program_init(scratch, fde); cfi_program_next(scratch) == CFI_OK;) {
        struct rule then = row_rule(&scratch->row, rule->column);
        if (rule_equal(&then, rule))
            return &scratch->row.cfa;
    }
    return NULL;
}

/* Below scalable vectors, GCC gives a register's slot by the stack pointer, and then leaves that
 * rule as it is when the stack pointer moves on. The slot stays where it was, and the CFA's rule
 * shows how far that is. Returns false if it does not. */
static bool pin_slots(const struct row_evidence *evidence, const struct fde *fde, struct row *row)
{
    const struct arch *arch = evidence->arch;
    if (!arch->vector_length || !fde || row->is_signal_frame)
        return true;
    for (struct rule *rule = row->rules; rule != row->rules + row->rule_count; rule++) {
        struct scaled_sum slot, then, now;
        if (arch_register_index(arch, rule->column) < 0 ||
            !read_scaled_sum(arch, rule, RULE_LOAD, &slot) || slot.base != arch->sp)
            continue;
        const struct rule *cfa = cfa_at_save(evidence->scratch, fde, rule);
        if (!cfa || rule_equal(cfa, &row->cfa) || !read_scaled_sum(arch, cfa, RULE_SUM, &then) ||
            then.base != arch->sp || !then.vectors)
            continue;
        if (!read_scaled_sum(arch, &row->cfa, RULE_SUM, &now))
            return false;
        int64_t vectors = slot.vectors + now.vectors - then.vectors;
        if (vectors != (int8_t)vectors)
            return false;
        *rule = (struct rule){RULE_LOAD, rule->column, now.base, (int8_t)vectors,
                              .offset = slot.bytes + now.bytes - then.bytes};
    }
    return true;
}

static enum walk_end infer(const struct row_evidence *evidence, uint64_t link_address,
                           enum row_origin origin, struct row_answer *answer)
{
    enum walk_end verdict = evidence->infer
                                ? evidence->infer(evidence->context, link_address, &answer->row)
                                : WALK_NO_RULE;
    if (verdict == WALK_ONWARD && !vet(evidence->arch, &answer->row))
        return WALK_NO_RULE;
    if (verdict == WALK_ONWARD)
        answer->origin = origin;
    return verdict;
}

static enum walk_end judge_root(const struct row_evidence *evidence, uint64_t link_address,
                                struct row_answer *answer)
{
    struct row row;
    enum walk_end verdict = evidence->judge_root
                                ? evidence->judge_root(evidence->context, link_address, &row)
                                : WALK_ROOT;
    if (verdict != WALK_ONWARD)
        return verdict;
    answer->origin = ROW_CORRECTED;
    return vet(evidence->arch, &row) ? give_row(answer, &row) : WALK_BAD_RULE;
}

static enum walk_end choose_for_function(const struct row_evidence *evidence, const struct fde *fde,
                                         uint64_t link_address, struct row_answer *answer)
{
    if (is_in_entry(evidence, fde, link_address))
        return WALK_ROOT;
    enum walk_end verdict = read_tables(evidence, fde, link_address, answer);
    if (verdict == WALK_NO_RULE)
        return infer(evidence, link_address, ROW_INFERRED, answer);
    if (verdict != WALK_ONWARD)
        return verdict;
    if (fde && evidence->amend)
        evidence->amend(evidence->context, fde, link_address, answer);
    if (pin_slots(evidence, fde, &answer->row) && vet(evidence->arch, &answer->row))
        return row_lacks_return_address(&answer->row) ? judge_root(evidence, link_address, answer)
                                                      : WALK_ONWARD;
    verdict = infer(evidence, link_address, ROW_CORRECTED, answer);
    return verdict == WALK_NO_RULE ? WALK_BAD_RULE : verdict;
}

static enum walk_end choose_for_code(const struct row_evidence *evidence,
                                     struct code_address address, struct row_answer *answer)
{
    if (evidence->is_root(evidence->context, address, false))
        return WALK_ROOT;
    uint64_t inside = code_address_inside(address);
    struct fde fde;
    enum cfi_status status = evidence->find_fde(evidence->context, inside, &fde);
    bool may_be_stub =
        !address.is_return && (status != CFI_OK || fde.end - fde.start <= ARCH_CODE_CONTEXT);
    const struct row *stub_row =
        may_be_stub ? nearby_code_stub_row(evidence->code_near(evidence->context, address)) : NULL;
    if (stub_row && stub_row->is_signal_frame)
        return give_row(answer, stub_row);
    if (status != CFI_OK && status != CFI_NONE &&
        read_tables(evidence, NULL, inside, answer) == WALK_NO_RULE)
        return WALK_BAD_RULE;
    enum walk_end verdict =
        choose_for_function(evidence, status == CFI_OK ? &fde : NULL, inside, answer);
    return verdict == WALK_NO_RULE && stub_row ? give_row(answer, stub_row) : verdict;
}

static enum walk_end choose_for_synthetic(const struct row_evidence *evidence,
                                          struct code_address address, struct nearby_code code,
                                          struct row_answer *answer)
{
    const struct row *signal_row = nearby_code_signal_row(code);
    if (signal_row)
        return give_row(answer, signal_row);
    uint64_t inside = code_address_inside(address);
    struct fde fde;
    bool has_fde =
        evidence->find_fde(evidence->context, inside, &fde) == CFI_OK && fde.cie.is_signal_frame;
    if (read_tables(evidence, has_fde ? &fde : NULL, inside, answer) == WALK_ONWARD &&
        answer->row.is_signal_frame)
        return WALK_ONWARD;
    return evidence->is_root(evidence->context, address, true) ? WALK_ROOT : WALK_BAD_RETURN;
}

void row_policy_answer(const struct row_evidence *evidence, struct code_address address,
                       struct row_answer *answer)
{
    struct nearby_code code = {0};
    if (address.is_return)
        code = evidence->code_near(evidence->context, address);
    answer->origin = ROW_FROM_TABLE;
    answer->is_synthetic = address.is_return && !nearby_code_follows_call(code);
    answer->verdict = answer->is_synthetic ? choose_for_synthetic(evidence, address, code, answer)
                                           : choose_for_code(evidence, address, answer);
}
