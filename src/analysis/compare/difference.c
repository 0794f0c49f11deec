#include "analysis/compare/difference.h"

#include <math.h>

#include "analysis/compare/amount.h"
#include "analysis/compare/likeness.h"
#include "analysis/tree/top_down.h"

/* One run's self costs, by node of the common tree. */
struct run_costs {
    VECTOR(struct amount) self;
    struct amount whole;
    double divisor;       /* of these costs, which gives those of a mean run */
    double *regularities; /* by label, of those that there were then */
};

/* One cost over the runs of a side so far. */
struct series {
    double cost, variance, exposure; /* sums; each exposure weighs as much as its cost */
    /* Welford's sums, of the cost as a share of the run's scale. */
    double mean_share, share_squares;
};

struct builder {
    struct difference *difference;
    const struct difference_run *runs;
    size_t run_count;
    struct run_costs *costs; /* by run */
    bool drifts;
};

/* Adds the stacks of a run to the common tree. */
static void graft(struct difference *difference, struct likeness *likeness,
                  const struct selection *selection, struct run_costs *costs)
{
    const struct profile *profile = selection->profile;
    AUTO(labels_deinit) struct labels labels = {0};
    AUTO(tree_deinit) struct tree tree;
    AUTO_FREE uint32_t *leaves = xcalloc(profile->samples.count, sizeof *leaves);
    top_down_build(&tree, &labels, selection, &(struct top_down_options){.leaves = leaves});

    AUTO_FREE uint32_t *common_labels = xcalloc(labels.all.count, sizeof *common_labels);
    for (size_t i = 0; i < labels.all.count; i++)
        common_labels[i] = likeness_label(likeness, &difference->labels, &labels.all.items[i]);
    struct tree *common = &difference->tree;
    AUTO_FREE uint32_t *places = xcalloc(tree.nodes.count, sizeof *places);
    for (size_t i = 1; i < tree.nodes.count; i++) {
        uint32_t label = common_labels[tree.nodes.items[i].label];
        uint32_t parent = places[tree.nodes.items[i].parent];
        places[i] =
            common->nodes.items[parent].label == label ? parent : tree_child(common, parent, label);
    }
    while (costs->self.count < common->nodes.count)
        vector_push(&costs->self, (struct amount){0});
    struct amount_clock clock = amount_clock_of(selection);
    difference->noise.knows_exposures &= clock.is_known;
    /* Exact counts are divided only once they are summed, or rounding would look like a change. */
    bool is_sum = selection_metric(selection)->merge == MERGE_SUM;
    costs->divisor = difference->is_exact && is_sum ? profile->merging.runs : 1;
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct profile_sample *sample = &profile->samples.items[i];
        if (!selection_keeps(selection, sample))
            continue;
        struct amount amount = difference->is_exact ? (struct amount){(double)sample->weight}
                                                    : amount_of(&clock, sample);
        amount_add(&costs->self.items[places[leaves[i]]], &amount);
        amount_add(&costs->whole, &amount);
        leaves[i] = common->nodes.items[places[leaves[i]]].label;
    }
    costs->regularities = amount_regularities(&clock, leaves, difference->labels.all.count);
}

static void series_add(struct series *series, const struct amount *amount,
                       const struct run_costs *run, double scale, size_t ordinal)
{
    double cost = amount->cost / run->divisor;
    series->cost += cost;
    series->variance += amount->variance;
    series->exposure += cost * amount_exposure(amount, &run->whole);
    double share = cost / scale, step = share - series->mean_share;
    series->mean_share += step / (double)ordinal;
    series->share_squares += step * (share - series->mean_share);
}

/* `usual` gives the quantum of a cost that this side does not have. */
static struct estimate series_estimate(const struct series *series, size_t run_count, double scale,
                                       double usual)
{
    double runs = (double)run_count;
    return (struct estimate){
        .mean = series->cost / runs,
        .quantum = series->cost > 0 ? series->variance / series->cost / runs : usual,
        .spread = runs > 1 ? series->share_squares / (runs - 1) / runs * scale * scale : 0,
        .exposure = series->cost > 0 ? series->exposure / series->cost : 0,
    };
}

/* The costs of one run, in the order of the rows: self and total by function, then by stack. */
static struct amount *lay_out(const struct difference *difference, const struct run_costs *costs,
                              const uint32_t *outer_calls)
{
    const struct tree *tree = &difference->tree;
    size_t label_count = difference->labels.all.count;
    struct amount(*functions)[2] = xcalloc(label_count + tree->nodes.count, sizeof *functions);
    struct amount(*stacks)[2] = functions + label_count;
    for (size_t i = tree->nodes.count - 1; i != TREE_ROOT; i--) {
        const struct tree_node *node = &tree->nodes.items[i];
        stacks[i][0] = i < costs->self.count ? costs->self.items[i] : (struct amount){0};
        amount_add(&stacks[i][1], &stacks[i][0]);
        if (node->parent != TREE_ROOT)
            amount_add(&stacks[node->parent][1], &stacks[i][1]);
        if (!label_is_function(tree_label(tree, i)))
            continue;
        struct amount self = stacks[i][0];
        self.variance *= self.cost > 0 ? costs->regularities[node->label] : 1;
        amount_add(&functions[node->label][0], &self);
        if (outer_calls[i] == TREE_ROOT)
            amount_add(&functions[node->label][1], &stacks[i][1]);
    }
    return *functions;
}

static void estimate_side(const struct builder *builder, enum side side)
{
    struct difference *difference = builder->difference;
    size_t count = 2 * (difference->labels.all.count + difference->tree.nodes.count), runs = 0;
    AUTO_FREE uint32_t *outer_calls = tree_outer_calls(&difference->tree);
    AUTO_FREE struct series *series = xcalloc(count, sizeof *series);
    struct series whole = {0};
    for (size_t run = 0; run < builder->run_count; run++) {
        const struct run_costs *costs = &builder->costs[run];
        if (builder->runs[run].side != side)
            continue;
        series_add(&whole, &costs->whole, costs, 1, ++runs);
        AUTO_FREE struct amount *amounts = lay_out(difference, costs, outer_calls);
        for (size_t i = 0; i < count; i++)
            series_add(&series[i], &amounts[i], costs, builder->drifts ? costs->whole.cost : 1,
                       runs);
    }
    difference->noise.runs[side] = runs;
    const struct estimate *all = &difference->whole.sides[side];
    difference->whole.sides[side] = series_estimate(&whole, runs, 1, 0);
    for (size_t i = 0; i < count; i++) {
        struct difference_row *row = &difference->functions[i / 2];
        (i % 2 ? &row->total : &row->self)->sides[side] =
            series_estimate(&series[i], runs, builder->drifts ? all->mean : 1, all->quantum);
    }
}

static void judge(struct difference *difference)
{
    const size_t stride = sizeof(struct difference_row);
    size_t label_count = difference->labels.all.count, node_count = difference->tree.nodes.count;
    for (size_t i = 0; i < label_count + node_count; i++) {
        const struct label *label = i < label_count
                                        ? &difference->labels.all.items[i]
                                        : tree_label(&difference->tree, i - label_count);
        struct difference_row *row = &difference->functions[i];
        row->self.is_kernel = row->total.is_kernel = label->kind == LABEL_KERNEL;
    }
    struct family functions = {&difference->functions->self, label_count, stride};
    noise_measure(&difference->noise, &difference->whole, &functions);
    noise_judge(&difference->noise, &functions,
                &(struct family){&difference->functions->total, label_count, stride});
    noise_judge(&difference->noise, &(struct family){&difference->stacks->self, node_count, stride},
                &(struct family){&difference->stacks->total, node_count, stride});
}

static void weigh_tree(struct difference *difference)
{
    const struct estimate *wholes = difference->whole.sides;
    double scale = 1e12 / fmax(wholes[SIDE_OLD].mean, wholes[SIDE_NEW].mean);
    struct tree_node *nodes = difference->tree.nodes.items;
    for (size_t i = difference->tree.nodes.count - 1; i != TREE_ROOT; i--) {
        const struct estimate *sides = difference->stacks[i].self.sides;
        nodes[i].self = fmax(sides[SIDE_OLD].mean, sides[SIDE_NEW].mean) * scale;
        nodes[i].total += nodes[i].self;
        nodes[nodes[i].parent].total += nodes[i].total;
    }
}

static struct error *check_run(const struct difference_run *first, const struct difference_run *run)
{
    const struct selection *selection = run->selection;
    TRY(likeness_check((struct named_profile){first->selection->profile, first->path},
                       first->selection->metric,
                       (struct named_profile){selection->profile, run->path}, selection->metric));
    VECTOR_EACH(sample, &selection->profile->samples)
        if (sample->weight && selection_keeps(selection, sample))
            return NULL;
    return error_new("%s has no %s%s", run->path, selection_metric(selection)->name,
                     selection->metric_weight ? " under these filters" : "");
}

struct error *difference_init(struct difference *difference, const struct difference_run *runs,
                              size_t count, double drift)
{
    *difference = (struct difference){0};
    AUTO(likeness_deinit) struct likeness likeness = {0};
    for (size_t i = 0; i < count; i++) {
        TRY(error_wrap(check_run(runs, &runs[i]), "cannot compare"));
        likeness_learn(&likeness, &difference->labels, runs[i].selection->profile);
    }
    const struct selection *first = runs->selection;
    const struct profile_metric *metric = selection_metric(first);
    difference->unit =
        profile_weight_ns(first->profile, first->metric) ? UNIT_NANOSECONDS : metric->unit;
    difference->is_exact = metric->method == METHOD_EXACT;
    difference->noise.expected_drift = metric->counts_work || difference->is_exact ? 0 : drift;
    difference->noise.knows_exposures = true;
    tree_init(&difference->tree, &difference->labels,
              labels_add(&difference->labels, (struct label){LABEL_TASK, "all", ""}));

    struct builder builder = {difference, runs, count, xcalloc(count, sizeof *builder.costs),
                              difference->noise.expected_drift > 0};
    for (size_t i = count; i--;) /* the new runs come last, and their binaries are shown */
        graft(difference, &likeness, runs[i].selection, &builder.costs[i]);
    tree_sort(&difference->tree, TREE_BY_NAME);
    size_t label_count = difference->labels.all.count;
    difference->functions =
        xcalloc(label_count + difference->tree.nodes.count, sizeof *difference->functions);
    difference->stacks = difference->functions + label_count;
    for (enum side side = 0; side < SIDES; side++)
        estimate_side(&builder, side);
    for (size_t i = 0; i < count; i++) {
        vector_deinit(&builder.costs[i].self);
        free(builder.costs[i].regularities);
    }
    free(builder.costs);
    judge(difference);
    weigh_tree(difference);
    return NULL;
}

void difference_deinit(struct difference *difference)
{
    labels_deinit(&difference->labels);
    tree_deinit(&difference->tree);
    free(difference->functions);
}
