#include "export/report_tree.h"

#include "base/buffer.h"
#include "export/report_figures.h"

enum { CHAIN_END_ROWS = 10 }; /* kept at each end of a long run of calls that does not branch */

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

void report_tree_init(struct report_tree *tree, const struct report *report)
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

void report_tree_deinit(struct report_tree *tree)
{
    report_rows_deinit(&tree->rows);
    vector_deinit(&tree->lines);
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

    struct table_row line = report_label_row(tree_label(rows->tree, row->node),
                                             tree_is_inlined(node), node->traits & TREE_RECURSIVE);
    const struct tally *tally = tree_tally(rows->tree, row->node);
    report_figures(&line, report, report_tree_view(report),
                   &(struct report_amounts){node->own, node->total, *tally});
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
        amounts.own += rows->tree->nodes.items[node].own;
        if (report->options.view == REPORT_TOP_DOWN)
            tally_add(&amounts.tally, tree_tally(rows->tree, node), 0);
        guides->sizes[i] = guides->sizes[first - 1];
    }
    AUTO_FREE char *name = xformat("… %s more frames", figure_count(count).text);
    struct table_row row = {.guides = guides_end_with(guides, guides->sizes[first], ""),
                            .name = name,
                            .style = STYLE_FAINT};
    report_figures(&row, report, report_tree_view(report), &amounts);
    table_add(table, row);
}

void report_tree_add_rows(const struct report_tree *tree, struct table *table)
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

uint64_t report_tree_size(const struct report_tree *tree)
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
