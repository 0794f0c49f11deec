#include "analysis/bounds.h"
#include "export/prose.h"
#include "export/report_figures.h"
#include "export/report_tree.h"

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
    report_figures_heading(&row, report, view);
    table_add(table, row);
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
        struct table_row row = report_label_row(function->label, function->is_inlined, false);
        report_figures(&row, report, REPORT_FLAT,
                       &(struct report_amounts){function->own, function->total, function->tally,
                                                report_ipc(report, function)});
        table_add(&table, row);
    }
    AUTO_FREE char *footnote = xformat(
        "And %s more, with %s of the %s: see --limit, --min and --view.", figure_count(hidden).text,
        figure_percent(hidden_own, report->overview.weight).text, report->overview.noun);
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

static void write_tree(const struct page *page, const struct report_tree *tree)
{
    static const struct {
        const char *name, *places[2]; /* without call sites, and with them */
    } headings[REPORT_VIEWS] = {
        [REPORT_FLAT] = {"Process and thread"},
        [REPORT_TOP_DOWN] = {"Function and callees", {"Binary", "Called at"}},
        [REPORT_CALLERS] = {"Function and callers", {"Binary", "Calls at"}},
    };
    const struct report *report = page->report;
    enum report_view view = report->options.view;
    AUTO(table_deinit) struct table table = {0};
    add_heading(&table, report, report_tree_view(report), headings[view].name,
                headings[view].places[report->overview.selection->profile->origin.has_call_sites]);
    report_tree_add_rows(tree, &table);
    AUTO_FREE char *footnote =
        xformat("A row with no branch mark %s the one above it. Rows under %g%% are left out: see "
                "--min and --depth.",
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
    if (!report->flat.rows.count)
        return NULL;
    if (report->options.view == REPORT_SITES)
        write_sites(&page);
    else if (report->options.view != REPORT_FLAT || report->shows_tasks)
        write_tree(&page, &tree);
    if (report->options.view == REPORT_FLAT)
        write_flat(&page);
    return NULL;
}
