#include "analysis/tree/slice.h"

#include "analysis/tree/top_down.h"
#include "profile/dense.h"

static struct filter shape_of(const struct filter *filter)
{
    return (struct filter){.frames = filter->frames,
                           .folds_inlines = filter->folds_inlines,
                           .grouping = filter->grouping};
}

static bool has_shape(const struct slice *slice, const struct filter *filter)
{
    const struct filter *shape = &slice->shape;
    return slice->is_narrowed && shape->frames == filter->frames &&
           shape->folds_inlines == filter->folds_inlines && shape->grouping == filter->grouping;
}

static struct error *build(struct slice *slice, const struct profile *profile,
                           const struct filter *filter)
{
    TRY(selection_init(&slice->wide, profile, filter));
    slice->metric_weight = slice->wide.metric_weight;
    if (slice->is_narrowed)
        slice->leaves = dense_array(profile->samples.count, sizeof *slice->leaves);
    struct top_down_options options = {
        .has_every_metric = slice->is_narrowed,
        .order = TREE_UNSORTED,
        .sites = profile_counts_calls(profile) ? &slice->sites : NULL,
        .leaves = slice->leaves,
    };
    top_down_build(&slice->tree, &slice->labels, &slice->wide, &options);
    return NULL;
}

/* Samples land all over the tree, so they are summed in an array that the cache can hold. */
static void weigh(struct slice *slice)
{
    /* Copies, which no store in the loop can change. */
    const struct filter filter = *slice->narrow.filter;
    struct selection copy = slice->narrow, *narrow = &copy;
    copy.filter = &filter;
    const struct profile *recorded = narrow->recorded;
    struct tree_node *nodes = slice->tree.nodes.items;
    AUTO_FREE uint64_t *weights = dense_array(slice->tree.nodes.count, sizeof *weights);
    uint64_t metric_weight = 0;
    for (size_t i = 0; i < recorded->samples.count; i++) {
        struct profile_sample sample = recorded->samples.items[i];
        if (!selection_keeps(narrow, &sample))
            continue;
        metric_weight += sample.weight;
        if (selection_admits(narrow, sample.thread, sample.node) && selection_clip(narrow, &sample))
            weights[slice->leaves[i]] += sample.weight;
    }
    slice->metric_weight = metric_weight;
    AUTO_FREE uint64_t *below = dense_array(slice->tree.nodes.count, sizeof *below);
    for (size_t i = slice->tree.nodes.count; i--;) {
        nodes[i].self = weights[i];
        nodes[i].total = weights[i] + below[i];
        below[nodes[i].parent] += nodes[i].total;
    }
}

static struct error *update(struct slice *slice, const struct profile *profile,
                            const struct filter *filter)
{
    /* Tallies are not weighed again: a trace has few samples. */
    bool can_narrow = selection_can_narrow(profile, filter) && !profile_counts_calls(profile);
    bool is_new = !can_narrow || !has_shape(slice, filter);
    if (is_new) {
        slice_deinit(slice);
        slice->is_narrowed = can_narrow;
        slice->shape = shape_of(filter);
        TRY(build(slice, profile, can_narrow ? &slice->shape : filter));
    }
    if (!can_narrow)
        return NULL;
    selection_deinit(&slice->narrow);
    TRY(selection_init_narrowed(&slice->narrow, &slice->wide, filter));
    if (!is_new || filter_is_choosy(filter) || slice->narrow.metric != slice->wide.metric)
        weigh(slice);
    return NULL;
}

struct error *slice_update(struct slice *slice, const struct profile *profile,
                           const struct filter *filter)
{
    struct error *error = update(slice, profile, filter);
    if (error)
        slice_deinit(slice);
    return error;
}

void slice_deinit(struct slice *slice)
{
    tree_deinit(&slice->tree);
    labels_deinit(&slice->labels);
    selection_deinit(&slice->narrow);
    selection_deinit(&slice->wide);
    sites_deinit(&slice->sites);
    free(slice->leaves);
    free(slice->outer_calls);
    *slice = (struct slice){0};
}

void slice_list_functions(struct slice *slice, struct flat *flat, enum flat_order order)
{
    slice->outer_calls = slice->outer_calls ?: tree_outer_calls(&slice->tree);
    flat_build_with(flat, &slice->tree, slice->outer_calls, order);
    vector_keep_if(row, &flat->rows, row->total || row->tally.calls);
}
