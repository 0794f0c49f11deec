/* A report for a terminal: the figures in a row, the rows of a tree, and the table of each view. */
#include <ctype.h>

#include "analysis/bounds.h"
#include "analysis/words/phrase.h"
#include "base/buffer.h"
#include "export/report/call_times.h"
#include "export/report/report_processes.h"
#include "export/report/table.h"

/* What one row stands for. */
struct report_amounts {
    uint64_t self, total; /* of the selected metric */
    struct tally tally;
    double ipc; /* or 0 */
};

enum column {
    NO_COLUMN,
    SELF_SHARE,
    TOTAL_SHARE,
    SHARE,  /* of the weight that orders the rows */
    WEIGHT, /* likewise */
    CALLS,
    SELF_TIME,
    TOTAL_TIME,
    TIME_PER_CALL,
    IPC,
    COLUMN_KINDS
};

static enum column column_at(const struct report *report, enum report_view view, size_t place)
{
    static const enum column usual[REPORT_VIEWS][TABLE_MAX_FIGURES] = {
        [REPORT_FLAT] = {SELF_SHARE, TOTAL_SHARE, WEIGHT, IPC, CALLS},
        [REPORT_TOP_DOWN] = {TOTAL_SHARE, SELF_SHARE, CALLS},
        [REPORT_CALLERS] = {SHARE, CALLS},
        [REPORT_SITES] = {SHARE, CALLS},
    };
    static const enum column of_calls[TABLE_MAX_FIGURES] = {SHARE, CALLS, SELF_TIME, TOTAL_TIME,
                                                            TIME_PER_CALL};
    const struct selection *selection = report->overview.selection;
    enum column column =
        metric_is_of_calls(selection_metric(selection)) ? of_calls[place] : usual[view][place];
    bool is_known = column == IPC     ? report->ipc.is_known
                    : column == CALLS ? profile_counts_calls(selection->profile)
                                      : column < CALLS || profile_times_calls(selection->profile);
    return is_known && !(column == SELF_TIME && view == REPORT_SITES) ? column : NO_COLUMN;
}

static struct figure unit_heading(const struct report *report)
{
    const char *unit =
        report->overview.unit == UNIT_NANOSECONDS ? "time" : report->overview.unit_name;
    struct figure heading;
    snprintf(heading.text, sizeof heading.text, "%s",
             strlen(unit) < sizeof heading.text ? unit : "count");
    heading.text[0] = toupper((unsigned char)heading.text[0]);
    return heading;
}

static void set_headings(struct table_row *row, const struct report *report, enum report_view view)
{
    static const struct figure headings[COLUMN_KINDS] = {
        [SELF_SHARE] = {"Self"},
        [TOTAL_SHARE] = {"Total"},
        [SHARE] = {"Share"},
        [CALLS] = {"Calls"},
        [SELF_TIME] = {"Self"},
        [TOTAL_TIME] = {"Total"},
        [TIME_PER_CALL] = {"Per call"},
        [IPC] = {"IPC"},
    };
    for (size_t i = 0; i < TABLE_MAX_FIGURES; i++) {
        enum column column = column_at(report, view, i);
        row->figures[i] = column == WEIGHT ? unit_heading(report) : headings[column];
    }
}

static void set_figures(struct table_row *row, const struct report *report, enum report_view view,
                        const struct report_amounts *amounts)
{
    const struct tally *tally = &amounts->tally;
    bool by_self = view == REPORT_FLAT && report->options.order == FLAT_BY_SELF;
    const uint64_t values[COLUMN_KINDS] = {
        [SELF_SHARE] = amounts->self,
        [TOTAL_SHARE] = amounts->total,
        [SHARE] = by_self ? amounts->self : amounts->total,
        [WEIGHT] = by_self ? amounts->self : amounts->total,
        [CALLS] = tally->calls,
        [SELF_TIME] = tally->self_ns,
        [TOTAL_TIME] = tally->total_ns,
        [TIME_PER_CALL] = tally->calls ? tally->total_ns : 0,
    };
    for (size_t i = 0; i < TABLE_MAX_FIGURES; i++) {
        enum column column = column_at(report, view, i);
        uint64_t value = values[column];
        /* Blank for nothing, which leaves the eye to the rows that matter. */
        if (column == IPC && amounts->ipc)
            snprintf(row->figures[i].text, sizeof row->figures[i].text, "%.2f", amounts->ipc);
        else if (!value)
            row->figures[i] = (struct figure){""};
        else if (column <= SHARE)
            row->figures[i] = figure_percent(value, report->overview.weight);
        else if (column == CALLS)
            row->figures[i] = figure_count(value);
        else if (column == WEIGHT)
            row->figures[i] = figure_in_unit(value, report->overview.unit);
        else
            row->figures[i] =
                figure_mean_duration(value, column == TIME_PER_CALL ? tally->calls : 1);
    }
}

/* A row with no figures yet. */
static struct table_row label_row(const struct label *label, bool is_inlined, bool is_recursive)
{
    static const char *const remarks[2][2] = {{"", " (recursive)"},
                                              {" (inlined)", " (inlined, recursive)"}};
    return (struct table_row){
        .name = label->name,
        .remark = remarks[is_inlined][is_recursive],
        .binary = label->place,
        .style = label->kind == LABEL_BROKEN ? STYLE_WARNING : "",
    };
}

/* A row of the tree; or, in the middle of a long chain of calls, one line for several. */
struct report_line {
    uint32_t row;
    uint32_t left_out; /* how many rows from that one on it stands for, or 0 */
};

struct report_tree {
    const struct report *report;
    struct report_rows rows;
    VECTOR(struct report_line) lines;
};

/* The view whose columns the tree has: the flat view's tree of tasks has totals too. */
static enum report_view tree_view(const struct report *report)
{
    return report->options.view == REPORT_FLAT ? REPORT_CALLERS : report->options.view;
}

enum { CHAIN_END_ROWS = 10 }; /* kept at each end of a long run of calls that does not branch */

/* How many rows from this one on only pass their weight along to a lone child. */
static uint32_t chain_length(const struct report *report, const struct report_rows *rows,
                             uint32_t first)
{
    uint32_t end = first;
    while (rows->all.items[end].children == 1 &&
           rows->tree->nodes.items[rows->all.items[end].node].self < MAX(report->min_weight, 1))
        end++;
    return end - first;
}

static void report_tree_init(struct report_tree *tree, const struct report *report)
{
    *tree = (struct report_tree){report};
    report_rows_init(&tree->rows, report);
    for (uint32_t first = 0; first < tree->rows.all.count;) {
        uint32_t length = chain_length(report, &tree->rows, first) + 1;
        bool is_long = length > 3 * CHAIN_END_ROWS && !report->options.shows_every_frame;
        uint32_t gap = is_long ? length - 2 * CHAIN_END_ROWS : 0;
        for (uint32_t i = 0; i < length;) {
            uint32_t left_out = i == CHAIN_END_ROWS ? gap : 0;
            vector_push(&tree->lines, (struct report_line){first + i, left_out});
            i += MAX(left_out, 1);
        }
        first += length;
    }
}

static void report_tree_deinit(struct report_tree *tree)
{
    report_rows_deinit(&tree->rows);
    vector_deinit(&tree->lines);
}

static char *sites_text(const struct report *report, const struct tally *tally)
{
    char *text = xstrdup(sites_get(&report->sites, tally->sites[0]).text);
    for (size_t i = 1; i < TALLY_MAX_SITES && tally->sites[i] != SITE_NONE; i++)
        phrase_add(&text, ", ", "%s", sites_get(&report->sites, tally->sites[i]).text);
    if (tally->has_more_sites)
        phrase_add(&text, ", ", "…");
    return text;
}

/* The lines to the left of a tree's names. Only a fork indents: a lone child goes straight below
 * its parent, so a deep stack stays narrow. */
struct guides {
    struct buffer text;
    size_t *sizes; /* by row: how much of the text continues below it */
};

static const char *guides_end_with(struct guides *guides, size_t size, const char *ending)
{
    guides->text.size = size;
    buffer_string(&guides->text, ending);
    return (const char *)guides->text.bytes;
}

/* For a row that has a parent. The callers of a function are always set in from it. */
static bool is_set_in(const struct report *report, const struct report_rows *rows,
                      const struct report_row *row)
{
    return rows->all.items[row->parent].children > 1 ||
           (rows->tree->nodes.items[row->node].depth == 2 &&
            report->options.view != REPORT_TOP_DOWN);
}

static void add_tree_row(struct table *table, struct guides *guides, const struct report *report,
                         const struct report_rows *rows, uint32_t number)
{
    const struct report_row *row = &rows->all.items[number];
    const struct tree_node *node = &rows->tree->nodes.items[row->node];
    bool is_top = row->parent == REPORT_NO_ROW;
    bool forks = !is_top && is_set_in(report, rows, row);
    size_t inherited = is_top ? 0 : guides->sizes[row->parent];
    if (is_top && number && report->options.view != REPORT_FLAT)
        table_add(table, (struct table_row){0});

    struct table_row line = label_row(tree_label(rows->tree, row->node), tree_is_inlined(node),
                                      node->traits & TREE_RECURSIVE);
    const struct tally *tally = tree_tally(rows->tree, row->node);
    set_figures(&line, report, tree_view(report),
                &(struct report_amounts){node->self, node->total, *tally});
    AUTO_FREE char *sites = sites_text(report, tally);
    line.binary = report->overview.selection->profile->origin.has_call_sites ? sites : line.binary;
    line.guides = guides_end_with(guides, inherited, !forks ? "" : row->is_last ? "└ " : "├ ");
    AUTO_FREE char *remark = xformat("%s%s", line.remark, row->is_cut ? " …" : "");
    line.remark = remark;
    table_add(table, line);
    guides_end_with(guides, inherited, !forks ? "" : row->is_last ? "  " : "│ ");
    guides->sizes[number] = guides->text.size - 1;
}

/* One line for `count` rows in the middle of a chain. */
static void add_gap_row(struct table *table, struct guides *guides, const struct report *report,
                        const struct report_rows *rows, uint32_t first, uint32_t count)
{
    struct report_amounts amounts = {0};
    for (uint32_t i = first; i < first + count; i++) {
        uint32_t node = rows->all.items[i].node;
        amounts.self += rows->tree->nodes.items[node].self;
        if (report->options.view == REPORT_TOP_DOWN)
            tally_add(&amounts.tally, tree_tally(rows->tree, node), 0);
        guides->sizes[i] = guides->sizes[first - 1];
    }
    AUTO_FREE char *name = xformat("… %s more frames", figure_count(count).text);
    struct table_row row = {.guides = guides_end_with(guides, guides->sizes[first], ""),
                            .name = name,
                            .style = STYLE_FAINT};
    set_figures(&row, report, tree_view(report), &amounts);
    table_add(table, row);
}

static void add_tree_rows(const struct report_tree *tree, struct table *table)
{
    struct guides guides = {.sizes = xcalloc(tree->rows.all.count, sizeof *guides.sizes)};
    VECTOR_EACH(line, &tree->lines) {
        if (line->left_out)
            add_gap_row(table, &guides, tree->report, &tree->rows, line->row, line->left_out);
        else
            add_tree_row(table, &guides, tree->report, &tree->rows, line->row);
    }
    buffer_deinit(&guides.text);
    free(guides.sizes);
}

/* Roughly how many bytes its table takes. */
static uint64_t report_tree_size(const struct report_tree *tree)
{
    const struct report_rows *rows = &tree->rows;
    AUTO_FREE uint32_t *indents = xcalloc(rows->all.count, sizeof *indents);
    VECTOR_EACH(row, &rows->all)
        if (row->parent != REPORT_NO_ROW)
            indents[row - rows->all.items] =
                indents[row->parent] + is_set_in(tree->report, rows, row);
    uint64_t size = 0;
    VECTOR_EACH(line, &tree->lines)
        size += sizeof(struct table_row) + indents[line->row] * strlen("│ ") +
                report_row_text_size(tree->report, rows, &rows->all.items[line->row]);
    return size;
}

struct page {
    struct prose prose;
    const struct report *report;
};

/* A table of a trace has both metrics, so it must say which one its shares are of. */
static const char *share_note(const struct selection *selection)
{
    if (!metric_is_of_calls(selection_metric(selection)) ||
        !profile_times_calls(selection->profile))
        return "";
    return selection_metric(selection)->quantity == QUANTITY_CALLS
               ? "Shares are of the calls: see --metric time."
               : "Shares are of the time.";
}

/* With a NULL footnote, nothing follows the table. */
static void write_table(const struct page *page, const struct table *table, const char *footnote)
{
    fputc('\n', page->prose.stream);
    table_write(table, page->prose.stream, page->prose.layout->width,
                page->prose.layout->has_color);
    const char *shares = footnote ? share_note(page->report->overview.selection) : "";
    AUTO_FREE char *text =
        xformat("%s%s%s", footnote ?: "", *shares && *footnote ? " " : "", shares);
    if (*text) {
        fputc('\n', page->prose.stream);
        prose_paragraph(&page->prose, STYLE_FAINT, "", text);
    }
}

static void add_heading(struct table *table, const struct report *report, enum report_view view,
                        const char *name, const char *place)
{
    struct table_row row = {.name = name, .binary = place};
    set_headings(&row, report, view);
    table_add(table, row);
}

static void write_flat(const struct page *page)
{
    const struct report *report = page->report;
    bool by_self = report->options.order == FLAT_BY_SELF;
    AUTO(table_deinit) struct table table = {0};
    add_heading(&table, report, REPORT_FLAT, prose_subject_heading(report->overview.selection),
                prose_place_heading(report->overview.selection));
    uint64_t hidden = 0, hidden_self = 0;
    VECTOR_EACH(function, &report->flat.rows) {
        uint64_t weight = by_self ? function->self : function->total;
        if (!weight && !function->tally.calls && !function->tally.self_ns)
            continue;
        if (weight < report->min_weight || table.rows.count > report->options.max_rows) {
            hidden++;
            hidden_self += function->self;
            continue;
        }
        struct table_row row = label_row(function->label, function->is_inlined, false);
        set_figures(&row, report, REPORT_FLAT,
                    &(struct report_amounts){function->self, function->total, function->tally,
                                             report_ipc(report, function)});
        table_add(&table, row);
    }
    AUTO_FREE char *footnote = xformat(
        "And %s more, with %s of the %s: see --limit, --min and --view.", figure_count(hidden).text,
        figure_percent(hidden_self, report->overview.weight).text, report->overview.noun);
    write_table(page, &table, hidden ? footnote : "");
}

static void write_sites(const struct page *page)
{
    const struct report *report = page->report;
    AUTO(table_deinit) struct table table = {0};
    add_heading(&table, report, REPORT_SITES, "Caller → function", "Call site");
    VECTOR_EACH(site, &report->called_sites) {
        if (site->weight < report->min_weight || table.rows.count > report->options.max_rows)
            break;
        AUTO_FREE char *name = xformat("%s%s→ %s", site->caller ? site->caller->name : "",
                                       site->caller ? " " : "", site->callee->name);
        struct table_row row = {.name = name, .binary = site->site.text};
        set_figures(&row, report, REPORT_SITES,
                    &(struct report_amounts){.total = site->weight, .tally = site->tally});
        table_add(&table, row);
    }
    size_t hidden = report->called_sites.count - (table.rows.count - 1);
    AUTO_FREE char *footnote =
        xformat("And %s more: see --limit, --min and --function.", figure_count(hidden).text);
    write_table(page, &table, hidden ? footnote : "");
}

static void write_tree(const struct page *page, const struct report_tree *tree)
{
    static const struct {
        const char *others, *sites;
    } headings[REPORT_VIEWS] = {
        [REPORT_TOP_DOWN] = {"callees", "Called at"},
        [REPORT_CALLERS] = {"callers", "Calls at"},
    };
    const struct report *report = page->report;
    enum report_view view = report->options.view;
    bool has_sites = report->overview.selection->profile->origin.has_call_sites;
    AUTO_FREE char *name =
        view == REPORT_FLAT
            ? xstrdup("Process and thread")
            : xformat("%s and %s", prose_subject_heading(report->overview.selection),
                      headings[view].others);
    AUTO(table_deinit) struct table table = {0};
    add_heading(&table, report, tree_view(report), name,
                has_sites || view == REPORT_FLAT ? headings[view].sites
                                                 : prose_place_heading(report->overview.selection));
    add_tree_rows(tree, &table);
    AUTO_FREE char *footnote =
        xformat("Each row %s the one that it hangs from. Rows under %g%% are left out: see "
                "--min, --depth and --limit.",
                view == REPORT_CALLERS ? "calls" : "is called by", report->options.min_percent);
    write_table(page, &table, view == REPORT_FLAT ? NULL : footnote);
}

static uint64_t sites_size(const struct report *report)
{
    uint64_t size = 0;
    for (size_t i = 0; i < MIN(report->called_sites.count, report->options.max_rows); i++)
        size += sizeof(struct table_row) + report_site_text_size(&report->called_sites.items[i]);
    return size;
}

struct error *report_write_text(FILE *stream, const struct report *report,
                                const struct report_layout *layout)
{
    AUTO(report_tree_deinit) struct report_tree tree;
    report_tree_init(&tree, report);
    TRY(bounds_check_output(report->overview.selection->profile,
                            report_tree_size(&tree) + sites_size(report), REPORT_REMEDY));
    struct page page = {{stream, layout}, report};
    prose_overview(&page.prose, &report->overview);
    if (report->options.view == REPORT_PROCESSES)
        report_processes_write_text(&page.prose, report);
    if (report->options.view == REPORT_PROCESSES || !report->flat.rows.count)
        return NULL;
    if (report->options.view == REPORT_SITES)
        write_sites(&page);
    else if (report->options.view == REPORT_DURATIONS)
        call_times_write_durations(&page.prose, report);
    else if (report->options.view != REPORT_FLAT || report->shows_tasks)
        write_tree(&page, &tree);
    if (report->options.view == REPORT_FLAT)
        write_flat(&page);
    call_times_write_slow(&page.prose, report);
    return NULL;
}
