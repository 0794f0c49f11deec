#include "cfi/sframe_estimate.h"

#include <string.h>

#include "base/macros.h"

enum { CFA, RETURN, FP, TRACKED, FUNCTION_SIZE = 16 + 5 };

static size_t word_size(int64_t word)
{
    return word == (int8_t)word ? 1 : word == (int16_t)word ? 2 : 4;
}

static bool is_sayable(const struct rule *rule)
{
    return rule->kind == RULE_SAME || ((rule->kind == RULE_SUM || rule->kind == RULE_LOAD) &&
                                       !rule->addend && rule->offset == (int32_t)rule->offset);
}

static void count_words(const struct arch *arch, const struct rule *rules,
                        struct sframe_tally *tally)
{
    struct rule usual = row_rule(arch->entry_row, arch->entry_row->return_column);
    bool is_return_fixed = usual.kind != RULE_SAME;
    bool says_return = !rule_equal(&rules[RETURN], &usual), says_fp = rules[FP].kind != RULE_SAME;
    int64_t cfa_offset = rules[CFA].offset - arch->cfa_above_sp;
    size_t size = word_size(arch->cfa_above_sp ? cfa_offset / ARCH_WORD_SIZE : cfa_offset);
    tally->needs_flexible |= rules[CFA].kind != RULE_SUM || (says_return && is_return_fixed) ||
                             (rules[CFA].base != arch->sp && rules[CFA].base != arch->fp);
    for (const struct rule *rule = &rules[RETURN]; rule <= &rules[FP]; rule++) {
        if (rule->kind == RULE_SAME)
            continue;
        size = MAX(size, word_size(rule->offset));
        tally->needs_flexible |= rule->kind != RULE_LOAD || rule->base != BASE_CFA;
    }
    tally->plain_size += size * (1 + (!is_return_fixed && (says_return || says_fp)) + says_fp);
    tally->flexible_size += size * (2 + (says_return ? 2 : says_fp) + 2 * says_fp);
}

void sframe_estimate_add(struct sframe_estimate *estimate, const struct row *row)
{
    struct sframe_tally *tally = &estimate->function;
    struct rule rules[TRACKED] = {row->cfa, row_rule(row, row->return_column),
                                  row_rule(row, estimate->arch->fp)};
    bool is_root = rules[RETURN].kind == RULE_UNDEFINED, can_say = true;
    bool is_new = !tally->rows || tally->was_signed != row->is_return_signed;
    for (unsigned i = 0; i < TRACKED; i++) {
        can_say &= is_sayable(&rules[i]);
        is_new |= !rule_equal(&rules[i], &tally->last[i]);
    }
    if (!can_say && !is_root) {
        estimate->unsayable_rows++;
        return;
    }
    tally->start = tally->rows ? tally->start : row->start;
    tally->end = row->end;
    tally->rows += is_new;
    if (is_new && !is_root)
        count_words(estimate->arch, rules, tally);
    if (can_say)
        memcpy(tally->last, rules, sizeof rules);
    tally->was_signed = row->is_return_signed;
}

void sframe_estimate_end_function(struct sframe_estimate *estimate)
{
    struct sframe_tally *tally = &estimate->function;
    uint64_t extent = tally->end - tally->start;
    size_t address_size = extent <= UINT8_MAX ? 1 : extent <= UINT16_MAX ? 2 : 4;
    if (tally->rows)
        estimate->size += FUNCTION_SIZE + tally->rows * (address_size + 1) +
                          (tally->needs_flexible ? tally->flexible_size : tally->plain_size);
    *tally = (struct sframe_tally){0};
}
