#include "export/diff/diff.h"

#include <math.h>

#include "analysis/bounds.h"
#include "base/buffer.h"

const char *const diff_view_names[DIFF_VIEWS] = {
    [DIFF_FUNCTIONS] = "functions",
    [DIFF_STACKS] = "stacks",
};

/* What a cost gained or lost, beyond the drift. */
static double shift_of(const struct contrast *contrast)
{
    double old = contrast->sides[SIDE_OLD].mean;
    return old > 0 ? old * fabs(contrast->ratio - 1) : contrast->sides[SIDE_NEW].mean;
}

/* 2 for a change in what it costs itself, and 1 for one only in its total. */
static int rank_of(const struct difference_row *costs)
{
    return costs->self.change != CHANGE_NONE ? 2 : costs->total.change != CHANGE_NONE;
}

static int compare_rows(const void *left, const void *right)
{
    const struct diff_row *a = left, *b = right;
    int rank = rank_of(a->costs);
    int order = COMPARE(b->verdict, a->verdict) ?: COMPARE(rank_of(b->costs), rank);
    if (!order && rank != 1)
        order = COMPARE(shift_of(&b->costs->self), shift_of(&a->costs->self));
    if (!order)
        order = COMPARE(shift_of(&b->costs->total), shift_of(&a->costs->total));
    return order ?: COMPARE(a->subject, b->subject);
}

static struct diff_row row_of(const struct diff *diff, uint32_t subject,
                              const struct difference_row *costs, double moved_cost)
{
    const struct gate *gate = &diff->options.gate;
    enum verdict self = gate_judge_part(gate, diff->difference, &costs->self, moved_cost);
    enum verdict total = gate_judge_part(gate, diff->difference, &costs->total, moved_cost);
    bool has_self = costs->self.sides[SIDE_OLD].mean + costs->self.sides[SIDE_NEW].mean > 0;
    enum verdict worst = diff->outcomes.fault ? diff->outcomes.verdict : VERDICT_FAILED;
    enum verdict verdict = MAX(self, total);
    return (struct diff_row){subject, costs, MIN(verdict, worst),
                             total > self || rank_of(costs) == 1 || !has_self};
}

void diff_init(struct diff *diff, const struct difference *difference,
               const struct difference_run *runs, size_t run_count,
               const struct diff_options *options)
{
    *diff = (struct diff){*options, difference, runs, run_count,
                          xcalloc(run_count, sizeof *diff->overviews)};
    for (size_t i = 0; i < run_count; i++)
        overview_init(&diff->overviews[i], runs[i].selection);
    diff->outcomes = gate_judge_outcomes(runs, run_count);
    diff->verdict = diff->whole_verdict = gate_judge_whole(&options->gate, difference);
    bool by_stack = options->view == DIFF_STACKS;
    size_t count = by_stack ? difference->tree.nodes.count : difference->labels.all.count;
    const struct difference_row *all = by_stack ? difference->stacks : difference->functions;
    double moved_cost = gate_moved_cost(all, count);
    for (uint32_t i = 0; i < count; i++) {
        if (all[i].total.sides[SIDE_OLD].mean + all[i].total.sides[SIDE_NEW].mean == 0)
            continue;
        struct diff_row row = row_of(diff, i, &all[i], moved_cost);
        vector_push(&diff->rows, row);
        diff->change_count += rank_of(&all[i]) > 0;
        diff->verdict = MAX(diff->verdict, row.verdict);
    }
    vector_sort(&diff->rows, compare_rows);
    if (diff->outcomes.fault && diff_has_gate(diff))
        diff->verdict = diff->outcomes.verdict;
}

void diff_deinit(struct diff *diff)
{
    for (size_t i = 0; i < diff->run_count; i++)
        overview_deinit(&diff->overviews[i]);
    free(diff->overviews);
    free(diff->outcomes.fault);
    vector_deinit(&diff->rows);
}

struct error *diff_check_output(const struct diff *diff, uint64_t size, const char *remedy)
{
    const struct profile *largest = diff->runs->selection->profile;
    for (size_t i = 1; i < diff->run_count; i++) {
        const struct profile *profile = diff->runs[i].selection->profile;
        largest = profile->samples.count > largest->samples.count ? profile : largest;
    }
    return bounds_check_output(largest, size, remedy);
}

bool diff_repeats_run(const struct diff *diff, size_t run)
{
    for (size_t i = 0; i < run; i++)
        if (strcmp(diff->runs[i].path, diff->runs[run].path) == 0)
            return true;
    return false;
}

const struct label *diff_label(const struct diff *diff, const struct diff_row *row)
{
    return diff->options.view == DIFF_STACKS ? tree_label(&diff->difference->tree, row->subject)
                                             : &diff->difference->labels.all.items[row->subject];
}

char *diff_stack_text(const struct diff *diff, const struct diff_row *row, const char *separator)
{
    const struct tree *tree = &diff->difference->tree;
    AUTO_VECTOR(const char *) names = {0};
    for (uint32_t node = row->subject; node != TREE_ROOT; node = tree->nodes.items[node].parent)
        vector_push(&names, tree_label(tree, node)->title);
    struct buffer text = {0};
    while (names.count--) {
        buffer_bytes(&text, names.items[names.count], strlen(names.items[names.count]));
        buffer_bytes(&text, separator, names.count ? strlen(separator) : 0);
    }
    buffer_string(&text, "");
    return (char *)text.bytes;
}
