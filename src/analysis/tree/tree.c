#include "analysis/tree/tree.h"

void tree_init(struct tree *tree, const struct labels *labels, uint32_t root_label)
{
    *tree = (struct tree){.labels = labels};
    vector_push(&tree->nodes, (struct tree_node){.label = root_label});
}

void tree_deinit(struct tree *tree)
{
    vector_deinit(&tree->nodes);
    vector_deinit(&tree->tallies);
    map_deinit(&tree->later_children);
}

uint32_t tree_child(struct tree *tree, uint32_t parent, uint32_t label)
{
    uint32_t fresh = tree->nodes.count, first = tree->nodes.items[parent].first_child;
    uint32_t *link = &tree->nodes.items[parent].first_child;
    if (first) {
        if (tree->nodes.items[first].label == label)
            return first;
        uint32_t child = map_intern(&tree->later_children, map_pair(parent, label), fresh);
        if (child != fresh)
            return child;
        link = &tree->nodes.items[first].next_sibling;
    }
    struct tree_node node = {
        .label = label,
        .parent = parent,
        .next_sibling = *link,
        .depth = tree->nodes.items[parent].depth + 1,
    };
    *link = fresh;
    vector_push(&tree->nodes, node);
    return fresh;
}

struct tally *tree_claim_tally(struct tree *tree, uint32_t node)
{
    while (tree->tallies.count < tree->nodes.count)
        vector_push(&tree->tallies, (struct tally){0});
    return &tree->tallies.items[node];
}

static int compare_names(const void *a, const void *b, void *tree)
{
    const struct label *left = tree_label(tree, *(const uint32_t *)a);
    const struct label *right = tree_label(tree, *(const uint32_t *)b);
    /* Broken stacks stand together, after the whole ones. */
    return COMPARE(left->kind == LABEL_BROKEN, right->kind == LABEL_BROKEN)
               ?: label_compare(left, right);
}

static int compare_weights(const void *a, const void *b, void *tree)
{
    const struct tree_node *nodes = ((const struct tree *)tree)->nodes.items;
    return COMPARE(nodes[*(const uint32_t *)b].total, nodes[*(const uint32_t *)a].total)
               ?: compare_names(a, b, tree);
}

void tree_sort(struct tree *tree, enum tree_order order)
{
    map_deinit(&tree->later_children);
    if (order == TREE_UNSORTED)
        return;
    struct tree_node *nodes = tree->nodes.items;
    AUTO_VECTOR(uint32_t) children = {0};
    VECTOR_EACH(node, &tree->nodes) {
        children.count = 0;
        for (uint32_t child = node->first_child; child; child = nodes[child].next_sibling)
            vector_push(&children, child);
        if (children.count < 2)
            continue;
        qsort_r(children.items, children.count, sizeof *children.items,
                order == TREE_BY_NAME ? compare_names : compare_weights, tree);
        uint32_t *link = &node->first_child;
        VECTOR_EACH(child, &children) {
            *link = *child;
            link = &nodes[*child].next_sibling;
        }
        *link = TREE_ROOT;
    }
}

uint32_t *tree_outer_calls(const struct tree *tree)
{
    const struct tree_node *nodes = tree->nodes.items;
    uint32_t *outer = xcalloc(tree->nodes.count, sizeof *outer);
    /* By label: its innermost node on the path to `previous`. */
    AUTO_FREE uint32_t *innermost = xcalloc(tree->labels->all.count, sizeof *innermost);
    uint32_t previous = TREE_ROOT;
    TREE_EACH(node, tree) {
        for (; previous != nodes[node].parent; previous = nodes[previous].parent)
            innermost[nodes[previous].label] = outer[previous];
        outer[node] = innermost[nodes[node].label];
        innermost[nodes[node].label] = previous = node;
    }
    return outer;
}

uint64_t *tree_stack_sizes(const struct tree *tree, size_t separator_size)
{
    uint64_t *sizes = xcalloc(tree->nodes.count, sizeof *sizes);
    for (uint32_t node = TREE_ROOT + 1; node < tree->nodes.count; node++)
        sizes[node] = sizes[tree->nodes.items[node].parent] + tree_label(tree, node)->name_size +
                      separator_size;
    return sizes;
}
