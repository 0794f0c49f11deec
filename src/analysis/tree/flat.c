#include "analysis/tree/flat.h"

static int compare_by_total(const void *left, const void *right)
{
    const struct flat_row *a = left, *b = right;
    if (a->total != b->total)
        return COMPARE(b->total, a->total);
    return COMPARE(b->self, a->self) ?: label_compare(a->label, b->label);
}

static int compare_by_self(const void *left, const void *right)
{
    const struct flat_row *a = left, *b = right;
    return COMPARE(b->self, a->self) ?: compare_by_total(a, b);
}

void flat_build(struct flat *flat, const struct tree *top_down, enum flat_order order)
{
    AUTO_FREE uint32_t *outer = tree_outer_calls(top_down);
    flat_build_with(flat, top_down, outer, order);
}

/* Nodes are many, so they are summed in something smaller than rows. */
struct sums {
    uint64_t self, total;
    bool is_seen, is_called;
};

static struct sums *sum_by_label(const struct tree *top_down, const uint32_t *outer)
{
    /* A slice's tree also has the stacks that its filter leaves out. */
    bool skips_weightless = !top_down->tallies.count;
    struct sums *all = xcalloc(top_down->labels->all.count, sizeof *all);
    for (uint32_t number = TREE_ROOT + 1; number < top_down->nodes.count; number++) {
        const struct tree_node *node = &top_down->nodes.items[number];
        if (skips_weightless && !node->total)
            continue;
        struct sums *sums = &all[node->label];
        sums->self += node->self;
        sums->total += outer[number] == TREE_ROOT ? node->total : 0;
        sums->is_seen = true;
        sums->is_called |= !tree_is_inlined(node);
    }
    return all;
}

static struct tally *tally_by_label(const struct tree *top_down, const uint32_t *outer)
{
    struct tally *all = xcalloc(top_down->labels->all.count, sizeof *all);
    for (uint32_t number = TREE_ROOT + 1; number < top_down->tallies.count; number++) {
        const struct tally *tally = tree_tally(top_down, number);
        tally_add(&all[top_down->nodes.items[number].label], tally,
                  outer[number] == TREE_ROOT ? tally->total_ns : 0);
    }
    return all;
}

void flat_build_with(struct flat *flat, const struct tree *top_down, const uint32_t *outer,
                     enum flat_order order)
{
    *flat = (struct flat){0};
    AUTO_FREE struct sums *sums = sum_by_label(top_down, outer);
    AUTO_FREE struct tally *tallies = tally_by_label(top_down, outer);
    const struct label *labels = top_down->labels->all.items;
    for (size_t i = 0; i < top_down->labels->all.count; i++)
        if (sums[i].is_seen && label_is_function(&labels[i]))
            vector_push(&flat->rows, (struct flat_row){sums[i].self, sums[i].total, tallies[i],
                                                       &labels[i], !sums[i].is_called});
    flat_sort(flat, order);
}

void flat_sort(struct flat *flat, enum flat_order order)
{
    vector_sort(&flat->rows, order == FLAT_BY_SELF ? compare_by_self : compare_by_total);
}

void flat_deinit(struct flat *flat)
{
    vector_deinit(&flat->rows);
}
