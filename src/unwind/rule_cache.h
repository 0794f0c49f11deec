/* Remembers a source's answers, by image and link-time address, so that one cache serves every
 * process and survives dlclose. The caller owns it. A zeroed cache is empty. */
#pragma once

#include "base/hash.h"
#include "unwind/row_source.h"

enum { RULE_CACHE_SET_BITS = 13, RULE_CACHE_ANSWER_BITS = 7 };

/* Nearly every row has this form:
 *
 *     caller's sp = (sp or fp) + sp_offset
 *     caller's pc = [(sp or fp) + return_offset]
 *     caller's fp = fp, or [(sp or fp) + fp_offset]
 *
 * The other saved registers are seldom needed, so a quick step just forgets them. */
struct quick_rule {
    uint64_t link_address;
    uint32_t tag; /* never 0 */
    int32_t sp_offset, return_offset, fp_offset;
    uint32_t next; /* where in the cache the caller's rule was last time, in bytes */
    uint8_t origin;
    bool is_from_fp, restores_fp;
    bool is_quick : 1; /* false if only the whole row will do */
    bool is_synthetic : 1;
    uint8_t verdict : 6;
};

struct rule_cache {
    _Alignas(64) struct quick_rule sets[1 << RULE_CACHE_SET_BITS][2]; /* the newer first */
    struct quick_rule start; /* stands before a walk's first rule; only its `next` is used */
    struct cached_answer {
        uint64_t link_address;
        uint32_t tag;
        struct row_answer answer;
    } answers[1 << RULE_CACHE_ANSWER_BITS];
};

/* A question for the cache, or failing that, for the source. */
struct rule_query {
    uint32_t image; /* from 1 to INT32_MAX */
    struct code_address address;
};

static inline uint32_t rule_query_tag(struct rule_query query)
{
    return query.image << 1 | query.address.is_return;
}

static inline uint64_t rule_query_hash(struct rule_query query)
{
    return hash_number(query.address.link_address + ((uint64_t)query.image << 32));
}

static inline bool quick_rule_answers(const struct quick_rule *rule, struct rule_query query)
{
    return LIKELY(rule->link_address == query.address.link_address) &&
           LIKELY(rule->tag == rule_query_tag(query));
}

/* NULL if the cache does not have it. */
static inline struct quick_rule *rule_cache_find(struct rule_cache *cache, struct rule_query query)
{
    struct quick_rule *set = cache->sets[rule_query_hash(query) >> (64 - RULE_CACHE_SET_BITS)];
    for (int way = 0; way < 2; way++)
        if (LIKELY(quick_rule_answers(&set[way], query)))
            return &set[way];
    return NULL;
}

/* The same, for the frame after the callee's. A function mostly has the caller that it had last
 * time, and the processor can run ahead with that rule while the return address is being loaded. */
static inline struct quick_rule *
rule_cache_find_next(struct rule_cache *cache, struct quick_rule *callee, struct rule_query query)
{
    struct quick_rule *rule = (struct quick_rule *)((char *)cache + callee->next);
    if (LIKELY(quick_rule_answers(rule, query)))
        return rule;
    rule = rule_cache_find(cache, query);
    if (rule)
        callee->next = (char *)rule - (char *)cache;
    return rule;
}

/* These two ask the source: the first for a rule that rule_cache_find lacks, the second if it must.
 * Their results last until the cache is next asked. */
const struct quick_rule *rule_cache_learn(struct rule_cache *cache, const struct arch *arch,
                                          const struct row_source *source, struct rule_query query);
const struct row_answer *rule_cache_answer(struct rule_cache *cache,
                                           const struct row_source *source,
                                           struct rule_query query);

/* For when the source's answers about an image have changed. */
void rule_cache_forget(struct rule_cache *cache, uint32_t image);

/* The same for one answer. */
void rule_cache_forget_query(struct rule_cache *cache, struct rule_query query);

void rule_cache_clear(struct rule_cache *cache);
