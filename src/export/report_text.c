#include "base/buffer.h"
#include "base/text.h"
#include "export/prose.h"
#include "export/report_figures.h"

enum {
    CHAIN_END_ROWS = 10, /* kept at each end of a long run of calls that does not branch */
};

struct page {
    struct prose prose;
    const struct report *report;
};

/* A table of a trace has both metrics, so it must say which one its shares are of. */
static const char *share_note(const struct selection *selection)
{
    if (!profile_is_timed(selection->profile))
        return "";
    return selection->metric == PROFILE_METRIC_CALLS ? "Shares are of the calls: see --metric time."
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

static bool is_traced(const struct report *report)
{
    return report->overview.selection->profile->is_traced;
}

static void add_heading(struct table *table, const struct report *report, enum report_view view,
                        const char *name, const char *place)
{
    struct table_row row = {.name = name, .binary = place};
    report_figures_heading(&row, report, view);
    table_add(table, row);
}

static struct table_row row_for(const struct label *label, bool is_inlined, bool is_recursive)
{
    static const char *const remarks[2][2] = {{"", " (recursive)"},
                                              {" (inlined)", " (inlined, recursive)"}};
    return (struct table_row){
        .name = label->name,
        .remark = remarks[is_inlined][is_recursive],
        .binary = text_base_name(label->binary),
        .style = label->kind == LABEL_BROKEN ? STYLE_WARNING : "",
    };
}

static void write_flat(const struct page *page)
{
    const struct report *report = page->report;
    bool by_own = report->options.order == FLAT_BY_OWN;
    AUTO(table_deinit) struct table table = {0};
    add_heading(&table, report, REPORT_FLAT, "Function", "Binary");
    uint64_t hidden = 0, hidden_own = 0;
    VECTOR_EACH(function, &report->flat.rows) {
        uint64_t weight = by_own ? function->own : function->total;
        if (!weight && !function->tally.calls && !function->tally.own_ns)
            continue;
        if (weight < report->min_weight || table.rows.count > report->options.max_rows) {
            hidden++;
            hidden_own += function->own;
            continue;
        }
        struct table_row row = row_for(function->label, function->is_inlined, false);
        report_figures(&row, report, REPORT_FLAT,
                       &(struct report_amounts){function->own, function->total, function->tally,
                                                report_ipc(report, function)});
        table_add(&table, row);
    }
    AUTO_FREE char *footnote = xformat(
        "And %s more, with %s of %s%s: see --limit, --min and --view.", figure_count(hidden).text,
        figure_percent(hidden_own, report->overview.weight).text,
        is_traced(report) ? "the " : "their own", is_traced(report) ? report->overview.metric : "");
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
        report_figures(&row, report, REPORT_SITES,
                       &(struct report_amounts){.total = site->weight, .tally = site->tally});
        table_add(&table, row);
    }
    size_t hidden = report->called_sites.count - (table.rows.count - 1);
    AUTO_FREE char *footnote =
        xformat("And %s more: see --limit, --min and --function.", figure_count(hidden).text);
    write_table(page, &table, hidden ? footnote : "");
}

static char *sites_text(const struct report *report, const struct tally *tally)
{
    AUTO_FREE char *text = xstrdup(sites_get(&report->sites, tally->sites[0]).text);
    for (size_t i = 1; i < TALLY_MAX_SITES && tally->sites[i] != SITE_NONE; i++) {
        AUTO_FREE char *earlier = text;
        text = xformat("%s, %s", earlier, sites_get(&report->sites, tally->sites[i]).text);
    }
    return xformat("%s%s", text, tally->has_more_sites ? ", …" : "");
}

/* The view whose columns a tree has: the flat view's tree of tasks has totals too. */
static enum report_view tree_view(const struct report *report)
{
    return report->options.view == REPORT_FLAT ? REPORT_CALLERS : report->options.view;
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

static void add_tree_row(struct table *table, struct guides *guides, const struct report *report,
                         const struct report_rows *rows, uint32_t number)
{
    const struct report_row *row = &rows->all.items[number];
    const struct tree_node *node = &rows->tree->nodes.items[row->node];
    bool is_top = row->parent == REPORT_NO_ROW;
    /* The callers of a function are always set in from it. */
    bool forks = !is_top && (rows->all.items[row->parent].children > 1 ||
                             (node->depth == 2 && report->options.view != REPORT_TOP_DOWN));
    size_t inherited = is_top ? 0 : guides->sizes[row->parent];
    if (is_top && number && report->options.view != REPORT_FLAT)
        table_add(table, (struct table_row){0});

    struct table_row line = row_for(tree_label(rows->tree, row->node), tree_is_inlined(node),
                                    node->traits & TREE_RECURSIVE);
    const struct tally *tally = tree_tally(rows->tree, row->node);
    report_figures(&line, report, tree_view(report),
                   &(struct report_amounts){node->own, node->total, *tally});
    AUTO_FREE char *sites = sites_text(report, tally);
    line.binary = is_traced(report) ? sites : line.binary;
    line.guides = guides_end_with(guides, inherited, !forks ? "" : row->is_last ? "└ " : "├ ");
    AUTO_FREE char *remark = xformat("%s%s", line.remark, row->is_cut ? " …" : "");
    line.remark = remark;
    table_add(table, line);
    guides_end_with(guides, inherited, !forks ? "" : row->is_last ? "  " : "│ ");
    guides->sizes[number] = guides->text.size - 1;
}

/* How many rows from this one on only pass their weight along to a lone child. */
static uint32_t chain_length(const struct report *report, const struct report_rows *rows,
                             uint32_t first)
{
    uint32_t end = first;
    while (rows->all.items[end].children == 1 &&
           rows->tree->nodes.items[rows->all.items[end].node].own < MAX(report->min_weight, 1))
        end++;
    return end - first;
}

/* One line for `count` rows in the middle of a chain. */
static void add_gap_row(struct table *table, struct guides *guides, const struct report *report,
                        const struct report_rows *rows, uint32_t first, uint32_t count)
{
    struct report_amounts amounts = {0};
    for (uint32_t i = first; i < first + count; i++) {
        uint32_t node = rows->all.items[i].node;
        amounts.own += rows->tree->nodes.items[node].own;
        if (report->options.view == REPORT_TOP_DOWN)
            tally_add(&amounts.tally, tree_tally(rows->tree, node), 0);
        guides->sizes[i] = guides->sizes[first - 1];
    }
    AUTO_FREE char *name = xformat("… %s more frames", figure_count(count).text);
    struct table_row row = {.guides = guides_end_with(guides, guides->sizes[first], ""),
                            .name = name,
                            .style = STYLE_FAINT};
    report_figures(&row, report, tree_view(report), &amounts);
    table_add(table, row);
}

static void add_tree_rows(struct table *table, const struct report *report)
{
    AUTO(report_rows_deinit) struct report_rows rows;
    report_rows_init(&rows, report);
    struct guides guides = {.sizes = xcalloc(rows.all.count + 1, sizeof *guides.sizes)};
    for (uint32_t first = 0; first < rows.all.count;) {
        uint32_t length = chain_length(report, &rows, first) + 1;
        bool is_long = length > 3 * CHAIN_END_ROWS && !report->options.shows_every_frame;
        uint32_t gap = is_long ? length - 2 * CHAIN_END_ROWS : 0;
        for (uint32_t i = 0; i < length; i++) {
            if (gap && i == CHAIN_END_ROWS) {
                add_gap_row(table, &guides, report, &rows, first + i, gap);
                i += gap;
            }
            add_tree_row(table, &guides, report, &rows, first + i);
        }
        first += length;
    }
    buffer_deinit(&guides.text);
    free(guides.sizes);
}

static void write_tree(const struct page *page)
{
    static const struct {
        const char *name, *places[2]; /* in samples, and in a trace */
    } headings[REPORT_VIEWS] = {
        [REPORT_FLAT] = {"Process and thread"},
        [REPORT_TOP_DOWN] = {"Function and callees", {"Binary", "Called at"}},
        [REPORT_CALLERS] = {"Function and callers", {"Binary", "Calls at"}},
    };
    const struct report *report = page->report;
    enum report_view view = report->options.view;
    AUTO(table_deinit) struct table table = {0};
    add_heading(&table, report, tree_view(report), headings[view].name,
                headings[view].places[is_traced(report)]);
    add_tree_rows(&table, report);
    AUTO_FREE char *footnote =
        xformat("A row with no branch mark %s the one above it. Rows under %g%% are left out: see "
                "--min and --depth.",
                view == REPORT_CALLERS ? "calls" : "is called by", report->options.min_percent);
    write_table(page, &table, view == REPORT_FLAT ? NULL : footnote);
}

void report_write_text(FILE *stream, const struct report *report,
                       const struct report_layout *layout)
{
    struct page page = {{stream, layout}, report};
    prose_overview(&page.prose, &report->overview);
    if (!report->flat.rows.count)
        return;
    if (report->options.view == REPORT_SITES)
        write_sites(&page);
    else if (report->options.view != REPORT_FLAT || report->shows_tasks)
        write_tree(&page);
    if (report->options.view == REPORT_FLAT)
        write_flat(&page);
}
