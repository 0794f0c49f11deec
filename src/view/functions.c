#include "view/functions.h"

#include "analysis/tree/branches.h"
#include "export/report/prose.h"
#include "view/costs.h"
#include "view/list.h"

enum { BAR_WIDTH = 8, AMOUNT_WIDTH = 9, CALLS_WIDTH = 13 };

struct table {
    struct pane pane;
    struct list list;
    VECTOR(const struct flat_row *) rows;
    uint64_t cursor_key; /* of its label; 0 keeps the cursor on the first row */
    struct area heading;
};

struct totals {
    struct table table;
    enum grouping grouping;
    struct filter filter; /* borrows the patterns of the scene's */
    struct slice slice;
    struct flat flat;
    unsigned version;
};

static const struct label *pointed(struct pane *pane)
{
    struct table *table = (struct table *)pane;
    return table->rows.count ? table->rows.items[table->list.cursor]->label : NULL;
}

static void list_rows(struct table *table, const struct flat *flat, const struct labels *labels,
                      const struct search *search)
{
    table->rows.count = 0;
    if (!table->cursor_key)
        table->list.cursor = 0;
    VECTOR_EACH(row, &flat->rows)
        if (!search->matches || search->matches[row->label - labels->all.items])
            vector_push(&table->rows, row);
    if (!table->cursor_key || (table->list.cursor < table->rows.count &&
                               label_key(pointed(&table->pane)) == table->cursor_key))
        return;
    table->list.cursor = 0;
    VECTOR_EACH(row, &table->rows)
        if (label_key((*row)->label) == table->cursor_key)
            list_jump(&table->list, row - table->rows.items);
}

static void draw_heading(struct pen pen, const struct scene *scene,
                         const struct selection *selection)
{
    bool is_by_self = scene->order == FLAT_BY_SELF;
    struct pen place = pen_split(&pen, costs_place_width(pen_room(&pen)));
    pen.look = place.look = LOOK_UNDERLINED;
    pen_figure(&pen, is_by_self ? LOOK_BOLD : LOOK_PLAIN, BAR_WIDTH + COSTS_SHARE_WIDTH,
               is_by_self ? "▾Self" : "Self");
    pen_figure(&pen, is_by_self ? LOOK_PLAIN : LOOK_BOLD, COSTS_SHARE_WIDTH,
               is_by_self ? "Total" : "▾Total");
    if (profile_counts_calls(scene->profile))
        pen_figure(&pen, LOOK_PLAIN, CALLS_WIDTH, "Calls");
    else
        pen_figure(&pen, LOOK_PLAIN, AMOUNT_WIDTH, "Amount");
    if (profile_times_calls(scene->profile))
        pen_figure(&pen, LOOK_PLAIN, AMOUNT_WIDTH, "Per call");
    pen_format(&pen, LOOK_PLAIN, " %s", prose_subject_heading(selection));
    pen_fill(&pen, LOOK_PLAIN, " ");
    pen_format(&place, LOOK_PLAIN, " %s", prose_place_heading(selection));
    pen_fill(&place, LOOK_PLAIN, " ");
}

static uint64_t sorted_weight(const struct scene *scene, const struct flat_row *row)
{
    return scene->order == FLAT_BY_SELF ? row->self : row->total;
}

static void draw_row(struct pen pen, const struct scene *scene, const struct flat_row *row,
                     uint64_t heaviest)
{
    const struct tally *tally = &row->tally;
    uint64_t whole = slice_weight(&scene->slice), weight = sorted_weight(scene, row);
    int place_width = costs_place_width(pen_room(&pen));
    pen_bar(&pen, LOOK_WARNING, BAR_WIDTH, (double)weight / (double)MAX(heaviest, 1));
    costs_write_share(&pen, row->self, whole);
    costs_write_share(&pen, row->total, whole);
    if (profile_counts_calls(scene->profile))
        pen_figure(&pen, LOOK_PLAIN, CALLS_WIDTH, figure_count(tally->calls).text);
    else
        pen_figure(&pen, LOOK_FAINT, AMOUNT_WIDTH, weight ? scene_amount(scene, weight).text : "");
    if (profile_times_calls(scene->profile))
        pen_figure(&pen, LOOK_PLAIN, AMOUNT_WIDTH,
                   tally->calls && tally->total_ns
                       ? figure_mean_duration(tally->total_ns, tally->calls).text
                       : "");
    pen_write(&pen, LOOK_PLAIN, " ");
    costs_write_name(&pen, row->label, row->is_inlined, false, place_width);
}

static void draw_table(struct table *table, struct scene *scene, struct area area,
                       const struct selection *selection)
{
    table->heading = area_take_top(&area, 1);
    draw_heading(pen_at(table->heading, 0), scene, selection);
    struct pen summary = pen_at(area_take_bottom(&area, 1), 0);
    list_place(&table->list, area, table->rows.count);
    if (!table->rows.count)
        return;
    LIST_EACH_SHOWN(row, &table->list)
    draw_row(list_pen(&table->list, row, true), scene, table->rows.items[row],
             sorted_weight(scene, table->rows.items[0]));
    const struct flat_row *row = table->rows.items[table->list.cursor];
    costs_write_summary(summary, scene, row->label, row->self, row->total);
}

static void draw_functions(struct pane *pane, struct scene *scene, struct area area)
{
    struct table *table = (struct table *)pane;
    list_rows(table, scene_functions(scene), &scene->slice.labels, scene_search(scene));
    draw_table(table, scene, area, slice_selection(&scene->slice));
}

static enum pane_reply press_functions(struct pane *pane, struct scene *scene, struct key key)
{
    struct table *table = (struct table *)pane;
    bool clicks_heading = key.code == PRESS_CLICK && area_holds(table->heading, key);
    if (clicks_heading || key.code == PRESS_LEFT || key.code == PRESS_RIGHT) {
        bool is_self =
            clicks_heading ? key.x <= BAR_WIDTH + COSTS_SHARE_WIDTH : key.code == PRESS_LEFT;
        scene_sort_functions(scene, is_self ? FLAT_BY_SELF : FLAT_BY_TOTAL);
        table->cursor_key = 0;
        return PANE_HANDLED;
    }
    enum list_reply reply = list_press(&table->list, key);
    if (reply == LIST_MOVED)
        table->cursor_key = table->list.cursor ? label_key(pointed(pane)) : 0;
    return reply == LIST_CHOSEN ? PANE_OPENS_CALLERS : reply ? PANE_HANDLED : PANE_IGNORED;
}

static void go_to_match(struct pane *pane, struct scene *scene)
{
    struct table *table = (struct table *)pane;
    size_t row = table->rows.count ? rank_among(scene->match_rank, table->rows.count) : 0;
    table->cursor_key = row ? label_key(table->rows.items[row]->label) : 0;
}

static void deinit_functions(struct pane *pane)
{
    vector_deinit(&((struct table *)pane)->rows);
}

struct pane *functions_pane(void)
{
    struct table *table = xmalloc(sizeof *table);
    *table = (struct table){{"Enter\tcallers\ts\tsource\t←→\tsort\tx\tleave out", draw_functions,
                             press_functions, pointed, go_to_match, deinit_functions}};
    return &table->pane;
}

static void catch_up(struct totals *totals, struct scene *scene)
{
    if (totals->version == scene->version)
        return;
    totals->version = scene->version;
    flat_deinit(&totals->flat);
    slice_deinit(&totals->slice);
    totals->filter = scene->filter;
    totals->filter.grouping = totals->grouping;
    struct error *error = slice_update(&totals->slice, scene->profile, &totals->filter);
    if (error) { /* only lines can be lacking */
        scene_tell(scene, "%s", error->message);
        totals->filter.grouping = totals->grouping = GROUP_BY_BINARY;
        error_free(slice_update(&totals->slice, scene->profile, &totals->filter));
    }
    error_free(error);
    slice_list_functions(&totals->slice, &totals->flat, scene->order);
}

static void draw_totals(struct pane *pane, struct scene *scene, struct area area)
{
    struct totals *totals = (struct totals *)pane;
    catch_up(totals, scene);
    flat_sort(&totals->flat, scene->order);
    AUTO(search_deinit) struct search search;
    search_init(&search, scene->query.text, &totals->slice.tree);
    list_rows(&totals->table, &totals->flat, &totals->slice.labels, &search);
    draw_table(&totals->table, scene, area, slice_selection(&totals->slice));
}

static enum pane_reply press_totals(struct pane *pane, struct scene *scene, struct key key)
{
    struct totals *totals = (struct totals *)pane;
    if (key.code == PRESS_TAB || key.code == 'g' || key.code == '8') {
        totals->grouping = totals->grouping == GROUP_BY_LINE ? GROUP_BY_BINARY : GROUP_BY_LINE;
        totals->version = totals->table.cursor_key = 0;
        return PANE_HANDLED;
    }
    enum pane_reply reply = press_functions(pane, scene, key);
    if (reply != PANE_OPENS_CALLERS)
        return reply;
    if (totals->grouping == GROUP_BY_LINE)
        return PANE_OPENS_SOURCE;
    scene_set_pattern(scene, FILTER_BINARY, pointed(pane)->binary, false);
    return PANE_OPENS_FUNCTIONS;
}

static void deinit_totals(struct pane *pane)
{
    struct totals *totals = (struct totals *)pane;
    deinit_functions(pane);
    flat_deinit(&totals->flat);
    slice_deinit(&totals->slice);
}

struct pane *totals_pane(void)
{
    struct totals *totals = xmalloc(sizeof *totals);
    *totals = (struct totals){{{"Tab\tbinaries or lines\tEnter\topen\t←→\tsort", draw_totals,
                                press_totals, pointed, go_to_match, deinit_totals}},
                              GROUP_BY_BINARY};
    return &totals->table.pane;
}
