#include <ctype.h>

#include "base/buffer.h"
#include "base/text.h"
#include "export/columns.h"
#include "export/report.h"
#include "export/table.h"

enum {
    MAX_PROSE_COLUMNS = 100,
    CHAIN_END_ROWS = 10, /* kept at each end of a long run of calls that does not branch */
};

struct page {
    FILE *stream;
    const struct report *report;
    const struct report_layout *layout;
};

static void set_style(const struct page *page, const char *style)
{
    if (page->layout->has_color)
        fputs(style, page->stream);
}

static void write_paragraph(const struct page *page, const char *style, const char *lead,
                            const char *text)
{
    set_style(page, style);
    fputs(lead, page->stream);
    size_t width = MIN(page->layout->width ?: MAX_PROSE_COLUMNS, MAX_PROSE_COLUMNS);
    columns_wrap(page->stream, text, columns_of(lead), width);
    set_style(page, *style ? STYLE_PLAIN : "");
}

static void write_line(const struct page *page, const char *style, const char *lead,
                       const char *text)
{
    size_t width = page->layout->width;
    AUTO_FREE char *fitted = columns_shorten(text, width ? width - columns_of(lead) : SIZE_MAX);
    set_style(page, style);
    fprintf(page->stream, "%s%s", lead, fitted);
    set_style(page, *style ? STYLE_PLAIN : "");
    fputc('\n', page->stream);
}

static void write_overview(const struct page *page, const struct overview *overview)
{
    write_line(page, STYLE_BOLD, "", overview->command);
    write_paragraph(page, "", "", overview->recording);
    bool is_whole = overview->trust.whole_weight == overview->trust.weight;
    if (*overview->wholeness)
        write_paragraph(page, is_whole ? STYLE_GOOD : "", "", overview->wholeness);
    if (overview->caveats.all.count)
        fputc('\n', page->stream);
    VECTOR_EACH(caveat, &overview->caveats.all) {
        write_paragraph(page, caveat->is_warning ? STYLE_WARNING : "",
                        caveat->is_warning ? "! " : "- ", caveat->text);
        for (const char *const *place = caveat->places; *place; place++)
            write_line(page, "", "  ", *place);
        if (caveat->is_warning && *caveat->remedy)
            write_paragraph(page, "", "  ", caveat->remedy);
    }
    if (*overview->filtering) {
        fputc('\n', page->stream);
        write_paragraph(page, "", "", overview->filtering);
    }
}

static void write_table(const struct page *page, const struct table *table, const char *footnote)
{
    fputc('\n', page->stream);
    table_write(table, page->stream, page->layout->width, page->layout->has_color);
    if (*footnote) {
        fputc('\n', page->stream);
        write_paragraph(page, STYLE_FAINT, "", footnote);
    }
}

/* Blank for nothing, which leaves the eye to the rows that matter. */
static struct figure share_of(const struct report *report, uint64_t weight)
{
    return weight ? figure_percent(weight, report->overview.weight) : (struct figure){""};
}

static struct figure unit_heading(const struct report *report)
{
    const char *unit = report->overview.unit;
    struct figure heading;
    snprintf(heading.text, sizeof heading.text, "%.*s",
             (int)columns_size(unit, sizeof heading.text / 4 - 1), unit);
    heading.text[0] = toupper((unsigned char)heading.text[0]);
    return heading;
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
    table_add(&table, (struct table_row){{{"Own"}, {"Total"}, unit_heading(report)},
                                         .name = "Function",
                                         .binary = "Binary"});
    uint64_t hidden = 0, hidden_own = 0;
    VECTOR_EACH(function, &report->flat.rows) {
        uint64_t weight = by_own ? function->own : function->total;
        if (!weight)
            break;
        if (weight < report->min_weight || table.rows.count > report->options.max_rows) {
            hidden++;
            hidden_own += function->own;
            continue;
        }
        struct table_row row = row_for(function->label, function->is_inlined, false);
        row.figures[0] = share_of(report, function->own);
        row.figures[1] = share_of(report, function->total);
        row.figures[2] = figure_count(weight);
        table_add(&table, row);
    }
    AUTO_FREE char *footnote = xformat(
        "And %s more, with %s of their own: see --limit, --min and --view.",
        figure_count(hidden).text, figure_percent(hidden_own, report->overview.weight).text);
    write_table(page, &table, hidden ? footnote : "");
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
    line.figures[0] = share_of(report, node->total);
    line.figures[1] = share_of(report, node->own);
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
    uint64_t own = 0;
    for (uint32_t i = first; i < first + count; i++) {
        own += rows->tree->nodes.items[rows->all.items[i].node].own;
        guides->sizes[i] = guides->sizes[first - 1];
    }
    AUTO_FREE char *name = xformat("… %s more frames", figure_count(count).text);
    table_add(table, (struct table_row){.figures[1] = share_of(report, own),
                                        .guides = guides_end_with(guides, guides->sizes[first], ""),
                                        .name = name,
                                        .style = STYLE_FAINT});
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
    static const struct table_row headings[REPORT_VIEWS] = {
        [REPORT_FLAT] = {{{"Total"}}, .name = "Process and thread"},
        [REPORT_TOP_DOWN] = {{{"Total"}, {"Own"}},
                             .name = "Function and callees",
                             .binary = "Binary"},
        [REPORT_CALLERS] = {{{"Share"}}, .name = "Function and callers", .binary = "Binary"},
    };
    const struct report *report = page->report;
    AUTO(table_deinit) struct table table = {0};
    table_add(&table, headings[report->options.view]);
    add_tree_rows(&table, report);
    AUTO_FREE char *footnote =
        xformat("A row with no branch mark %s the one above it. Rows under %g%% are left out: see "
                "--min and --depth.",
                report->options.view == REPORT_CALLERS ? "calls" : "is called by",
                report->options.min_percent);
    write_table(page, &table, report->options.view == REPORT_FLAT ? "" : footnote);
}

void report_write_text(FILE *stream, const struct report *report,
                       const struct report_layout *layout)
{
    struct page page = {stream, report, layout};
    write_overview(&page, &report->overview);
    if (!report->overview.weight)
        return;
    if (report->options.view != REPORT_FLAT || report->shows_tasks)
        write_tree(&page);
    if (report->options.view == REPORT_FLAT)
        write_flat(&page);
}
