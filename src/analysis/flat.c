#include "analysis/flat.h"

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

void flat_build_with(struct flat *flat, const struct tree *top_down, const uint32_t *outer,
                     enum flat_order order)
{
    *flat = (struct flat){0};
    /* By label: one more than the number of its row. */
    AUTO_FREE uint32_t *row_numbers = xcalloc(top_down->labels->all.count, sizeof *row_numbers);
    for (uint32_t number = TREE_ROOT + 1; number < top_down->nodes.count; number++) {
        const struct tree_node *node = &top_down->nodes.items[number];
        const struct label *label = tree_label(top_down, number);
        if (!label_is_function(label))
            continue;
        if (!row_numbers[node->label]) {
            vector_push(&flat->rows, (struct flat_row){.label = label, .is_inlined = true});
            row_numbers[node->label] = flat->rows.count;
        }
        struct flat_row *row = &flat->rows.items[row_numbers[node->label] - 1];
        const struct tally *tally = tree_tally(top_down, number);
        bool is_outermost = outer[number] == TREE_ROOT;
        row->self += node->self;
        row->total += is_outermost ? node->total : 0;
        tally_add(&row->tally, tally, is_outermost ? tally->total_ns : 0);
        row->is_inlined &= tree_is_inlined(node);
    }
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
