#include "view/flame.h"

#include "view/costs.h"
#include "view/list.h"

enum { CONTEXT_ROWS = 2, LEAST_WIDTH = 2 };

struct box {
    uint32_t branch;
    int x, width;
    double start; /* the weight to its left */
    bool is_widened;
};

struct flame {
    struct pane pane;
    enum branching direction;
    struct branches branches;
    unsigned version;
    struct trail zoom_trail, cursor_trail;
    uint32_t zoom, cursor;
    long top;                 /* the depth of the first row */
    bool is_steered;          /* the user has moved, so the graph no longer chooses where to look */
    struct area area;         /* of the boxes */
    VECTOR(struct box) boxes; /* row by row, from the root to below the screen */
};

static const struct branch *branch_of(const struct flame *flame, uint32_t number)
{
    return &flame->branches.all.items[number];
}

static int column_of(const struct flame *flame, double weight)
{
    return (int)(weight * flame->area.width / (double)branch_of(flame, flame->zoom)->total + 0.5);
}

static bool leads_to_cursor(const struct flame *flame, uint32_t number)
{
    const struct branch *branch = branch_of(flame, number);
    return branch->depth <= flame->cursor_trail.keys.count &&
           flame->cursor_trail.keys.items[branch->depth - 1] == branch->key;
}

static bool is_broken(const struct flame *flame, uint32_t number)
{
    return branches_label(&flame->branches, number)->kind == LABEL_BROKEN;
}

/* The cursor and the reasons for broken stacks get a column, however little they weigh. */
static void add_children(struct flame *flame, struct box parent)
{
    const struct branch *branch = branches_grow(&flame->branches, parent.branch);
    double start = parent.start;
    for (uint32_t i = branch->first_child; i < branch->first_child + branch->child_count; i++) {
        double total = (double)branch_of(flame, i)->total;
        int x = column_of(flame, start), width = column_of(flame, start + total) - x;
        if (width && column_of(flame, total * 2) >= LEAST_WIDTH)
            vector_push(&flame->boxes, (struct box){i, x, width, start});
        else if (leads_to_cursor(flame, i) || is_broken(flame, i))
            vector_push(&flame->boxes,
                        (struct box){i, MIN(x, parent.x + parent.width - 1), 1, start, true});
        start += total;
    }
}

static void lay_out(struct flame *flame)
{
    size_t count = branch_of(flame, flame->zoom)->depth + 1;
    flame->boxes.count = 0;
    vector_fill_to(&flame->boxes, count);
    for (uint32_t number = flame->zoom; count--; number = branch_of(flame, number)->parent)
        flame->boxes.items[count] = (struct box){number, 0, flame->area.width};
    long last_depth = MAX(flame->top, branch_of(flame, flame->cursor)->depth) + flame->area.height;
    for (size_t i = flame->boxes.count - 1; i < flame->boxes.count; i++)
        if (branch_of(flame, flame->boxes.items[i].branch)->depth < last_depth)
            add_children(flame, flame->boxes.items[i]);
}

static const struct box *box_of(const struct flame *flame, uint32_t branch)
{
    VECTOR_EACH(box, &flame->boxes)
        if (box->branch == branch)
            return box;
    return NULL;
}

static void scroll_to(struct flame *flame, uint32_t branch)
{
    flame->top = MAX((long)branch_of(flame, branch)->depth - CONTEXT_ROWS, 0);
}

/* The frames that nearly all stacks start with would fill a small screen. */
static void skip_trunk(struct flame *flame)
{
    uint64_t total = branch_of(flame, TREE_ROOT)->total, most = total - total / 8;
    flame->cursor = TREE_ROOT;
    while (flame->direction == TO_CALLEES) {
        const struct branch *branch = branches_grow(&flame->branches, flame->cursor);
        if (!branch->child_count || branch_of(flame, branch->first_child)->total < most)
            break;
        flame->cursor = branch->first_child;
    }
    long depth = branch_of(flame, flame->cursor)->depth;
    flame->top = MAX(depth - flame->area.height / 3, 0);
    lay_out(flame);
    long rows = branch_of(flame, vector_last(&flame->boxes)->branch)->depth + 1;
    flame->top = MIN(flame->top, MAX(rows - flame->area.height, 0));
}

static void catch_up(struct flame *flame, struct scene *scene)
{
    if (flame->version != scene->version) {
        flame->version = scene->version;
        branches_deinit(&flame->branches);
        branches_init(&flame->branches, &scene->slice.tree, flame->direction, BRANCHES_OF_ALL);
        flame->zoom = trail_follow(&flame->zoom_trail, &flame->branches);
        flame->cursor = trail_follow(&flame->cursor_trail, &flame->branches);
    }
    if (!flame->is_steered)
        skip_trunk(flame);
    lay_out(flame);
    while (!box_of(flame, flame->cursor))
        flame->cursor = branch_of(flame, flame->cursor)->parent;
    long depth = branch_of(flame, flame->cursor)->depth, margin = flame->area.height / 4;
    flame->top = MAX(MIN(flame->top, depth), depth + margin - MAX(flame->area.height, 1) + 1);
}

static enum tint tint_of(const struct label *label)
{
    if (label->kind == LABEL_BROKEN)
        return TINT_BROKEN;
    if (label->kind == LABEL_KERNEL)
        return TINT_KERNEL;
    if (label->kind == LABEL_TASK || label->is_state)
        return TINT_STATE;
    if (label->language)
        return TINT_LANGUAGE;
    bool is_library = strstr(label->place, ".so");
    return TINT_NATIVE + (is_library ? 1 + hash_text(label->place) % 2 : 0);
}

/* What is too thin for boxes shows as a haze, so that it is not taken for self cost. */
static void draw_haze(const struct flame *flame, const struct box *box)
{
    const struct branch *branch = branch_of(flame, box->branch);
    long row = branch->depth + 1 - flame->top;
    if (branch->depth < branch_of(flame, flame->zoom)->depth || row < 0 ||
        row >= flame->area.height)
        return;
    double end = box->start;
    for (uint32_t i = 0; i < branch->child_count; i++)
        end += (double)branch_of(flame, branch->first_child + i)->total;
    struct pen pen = pen_at(flame->area, row);
    pen.x += box->x;
    pen.end = MIN(pen.end, flame->area.x + column_of(flame, end));
    pen_fill(&pen, LOOK_FAINT, "░");
}

static void draw_box(const struct flame *flame, const struct search *search, const struct box *box)
{
    const struct branch *branch = branch_of(flame, box->branch);
    const struct label *label = branches_label(&flame->branches, box->branch);
    long row = branch->depth - flame->top;
    if (row < 0 || row >= flame->area.height)
        return;
    bool is_above_zoom = branch->depth < branch_of(flame, flame->zoom)->depth;
    enum tint tint = box->branch == flame->cursor        ? TINT_CURSOR
                     : search_has(search, branch->label) ? TINT_MATCH
                     : is_above_zoom                     ? TINT_STATE
                                                         : tint_of(label);
    paint_box((struct area){flame->area.x + box->x, flame->area.y + row, box->width, 1}, tint,
              hash_text(label->name) >> 8, branch->is_inlined ? LOOK_ITALIC : LOOK_PLAIN,
              label->title);
}

static void draw(struct pane *pane, struct scene *scene, struct area area)
{
    struct flame *flame = (struct flame *)pane;
    struct pen summary = pen_at(area_take_bottom(&area, 1), 0);
    flame->area = area;
    catch_up(flame, scene);
    VECTOR_EACH(box, &flame->boxes)
        draw_haze(flame, box);
    VECTOR_EACH(box, &flame->boxes)
        draw_box(flame, scene_search(scene), box);
    draw_box(flame, scene_search(scene), box_of(flame, flame->cursor));
    long last_depth = branch_of(flame, vector_last(&flame->boxes)->branch)->depth;
    if (flame->top)
        pen_format(&summary, LOOK_ACCENT, "↑%ld ", flame->top);
    if (last_depth >= flame->top + area.height)
        pen_write(&summary, LOOK_ACCENT, "↓ ");
    const struct branch *branch = branch_of(flame, flame->cursor);
    bool has_self = flame->direction == TO_CALLEES || branch->depth == 1;
    costs_write_summary(summary, scene, branches_label(&flame->branches, flame->cursor),
                        has_self ? branch->self : COSTS_NO_SELF, branch->total);
}

static enum pane_reply steer(struct flame *flame, uint32_t zoom, uint32_t cursor)
{
    if (zoom != flame->zoom)
        scroll_to(flame, zoom == TREE_ROOT ? cursor : zoom);
    flame->zoom = zoom;
    flame->cursor = cursor;
    flame->is_steered = true;
    trail_set(&flame->zoom_trail, &flame->branches, zoom);
    trail_set(&flame->cursor_trail, &flame->branches, cursor);
    return PANE_HANDLED;
}

/* Past the last box of a row, the cursor goes on through the siblings that are too thin for one. */
static uint32_t beside(const struct flame *flame, int side)
{
    const struct box *box = box_of(flame, flame->cursor);
    const struct branch *branch = branch_of(flame, flame->cursor);
    if (branch->depth <= branch_of(flame, flame->zoom)->depth)
        return flame->cursor;
    const struct branch *parent = branch_of(flame, branch->parent);
    uint32_t sibling = flame->cursor + side;
    bool has_sibling = sibling - parent->first_child < parent->child_count;
    size_t next = box - flame->boxes.items + side;
    bool has_neighbour = next < flame->boxes.count &&
                         branch_of(flame, flame->boxes.items[next].branch)->depth == branch->depth;
    if (has_sibling && (!has_neighbour || (box->is_widened && !is_broken(flame, flame->cursor))))
        return sibling;
    return has_neighbour ? flame->boxes.items[next].branch : flame->cursor;
}

/* Down leads to the heaviest callee. */
static uint32_t along(struct flame *flame, long step)
{
    uint32_t number = flame->cursor;
    for (; step < 0 && number != TREE_ROOT; step++)
        number = branch_of(flame, number)->parent;
    for (; step > 0; step--) {
        const struct branch *branch = branches_grow(&flame->branches, number);
        if (branch->depth < branch_of(flame, flame->zoom)->depth)
            number = flame->boxes.items[branch->depth + 1].branch;
        else if (branch->child_count)
            number = branch->first_child;
        else
            break;
    }
    return number;
}

static enum pane_reply click(struct flame *flame, struct key key)
{
    VECTOR_EACH(box, &flame->boxes) {
        long row = branch_of(flame, box->branch)->depth - flame->top;
        struct area place = {flame->area.x + box->x, flame->area.y + row, box->width, 1};
        if (area_holds(flame->area, key) && area_holds(place, key))
            return steer(flame, box->branch, box->branch);
    }
    return PANE_IGNORED;
}

/* To the nearest caller that is wider. */
static enum pane_reply zoom_out(struct flame *flame)
{
    uint32_t wider = flame->zoom;
    while (wider != TREE_ROOT &&
           branch_of(flame, wider)->total == branch_of(flame, flame->zoom)->total)
        wider = branch_of(flame, wider)->parent;
    return steer(flame, wider, flame->cursor);
}

static enum pane_reply press(struct pane *pane, struct scene *scene, struct key key)
{
    (void)scene;
    struct flame *flame = (struct flame *)pane;
    long step = list_step_of(key, flame->area.height);
    if (step)
        return steer(flame, flame->zoom, along(flame, step));
    switch (key.code) {
    case PRESS_LEFT:
    case PRESS_RIGHT:
        return steer(flame, flame->zoom, beside(flame, key.code == PRESS_LEFT ? -1 : 1));
    case PRESS_ENTER:
        return steer(flame, flame->cursor, flame->cursor);
    case PRESS_BACKSPACE:
        return zoom_out(flame);
    case PRESS_ESCAPE:
        return flame->zoom_trail.keys.count ? steer(flame, TREE_ROOT, flame->cursor) : PANE_IGNORED;
    case PRESS_CLICK:
        return click(flame, key);
    default:
        return PANE_IGNORED;
    }
}

static const struct label *pointed(struct pane *pane)
{
    struct flame *flame = (struct flame *)pane;
    return branches_label(&flame->branches, flame->cursor);
}

/* Zooms no further than it takes to read the name. */
static void go_to_match(struct pane *pane, struct scene *scene)
{
    enum { LEAST_FRACTION = 8 };
    struct flame *flame = (struct flame *)pane;
    uint32_t match =
                 branches_find(&flame->branches, scene_search(scene)->matches, scene->match_rank),
             zoom = match;
    if (match == TREE_ROOT) {
        scene_tell(scene, "No match has any self cost; 1 shows where they are");
        return;
    }
    while (zoom != TREE_ROOT &&
           branch_of(flame, branch_of(flame, zoom)->parent)->total / LEAST_FRACTION <=
               branch_of(flame, match)->total)
        zoom = branch_of(flame, zoom)->parent;
    steer(flame, zoom, match);
    flame->top = MAX((long)branch_of(flame, match)->depth - flame->area.height / 2, 0);
}

static void deinit(struct pane *pane)
{
    struct flame *flame = (struct flame *)pane;
    branches_deinit(&flame->branches);
    vector_deinit(&flame->zoom_trail.keys);
    vector_deinit(&flame->cursor_trail.keys);
    vector_deinit(&flame->boxes);
}

struct pane *flame_pane(enum branching direction)
{
    struct flame *flame = xmalloc(sizeof *flame);
    *flame = (struct flame){{"Enter\tzoom\tEsc\tback\tc\tcallers\ts\tsource", draw, press, pointed,
                             go_to_match, deinit},
                            direction};
    return &flame->pane;
}
