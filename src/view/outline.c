#include "view/outline.h"

#include "view/costs.h"

enum { BAR_WIDTH = 8, COUNT_WIDTH = 13, HEAVY_FRACTION = 5, NOTABLE_FRACTION = 20 };

static const struct branch *branch_of(const struct outline *outline, uint32_t number)
{
    return &outline->branches.all.items[number];
}

static bool is_open(const struct outline *outline, uint32_t number)
{
    const struct branch *branch = branch_of(outline, number);
    uint32_t decided = map_get(&outline->is_open, branch->key);
    if (decided != MAP_ABSENT)
        return decided;
    return outline->opens_heavy &&
           branch->total > branch_of(outline, TREE_ROOT)->total / HEAVY_FRACTION;
}

static void list_rows(struct outline *outline)
{
    AUTO_VECTOR(uint32_t) waiting = {0};
    outline->rows.count = 0;
    vector_push(&waiting, TREE_ROOT);
    while (waiting.count) {
        uint32_t number = waiting.items[--waiting.count];
        if (number != TREE_ROOT && branch_of(outline, number)->key == outline->cursor_key)
            list_jump(&outline->list, outline->rows.count);
        if (number != TREE_ROOT)
            vector_push(&outline->rows, number);
        if (number != TREE_ROOT && !is_open(outline, number))
            continue;
        const struct branch *branch = branches_grow(&outline->branches, number);
        for (uint32_t i = branch->child_count; i--;)
            vector_push(&waiting, branch->first_child + i);
    }
    list_place(&outline->list, outline->list.area, outline->rows.count);
}

void outline_start(struct outline *outline, struct scene *scene, enum branching direction,
                   uint32_t function)
{
    branches_deinit(&outline->branches);
    branches_init(&outline->branches, &scene->slice.tree, direction, function);
    outline->opens_heavy = direction == TO_CALLEES && function == BRANCHES_OF_ALL;
    outline->list.cursor = 0;
    list_rows(outline);
}

void outline_deinit(struct outline *outline)
{
    branches_deinit(&outline->branches);
    vector_deinit(&outline->rows);
    map_deinit(&outline->is_open);
}

/* Deep rows move to the left together, so that their names keep some room. */
static uint32_t hidden_depth(const struct outline *outline)
{
    uint32_t least = UINT32_MAX, depth = branch_of(outline, outline_cursor(outline))->depth;
    LIST_EACH_SHOWN(row, &outline->list)
    least = MIN(least, branch_of(outline, outline->rows.items[row])->depth);
    return MAX(least, depth - MIN(depth, (uint32_t)outline->list.area.width / 4));
}

static bool counts_calls(const struct scene *scene)
{
    return scene_metric(scene)->quantity == QUANTITY_CALLS;
}

/* Of the leaves of all stacks, it is the same as the total. */
static bool shows_self(const struct outline *outline)
{
    return outline->branches.direction == TO_CALLEES ||
           outline->branches.function != BRANCHES_OF_ALL;
}

static void draw_row(struct outline *outline, struct scene *scene, struct pen pen, uint32_t number,
                     uint32_t hidden)
{
    const struct branch *branch = branches_grow(&outline->branches, number);
    uint64_t whole = slice_weight(&scene->slice);
    int width = pen_room(&pen);
    pen_bar(&pen, LOOK_WARNING, BAR_WIDTH,
            (double)branch->total / (double)branch_of(outline, TREE_ROOT)->total);
    costs_write_share(&pen, branch->total, whole);
    if (counts_calls(scene))
        pen_figure(&pen, LOOK_PLAIN, COUNT_WIDTH, figure_count(branch->self).text);
    else if (shows_self(outline))
        costs_write_share(&pen, branch->self, whole);
    int indent = MIN((int)branch->depth - (int)hidden, width / 3);
    pen_format(&pen, LOOK_FAINT, "%s%*s%s ", indent < 0 ? "←" : " ", MAX(indent, 0), "",
               !branch->child_count       ? " "
               : is_open(outline, number) ? "▾"
                                          : "▸");
    costs_write_name(&pen, branches_label(&outline->branches, number), branch->is_inlined,
                     search_has(scene_search(scene), branch->label), costs_place_width(width));
}

void outline_draw(struct outline *outline, struct scene *scene, struct area area,
                  const char *heading, bool has_focus)
{
    struct pen pen = pen_at(area_take_top(&area, 1), 0);
    pen.look = LOOK_UNDERLINED;
    pen_figure(&pen, LOOK_PLAIN, BAR_WIDTH + COSTS_SHARE_WIDTH, "Total");
    if (counts_calls(scene))
        pen_figure(&pen, LOOK_PLAIN, COUNT_WIDTH, "Calls");
    else if (shows_self(outline))
        pen_figure(&pen, LOOK_PLAIN, COSTS_SHARE_WIDTH, "Self");
    pen_format(&pen, LOOK_BOLD, "   %s", heading);
    pen_fill(&pen, LOOK_PLAIN, " ");
    list_place(&outline->list, area, outline->rows.count);
    uint32_t hidden = hidden_depth(outline);
    LIST_EACH_SHOWN(row, &outline->list)
    draw_row(outline, scene, list_pen(&outline->list, row, has_focus), outline->rows.items[row],
             hidden);
}

void outline_reveal(struct outline *outline, uint32_t branch)
{
    outline->cursor_key = branch_of(outline, branch)->key;
    while ((branch = branch_of(outline, branch)->parent) != TREE_ROOT)
        map_set(&outline->is_open, branch_of(outline, branch)->key, true);
    list_rows(outline);
}

static void open_notable(struct outline *outline, uint32_t top)
{
    AUTO_VECTOR(uint32_t) waiting = {0};
    vector_push(&waiting, top);
    while (waiting.count) {
        const struct branch *branch =
            branches_grow(&outline->branches, waiting.items[--waiting.count]);
        map_set(&outline->is_open, branch->key, true);
        for (uint32_t i = branch->first_child; i < branch->first_child + branch->child_count; i++)
            if (branch_of(outline, i)->total > branch_of(outline, top)->total / NOTABLE_FRACTION)
                vector_push(&waiting, i);
    }
}

enum list_reply outline_press(struct outline *outline, struct key key)
{
    if (!outline->rows.count)
        return LIST_IGNORED;
    uint32_t number = outline_cursor(outline);
    struct branch branch = *branches_grow(&outline->branches, number);
    bool shows_children = branch.child_count && is_open(outline, number);
    enum list_reply reply = list_press(&outline->list, key);
    bool toggles = key.code == (shows_children ? PRESS_LEFT : PRESS_RIGHT) ||
                   (key.code == PRESS_CLICK && reply == LIST_CHOSEN);
    if (toggles)
        map_set(&outline->is_open, branch.key, !shows_children);
    else if (reply != LIST_IGNORED)
        number = outline_cursor(outline);
    else if (key.code == PRESS_RIGHT)
        number = branch.first_child;
    else if (key.code == PRESS_LEFT)
        number = branch.parent ?: number;
    else if (key.code == '*')
        open_notable(outline, number);
    else
        return LIST_IGNORED;
    outline->cursor_key = branch_of(outline, number)->key;
    if (reply != LIST_MOVED)
        list_rows(outline);
    return key.code == PRESS_ENTER ? LIST_CHOSEN : LIST_MOVED;
}
