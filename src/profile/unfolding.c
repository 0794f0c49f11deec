#include "profile/unfolding.h"

#include "profile/format.h"

enum { TREE_NODE_COST = 128 };
static const uint32_t no_sample = UINT32_MAX;

/* The samples of each base, which is a pair of a thread and an ending, as lists. */
struct bases {
    VECTOR(uint32_t) first;
    uint32_t *next; /* by sample */
};

static void bases_init(struct bases *bases, const struct profile *profile)
{
    *bases = (struct bases){.next = xcalloc(profile->samples.count, sizeof *bases->next)};
    AUTO(map_deinit) struct map numbers = {0};
    for (uint32_t i = 0; i < profile->samples.count; i++) {
        const struct profile_sample *sample = &profile->samples.items[i];
        uint32_t base =
            map_intern(&numbers, map_pair(sample->thread, sample->ending), bases->first.count);
        if (base == bases->first.count)
            vector_push(&bases->first, no_sample);
        bases->next[i] = bases->first.items[base];
        bases->first.items[base] = i;
    }
}

static void bases_deinit(struct bases *bases)
{
    vector_deinit(&bases->first);
    free(bases->next);
}

/* A frame that has no name yet will get one. */
static uint32_t lines_of(const struct profile *profile, uint32_t node)
{
    return MAX(profile->frames.items[profile->nodes.items[node].frame].line_count, 1);
}

/* Stops soon after `most`. */
static uint64_t count_exactly(const struct profile *profile, uint64_t most)
{
    AUTO(bases_deinit) struct bases bases;
    bases_init(&bases, profile);
    AUTO_FREE uint32_t *met_by = xcalloc(profile->nodes.count, sizeof *met_by); /* a base, plus 1 */
    uint64_t count = 0;
    for (uint32_t base = 0; base < bases.first.count && count <= most; base++) {
        for (uint32_t i = bases.first.items[base]; i != no_sample; i = bases.next[i]) {
            uint32_t node = profile->samples.items[i].node;
            for (; node != PROFILE_NO_NODE && met_by[node] != base + 1;
                 node = profile->nodes.items[node].parent) {
                met_by[node] = base + 1;
                count += lines_of(profile, node);
            }
        }
    }
    return count;
}

/* Whether it would be within `most` even if every base led to every node. */
static bool is_surely_within(const struct profile *profile, uint64_t most)
{
    uint64_t lines = 0;
    for (uint32_t node = 0; node < profile->nodes.count; node++)
        lines += lines_of(profile, node);
    return lines <= most / MAX(profile->threads.count * profile->endings.count, 1);
}

struct error *unfolding_check(const struct profile *profile, struct budget *budget)
{
    uint64_t most = MIN(budget->left / TREE_NODE_COST, FORMAT_MAX_ITEMS);
    if (is_surely_within(profile, most))
        return NULL;
    uint64_t count = count_exactly(profile, most);
    if (most == FORMAT_MAX_ITEMS && count > most)
        return error_new("its stacks unfold into more than %d frames", FORMAT_MAX_ITEMS);
    budget_spend(budget, count * TREE_NODE_COST);
    return error_wrap(budget_check(budget), "with its stacks unfolded");
}
