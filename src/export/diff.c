#include "export/diff.h"

#include <math.h>

#include "analysis/bounds.h"
#include "analysis/redact.h"
#include "base/buffer.h"
#include "base/text.h"

const char *const diff_view_names[DIFF_VIEWS] = {
    [DIFF_FUNCTIONS] = "functions",
    [DIFF_STACKS] = "stacks",
};

static bool fails(const struct diff *diff, const struct contrast *contrast)
{
    const struct diff_options *options = &diff->options;
    double whole = diff->difference->whole.sides[SIDE_NEW].mean;
    return options->threshold_percent >= 0 && contrast->change == CHANGE_MORE &&
           100 * contrast->ratio > 100 + options->threshold_percent + 1e-9 &&
           100 * contrast->sides[SIDE_NEW].mean >= whole * options->min_percent;
}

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
    int rank = rank_of(a->costs), order = COMPARE(rank_of(b->costs), rank);
    if (!order && rank != 1)
        order = COMPARE(shift_of(&b->costs->self), shift_of(&a->costs->self));
    if (!order)
        order = COMPARE(shift_of(&b->costs->total), shift_of(&a->costs->total));
    return order ?: COMPARE(a->subject, b->subject);
}

void diff_init(struct diff *diff, const struct difference *difference,
               const struct difference_run *runs, size_t run_count,
               const struct diff_options *options)
{
    *diff = (struct diff){*options, difference, runs, run_count,
                          xcalloc(run_count, sizeof *diff->overviews)};
    for (size_t i = 0; i < run_count; i++)
        overview_init(&diff->overviews[i], runs[i].selection);
    diff->fails = diff->whole_fails = fails(diff, &difference->whole);
    bool by_stack = options->view == DIFF_STACKS;
    size_t count = by_stack ? difference->tree.nodes.count : difference->labels.all.count;
    for (uint32_t i = 0; i < count; i++) {
        const struct difference_row *costs =
            &(by_stack ? difference->stacks : difference->functions)[i];
        if (costs->total.sides[SIDE_OLD].mean + costs->total.sides[SIDE_NEW].mean == 0)
            continue;
        struct diff_row row = {i, costs, fails(diff, &costs->self) || fails(diff, &costs->total)};
        vector_push(&diff->rows, row);
        diff->change_count += rank_of(costs) > 0;
        diff->fails |= row.fails;
    }
    vector_sort(&diff->rows, compare_rows);
}

void diff_deinit(struct diff *diff)
{
    for (size_t i = 0; i < diff->run_count; i++)
        overview_deinit(&diff->overviews[i]);
    free(diff->overviews);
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
        vector_push(&names, tree_label(tree, node)->name);
    struct buffer text = {0};
    while (names.count--) {
        buffer_bytes(&text, names.items[names.count], strlen(names.items[names.count]));
        buffer_bytes(&text, separator, names.count ? strlen(separator) : 0);
    }
    buffer_string(&text, "");
    return (char *)text.bytes;
}

struct figure diff_cost(const struct diff *diff, double cost)
{
    uint64_t rounded = fmin(round(cost), (double)INT64_MAX);
    return rounded ? figure_in_unit(rounded, diff->difference->unit) : figure_count(0);
}

struct figure diff_ratio(double ratio)
{
    struct figure figure;
    double percent = 100 * (ratio - 1);
    if (ratio == 1)
        return (struct figure){"0%"};
    if (ratio == 0)
        return (struct figure){"gone"};
    if (isinf(ratio))
        return (struct figure){"new"};
    if (ratio >= 10)
        snprintf(figure.text, sizeof figure.text, "×%.0f", ratio);
    else
        snprintf(figure.text, sizeof figure.text, fabs(percent) < 0.05 ? "%+.1g%%" : "%+.1f%%",
                 percent);
    return figure;
}

char *diff_describe_side(const struct diff *diff, enum side side, bool shows_arguments)
{
    size_t first = side == SIDE_OLD ? 0 : diff->difference->noise.runs[SIDE_OLD];
    size_t more = diff->difference->noise.runs[side] - 1;
    const struct overview *overview = &diff->overviews[first];
    AUTO_FREE char *program = redact_command(diff->runs[first].selection->profile);
    AUTO_FREE char *others = more ? xformat(" and %zu more", more) : xstrdup("");
    AUTO_FREE char *text =
        xformat("%s: %s%s: %s%s%s", side == SIDE_OLD ? "Old" : "New", diff->runs[first].path,
                others, shows_arguments ? overview->command : program, more ? "" : "; ",
                more ? "" : overview->recording);
    return text_printable(text);
}

char *diff_describe_whole(const struct diff *diff)
{
    const struct difference *difference = diff->difference;
    const struct contrast *whole = &difference->whole;
    const char *verdict = whole->change != CHANGE_NONE || whole->ratio == 1 ? ""
                          : difference->noise.drift_limit == 0
                              ? ", which is within the noise"
                              : ", which noise and drift can explain";
    bool is_cpu = difference->unit != diff->overviews->unit;
    return xformat(
        "%s %s: %s → %s (%s)%s.", *diff->overviews->filtering ? "The selected" : "All the",
        is_cpu ? "CPU time" : diff->overviews->noun,
        diff_cost(diff, whole->sides[SIDE_OLD].mean).text,
        diff_cost(diff, whole->sides[SIDE_NEW].mean).text, diff_ratio(whole->ratio).text, verdict);
}
