#include "analysis/tree/branches.h"

#include "base/sort.h"
#include "profile/dense.h"

/* The weight that a branch has from one node of the source. */
struct branch_part {
    uint64_t self, total;
    uint32_t node, label;
};

struct parts {
    VECTOR(struct branch_part) all;
};

static struct branch_part part_at(const struct branches *branches, uint32_t number)
{
    const struct tree_node *node = &branches->source->nodes.items[number];
    return (struct branch_part){node->self,
                                branches->weights ? branches->weights[number] : node->total, number,
                                node->label};
}

static void start_at_function(struct branches *branches, struct branch *root)
{
    const struct tree *source = branches->source;
    uint64_t *weights = branches->weights = dense_array(source->nodes.count, sizeof *weights);
    for (uint32_t i = source->nodes.count - 1; i != TREE_ROOT; i--) {
        const struct tree_node *node = &source->nodes.items[i];
        if (!node->total)
            continue;
        weights[i] += node->self;
        if (node->label != branches->function) {
            weights[node->parent] += weights[i];
        } else if (weights[i]) {
            vector_push(&branches->parts, part_at(branches, i));
            root->self += node->self;
            root->total += weights[i];
        }
    }
}

void branches_init(struct branches *branches, const struct tree *source, enum branching direction,
                   uint32_t function)
{
    *branches = (struct branches){source, direction, function};
    branches->children = xcalloc(source->labels->all.count, sizeof *branches->children);
    struct branch root = {.label = function};
    if (function == BRANCHES_OF_ALL) {
        vector_push(&branches->parts, part_at(branches, TREE_ROOT));
        root.label = branches->parts.items->label;
        root.total = branches->parts.items->total;
    } else {
        start_at_function(branches, &root);
    }
    root.key = label_key(&source->labels->all.items[root.label]);
    root.part_count = branches->parts.count;
    vector_push(&branches->all, root);
}

void branches_deinit(struct branches *branches)
{
    vector_deinit(&branches->all);
    vector_deinit(&branches->parts);
    free(branches->weights);
    free(branches->children);
    *branches = (struct branches){0};
}

static void add_leaves(struct parts *next, const struct tree *source)
{
    for (uint32_t i = TREE_ROOT + 1; i < source->nodes.count; i++) {
        const struct tree_node *node = &source->nodes.items[i];
        if (node->self)
            vector_push(&next->all, (struct branch_part){node->self, node->self, i, node->label});
    }
}

static void add_callees(struct parts *next, const struct branches *branches, uint32_t caller)
{
    const struct tree_node *nodes = branches->source->nodes.items;
    for (uint32_t child = nodes[caller].first_child; child; child = nodes[child].next_sibling) {
        struct branch_part part = part_at(branches, child);
        if (part.total && part.label != branches->function)
            vector_push(&next->all, part);
    }
}

static void add_next(struct parts *next, const struct branches *branches, struct branch_part part)
{
    const struct tree_node *nodes = branches->source->nodes.items;
    uint32_t caller = nodes[part.node].parent;
    if (branches->direction == TO_CALLEES)
        add_callees(next, branches, part.node);
    else if (part.node == TREE_ROOT)
        add_leaves(next, branches->source);
    else if (caller != TREE_ROOT)
        vector_push(&next->all,
                    (struct branch_part){part.self, part.total, caller, nodes[caller].label});
}

static struct branch *child_for(struct branches *branches, uint32_t parent, uint32_t label)
{
    if (!branches->children[label]) {
        const struct branch *above = &branches->all.items[parent];
        uint64_t key = hash_mix(above->key, label_key(&branches->source->labels->all.items[label]));
        branches->children[label] = branches->all.count;
        vector_push(&branches->all, (struct branch){.key = key,
                                                    .label = label,
                                                    .parent = parent,
                                                    .depth = above->depth + 1,
                                                    .is_inlined = true});
    }
    return &branches->all.items[branches->children[label]];
}

/* Makes a child for each label, and gives it its parts in a row. */
static void add_children(struct branches *branches, uint32_t parent, const struct parts *next)
{
    size_t first = branches->all.count;
    VECTOR_EACH(part, &next->all) {
        struct branch *child = child_for(branches, parent, part->label);
        child->self += part->self;
        child->total += part->total;
        child->part_count++;
        child->is_inlined =
            child->is_inlined && tree_is_inlined(&branches->source->nodes.items[part->node]);
    }
    vector_reserve(&branches->parts, next->all.count);
    for (size_t i = first; i < branches->all.count; i++)
        branches->all.items[i].first_part = branches->parts.count +=
            branches->all.items[i].part_count;
    VECTOR_EACH(part, &next->all)
        branches->parts.items[--child_for(branches, parent, part->label)->first_part] = *part;
    for (size_t i = first; i < branches->all.count; i++)
        branches->children[branches->all.items[i].label] = TREE_ROOT;
}

static int compare_branches(const void *left, const void *right, void *labels)
{
    const struct branch *a = left, *b = right;
    const struct label *one = (struct label *)labels + a->label;
    const struct label *other = (struct label *)labels + b->label;
    return COMPARE(one->kind == LABEL_BROKEN, other->kind == LABEL_BROKEN)
               ?: COMPARE(b->total, a->total) ?: label_compare(one, other);
}

const struct branch *branches_grow(struct branches *branches, uint32_t number)
{
    struct branch branch = branches->all.items[number];
    if (branch.has_grown)
        return &branches->all.items[number];
    AUTO_FREE struct parts next = {0};
    for (size_t i = 0; i < branch.part_count; i++)
        add_next(&next, branches, branches->parts.items[branch.first_part + i]);
    branch.first_child = branches->all.count;
    add_children(branches, number, &next);
    branch.child_count = branches->all.count - branch.first_child;
    branch.has_grown = true;
    qsort_r(branches->all.items + branch.first_child, branch.child_count, sizeof branch,
            compare_branches, branches->source->labels->all.items);
    branches->all.items[number] = branch;
    return &branches->all.items[number];
}

void trail_set(struct trail *trail, const struct branches *branches, uint32_t number)
{
    const struct branch *all = branches->all.items;
    trail->keys.count = 0;
    vector_fill_to(&trail->keys, all[number].depth);
    for (; number != TREE_ROOT; number = all[number].parent)
        trail->keys.items[all[number].depth - 1] = all[number].key;
}

uint32_t trail_follow(const struct trail *trail, struct branches *branches)
{
    uint32_t number = TREE_ROOT;
    VECTOR_EACH(key, &trail->keys) {
        const struct branch *branch = branches_grow(branches, number);
        uint32_t child = branch->first_child, end = child + branch->child_count;
        while (child < end && branches->all.items[child].key != *key)
            child++;
        if (child == end)
            break;
        number = child;
    }
    return number;
}

static uint32_t find_leaf(struct branches *branches, const bool *labels, long rank)
{
    const struct branch *root = branches_grow(branches, TREE_ROOT);
    AUTO_VECTOR(uint32_t) found = {0};
    for (uint32_t i = root->first_child; i < root->first_child + root->child_count; i++)
        if (labels[branches->all.items[i].label])
            vector_push(&found, i);
    return found.count ? found.items[rank_among(rank, found.count)] : TREE_ROOT;
}

struct found_node {
    uint64_t lightness;
    uint32_t number;
};

static uint32_t find_node(const struct tree *source, const bool *labels, long rank)
{
    const struct tree_node *nodes = source->nodes.items;
    AUTO_VECTOR(struct found_node) found = {0};
    for (uint32_t i = TREE_ROOT + 1; i < source->nodes.count; i++)
        if (labels[nodes[i].label] && nodes[i].total)
            vector_push(&found, (struct found_node){nodes[TREE_ROOT].total - nodes[i].total, i});
    vector_sort_by(&found, lightness);
    return found.count ? found.items[rank_among(rank, found.count)].number : TREE_ROOT;
}

uint32_t branches_find(struct branches *branches, const bool *labels, long rank)
{
    if (branches->direction == TO_CALLERS)
        return find_leaf(branches, labels, rank);
    const struct tree *source = branches->source;
    const struct tree_node *nodes = source->nodes.items;
    uint32_t best = find_node(source, labels, rank);
    AUTO_FREE struct trail trail = {0};
    vector_fill_to(&trail.keys, nodes[best].depth);
    for (size_t i = trail.keys.count; i--; best = nodes[best].parent)
        trail.keys.items[i] = label_key(tree_label(source, best));
    uint64_t above = branches->all.items[TREE_ROOT].key;
    VECTOR_EACH(key, &trail.keys)
        above = *key = hash_mix(above, *key);
    return trail_follow(&trail, branches);
}
