#include "unwind/rule_cache.h"

/* Small enough that the sum of two fits a quick rule. */
static bool is_small(int64_t offset)
{
    return offset > INT32_MIN / 4 && offset < INT32_MAX / 4;
}

static bool is_slot(const struct rule *rule)
{
    return rule->kind == RULE_LOAD && rule->base == BASE_CFA && !rule->addend && !rule->vectors &&
           is_small(rule->offset);
}

/* Where the caller lends a save area, the stack pointer is saved there among the other registers,
 * with the value that the CFA implies. */
static bool is_sp_by_cfa(const struct arch *arch, const struct row *row)
{
    struct rule sp = row_rule(row, arch->sp);
    return sp.kind == RULE_SAME ||
           (is_slot(&sp) && sp.offset >= -arch->cfa_above_sp && sp.offset < 0);
}

static bool condense(const struct arch *arch, const struct row *row, struct quick_rule *quick)
{
    const struct rule *cfa = &row->cfa;
    struct rule return_rule = row_rule(row, row->return_column), fp = row_rule(row, arch->fp);
    if (cfa->kind != RULE_SUM || (cfa->base != arch->sp && cfa->base != arch->fp) ||
        !is_small(cfa->offset) || row->is_signal_frame || row_may_enter_handler(row) ||
        !is_slot(&return_rule) || !(fp.kind == RULE_SAME || is_slot(&fp)) ||
        !is_sp_by_cfa(arch, row))
        return false;
    quick->is_from_fp = cfa->base == arch->fp;
    quick->restores_fp = fp.kind != RULE_SAME;
    quick->sp_offset = cfa->offset - arch->cfa_above_sp;
    quick->return_offset = cfa->offset + return_rule.offset;
    quick->fp_offset = cfa->offset + fp.offset;
    return true;
}

const struct quick_rule *rule_cache_learn(struct rule_cache *cache, const struct arch *arch,
                                          const struct row_source *source, struct rule_query query)
{
    const struct row_answer *answer = rule_cache_answer(cache, source, query);
    struct quick_rule *set = cache->sets[rule_query_hash(query) >> (64 - RULE_CACHE_SET_BITS)];
    set[1] = set[0];
    set[0] = (struct quick_rule){
        .link_address = query.address.link_address,
        .tag = rule_query_tag(query),
        .verdict = answer->verdict,
        .origin = answer->origin,
        .is_synthetic = answer->is_synthetic,
    };
    set->is_quick = answer->verdict == WALK_ONWARD && !answer->is_synthetic &&
                    condense(arch, &answer->row, set);
    return set;
}

const struct row_answer *rule_cache_answer(struct rule_cache *cache,
                                           const struct row_source *source, struct rule_query query)
{
    struct cached_answer *slot =
        &cache->answers[rule_query_hash(query) >> (64 - RULE_CACHE_ANSWER_BITS)];
    if (slot->link_address != query.address.link_address || slot->tag != rule_query_tag(query)) {
        slot->link_address = query.address.link_address;
        slot->tag = rule_query_tag(query);
        slot->answer.origin = ROW_FROM_TABLE;
        slot->answer.is_synthetic = false;
        source->find(source->context, query.image, query.address, &slot->answer);
    }
    return &slot->answer;
}

void rule_cache_forget(struct rule_cache *cache, uint32_t image)
{
    for (size_t set = 0; set < COUNT_OF(cache->sets); set++)
        for (size_t way = 0; way < COUNT_OF(*cache->sets); way++)
            if (cache->sets[set][way].tag >> 1 == image)
                cache->sets[set][way].tag = 0;
    for (size_t i = 0; i < COUNT_OF(cache->answers); i++)
        if (cache->answers[i].tag >> 1 == image)
            cache->answers[i].tag = 0;
}

void rule_cache_forget_query(struct rule_cache *cache, struct rule_query query)
{
    struct quick_rule *rule = rule_cache_find(cache, query);
    if (rule)
        rule->tag = 0;
    cache->answers[rule_query_hash(query) >> (64 - RULE_CACHE_ANSWER_BITS)].tag = 0;
}

void rule_cache_clear(struct rule_cache *cache)
{
    memset(cache, 0, sizeof *cache);
}
