#include <math.h>

#include "analysis/words/phrase.h"
#include "export/diff/diff_words.h"
#include "export/report/prose.h"
#include "export/report/table.h"

#define STACK_SEPARATOR " → "

static size_t wanted_rows(const struct diff *diff)
{
    return diff->options.shows_noise ? diff->rows.count : diff->change_count;
}

static void write_runs(const struct prose *prose, const struct diff *diff)
{
    for (enum side side = 0; side < SIDES; side++) {
        AUTO_FREE char *text = diff_describe_side(diff, side, true);
        prose_paragraph(prose, "", "", text);
    }
    AUTO(string_pool_deinit) struct string_pool texts = {0};
    AUTO_VECTOR(struct caveat) warnings = {0};
    for (size_t i = 0; i < diff->run_count; i++) {
        if (diff_repeats_run(diff, i))
            continue;
        VECTOR_EACH(caveat, &diff->overviews[i].caveats.all) {
            if (!caveat->is_warning && !prose->layout->shows_all_caveats)
                continue;
            AUTO_FREE char *text = xformat("%s: %s", diff->runs[i].path, caveat->text);
            vector_push(&warnings, (struct caveat){caveat->kind, caveat->is_warning,
                                                   phrase_keep(&texts, text), ""});
        }
    }
    prose_caveats(prose, warnings.items, warnings.count);
    for (size_t i = 0; i < diff->run_count; i++)
        if (*diff->overviews[i].filtering && !diff_repeats_run(diff, i))
            prose_format(prose, "", "- ", "%s: %s", diff->runs[i].path,
                         diff->overviews[i].filtering);
    if (*diff_describe_folding(diff))
        prose_paragraph(prose, STYLE_FAINT, "", diff_describe_folding(diff));
}

static void write_whole(const struct prose *prose, const struct diff *diff)
{
    const struct noise *noise = &diff->difference->noise;
    AUTO_FREE char *whole = diff_describe_whole(diff);
    fputc('\n', prose->stream);
    prose_paragraph(prose, diff->difference->whole.change ? STYLE_BOLD : "", "", whole);
    if (noise->log_drift != 0 && wanted_rows(diff))
        prose_format(prose, "", "",
                     "Functions in general moved by %s. That is taken for drift in the machine's "
                     "speed, and left out of the net changes below. Up to %s would count as drift.",
                     diff_ratio(exp(noise->log_drift)).text,
                     diff_ratio(exp(noise->drift_limit)).text);
}

/* Without drift, that would repeat the change as measured. */
static bool shows_net(const struct diff *diff)
{
    return diff->difference->noise.log_drift != 0;
}

static double measured_ratio(const struct contrast *contrast)
{
    return contrast->sides[SIDE_NEW].mean / contrast->sides[SIDE_OLD].mean;
}

static void add_row(struct table *table, const struct diff *diff, const struct diff_row *row)
{
    static const char *const verdicts[] = {
        [VERDICT_PASSED] = "",
        [VERDICT_CANNOT_TELL] = " (perhaps past the threshold)",
        [VERDICT_FAILED] = " (past the threshold)",
    };
    bool is_total = row->shows_total;
    const struct contrast *shown = is_total ? &row->costs->total : &row->costs->self;
    static const char *const styles[] = {[CHANGE_MORE] = STYLE_HOT, [CHANGE_LESS] = STYLE_GOOD};
    const struct label *label = diff_label(diff, row);
    bool by_stack = diff->options.view == DIFF_STACKS;
    AUTO_FREE char *name =
        by_stack ? diff_stack_text(diff, row, STACK_SEPARATOR) : xstrdup(label->name);
    AUTO_FREE char *remark = xformat("%s%s", shown->change || shown->ratio == 1 ? "" : " (noise)",
                                     verdicts[row->verdict]);
    table_add(table,
              (struct table_row){
                  .figures = {is_total ? (struct figure){"total"} : (struct figure){"self"},
                              diff_cost(diff, shown->sides[SIDE_OLD].mean),
                              diff_cost(diff, shown->sides[SIDE_NEW].mean),
                              diff_ratio(measured_ratio(shown)),
                              shows_net(diff) ? diff_ratio(shown->ratio) : (struct figure){""}},
                  .name = name,
                  .remark = remark,
                  .binary = by_stack ? "" : label->place,
                  .style = styles[shown->change],
              });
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
    table_add(&table,
              (struct table_row){
                  .figures = {{"Cost"},
                              {"Old"},
                              {"New"},
                              {"Change"},
                              shows_net(diff) ? (struct figure){"Net"} : (struct figure){""}},
                  .name = by_stack ? "Stack" : prose_subject_heading(diff->runs->selection),
                  .binary = by_stack ? "" : prose_place_heading(diff->runs->selection)});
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
    static const char *const styles[] = {
        [VERDICT_PASSED] = STYLE_GOOD,
        [VERDICT_CANNOT_TELL] = STYLE_WARNING,
        [VERDICT_FAILED] = STYLE_HOT,
    };
    AUTO_FREE char *rows = diff_describe_rows(diff);
    AUTO_FREE char *reach = diff_describe_reach(diff);
    AUTO_FREE char *verdict = diff_describe_verdict(diff);
    fputc('\n', prose->stream);
    prose_paragraph(prose, diff->change_count ? STYLE_BOLD : "", "", rows);
    if (*reach)
        prose_paragraph(prose, STYLE_FAINT, "", reach);
    if (*verdict)
        prose_paragraph(prose, diff_has_gate(diff) ? styles[diff->verdict] : STYLE_WARNING, "",
                        verdict);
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
