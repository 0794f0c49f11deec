#include <math.h>

#include "base/text.h"
#include "export/diff.h"
#include "export/prose.h"
#include "export/table.h"

#define STACK_SEPARATOR " → "

static void write_runs(const struct prose *prose, const struct diff *diff)
{
    for (enum side side = 0; side < SIDES; side++) {
        AUTO_FREE char *text = diff_describe_side(diff, side, true);
        prose_paragraph(prose, "", "", text);
    }
    for (size_t i = 0; i < diff->run_count; i++) {
        const struct overview *overview = &diff->overviews[i];
        VECTOR_EACH(caveat, &overview->caveats.all)
            if (caveat->is_warning)
                prose_format(prose, STYLE_WARNING, "! ", "%s: %s", diff->runs[i].path,
                             caveat->text);
        if (*overview->filtering)
            prose_format(prose, "", "- ", "%s: %s", diff->runs[i].path, overview->filtering);
    }
}

static void write_whole(const struct prose *prose, const struct diff *diff)
{
    const struct noise *noise = &diff->difference->noise;
    AUTO_FREE char *whole = diff_describe_whole(diff);
    fputc('\n', prose->stream);
    prose_paragraph(prose, diff->difference->whole.change ? STYLE_BOLD : "", "", whole);
    if (noise->log_drift != 0)
        prose_format(prose, "", "",
                     "Functions in general moved by %s. That is taken for drift in the machine's "
                     "speed, as anything up to %s is, and left out of the changes below.",
                     diff_ratio(exp(noise->log_drift)).text,
                     diff_ratio(exp(noise->drift_limit)).text);
}

static void add_row(struct table *table, const struct diff *diff, const struct diff_row *row)
{
    const struct difference_row *costs = row->costs;
    bool is_total = !costs->self.change &&
                    (costs->total.change ||
                     costs->self.sides[SIDE_OLD].mean + costs->self.sides[SIDE_NEW].mean == 0);
    const struct contrast *shown = is_total ? &costs->total : &costs->self;
    static const char *const styles[] = {[CHANGE_MORE] = STYLE_HOT, [CHANGE_LESS] = STYLE_GOOD};
    const struct label *label = diff_label(diff, row);
    bool by_stack = diff->options.view == DIFF_STACKS;
    AUTO_FREE char *name =
        by_stack ? diff_stack_text(diff, row, STACK_SEPARATOR) : xstrdup(label->name);
    AUTO_FREE char *remark =
        xformat("%s%s", shown->change ? "" : " (noise)", row->fails ? " (past the threshold)" : "");
    table_add(table, (struct table_row){
                         .figures = {is_total ? (struct figure){"total"} : (struct figure){"self"},
                                     diff_cost(diff, shown->sides[SIDE_OLD].mean),
                                     diff_cost(diff, shown->sides[SIDE_NEW].mean),
                                     diff_ratio(shown->ratio)},
                         .name = name,
                         .remark = remark,
                         .binary = by_stack ? "" : text_base_name(label->binary),
                         .style = styles[shown->change],
                     });
}

static size_t wanted_rows(const struct diff *diff)
{
    return diff->options.shows_noise ? diff->rows.count : diff->change_count;
}

/* Only stacks can take much: each row spells out all its callers. */
static uint64_t table_size(const struct diff *diff)
{
    if (diff->options.view != DIFF_STACKS)
        return 0;
    AUTO_FREE uint64_t *sizes = tree_stack_sizes(&diff->difference->tree, strlen(STACK_SEPARATOR));
    unsigned __int128 size = 0;
    for (size_t i = 0; i < MIN(wanted_rows(diff), diff->options.max_rows); i++)
        size += sizes[diff->rows.items[i].subject];
    return MIN(size, UINT64_MAX);
}

static void write_rows(const struct prose *prose, const struct diff *diff)
{
    bool by_stack = diff->options.view == DIFF_STACKS;
    size_t count = wanted_rows(diff);
    if (!count)
        return;
    AUTO(table_deinit) struct table table = {0};
    table_add(&table, (struct table_row){.figures = {{"Cost"}, {"Old"}, {"New"}, {"Change"}},
                                         .name = by_stack ? "Stack" : "Function",
                                         .binary = by_stack ? "" : "Binary"});
    for (size_t i = 0; i < MIN(count, diff->options.max_rows); i++)
        add_row(&table, diff, &diff->rows.items[i]);
    fputc('\n', prose->stream);
    table_write(&table, prose->stream, prose->layout->width, prose->layout->has_color);
    if (count > diff->options.max_rows)
        prose_format(prose, STYLE_FAINT, "", "And %s more: see --limit.",
                     figure_count(count - diff->options.max_rows).text);
}

static void write_verdict(const struct prose *prose, const struct diff *diff)
{
    const char *subject = diff->options.view == DIFF_STACKS ? "stack" : "function";
    bool is_exact = diff->difference->is_exact;
    fputc('\n', prose->stream);
    if (diff->change_count)
        prose_format(prose, STYLE_BOLD, "", "%s of %s %ss changed%s.",
                     figure_count(diff->change_count).text, figure_count(diff->rows.count).text,
                     subject, is_exact ? "" : " by more than noise");
    else
        prose_format(prose, STYLE_GOOD, "", "No %s changed%s.", subject,
                     is_exact ? "" : " by more than noise");
    if (!is_exact && !diff->change_count && diff->run_count == SIDES)
        prose_paragraph(prose, STYLE_FAINT, "",
                        "Smaller changes need more runs: backstay diff OLD... --vs NEW...");
    if (diff->options.threshold_percent >= 0)
        prose_format(prose, diff->fails ? STYLE_HOT : STYLE_GOOD, "",
                     "%s grew past the threshold of %g%%.",
                     diff->whole_fails ? "Failed: the whole"
                     : diff->fails     ? "Failed: a cost"
                                       : "Passed: no cost",
                     diff->options.threshold_percent);
}

struct error *diff_write_text(FILE *stream, const struct diff *diff,
                              const struct report_layout *layout)
{
    TRY(diff_check_output(diff, table_size(diff), "lower --limit, or use --json"));
    struct prose prose = {stream, layout};
    write_runs(&prose, diff);
    write_whole(&prose, diff);
    write_rows(&prose, diff);
    write_verdict(&prose, diff);
    return NULL;
}
