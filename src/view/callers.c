#include "view/callers.h"

#include "view/costs.h"
#include "view/outline.h"

struct callers {
    struct pane pane;
    struct outline outlines[2]; /* by direction */
    enum branching focus;
    bool is_on_function; /* the cursor is, and not in the outline that has the focus */
    unsigned version;
    uint32_t function; /* its label, or SCENE_NONE */
    VECTOR(struct label) earlier;
};

static void catch_up(struct callers *callers, struct scene *scene)
{
    const struct label *chosen = scene_chosen(scene);
    uint32_t function = chosen ? scene_find_label(scene, chosen) : SCENE_NONE;
    if (callers->version == scene->version && callers->function == function)
        return;
    uint64_t old_key = callers->outlines->branches.all.count
                           ? callers->outlines->branches.all.items[TREE_ROOT].key
                           : 0;
    callers->version = scene->version;
    callers->function = function;
    if (function == SCENE_NONE)
        return;
    outline_start(&callers->outlines[TO_CALLERS], scene, TO_CALLERS, function);
    outline_start(&callers->outlines[TO_CALLEES], scene, TO_CALLEES, function);
    callers->is_on_function |= callers->outlines->branches.all.items[TREE_ROOT].key != old_key ||
                               !callers->outlines[callers->focus].rows.count;
}

static void draw(struct pane *pane, struct scene *scene, struct area area)
{
    struct callers *callers = (struct callers *)pane;
    catch_up(callers, scene);
    if (callers->function == SCENE_NONE) {
        struct pen pen = pen_at(area, 1);
        pen_format(&pen, LOOK_PLAIN, " No stack here has %s. Search for a function with /.",
                   scene->function.title ?: "a function");
        return;
    }
    struct outline *above = &callers->outlines[TO_CALLERS], *below = &callers->outlines[TO_CALLEES];
    int room = MAX(area.height - 5, 0);
    int upper = MIN((int)above->rows.count, MAX(room / 2, room - (int)below->rows.count));
    bool is_in_outline = !callers->is_on_function;
    outline_draw(above, scene, area_take_top(&area, upper + 1), "Called by",
                 is_in_outline && callers->focus == TO_CALLERS);
    struct list middle = {.count = 1, .area = area_take_top(&area, 3)};
    area_take_top(&middle.area, 1);
    const struct branch *root = &below->branches.all.items[TREE_ROOT];
    costs_write_summary(list_pen(&middle, 0, callers->is_on_function), scene,
                        branches_label(&below->branches, TREE_ROOT), root->self, root->total);
    outline_draw(below, scene, area, below->rows.count ? "Calls" : "Calls nothing that was seen",
                 is_in_outline && callers->focus == TO_CALLEES);
}

static const struct label *pointed(struct pane *pane)
{
    struct callers *callers = (struct callers *)pane;
    const struct outline *outline = &callers->outlines[callers->focus];
    if (callers->function == SCENE_NONE)
        return NULL;
    return branches_label(&outline->branches,
                          callers->is_on_function ? TREE_ROOT : outline_cursor(outline));
}

static void enter(struct callers *callers, enum branching side)
{
    callers->focus = side;
    callers->is_on_function = !callers->outlines[side].rows.count;
}

/* The cursor passes from the callers over the function to the callees. Returns whether it did. */
static bool cross(struct callers *callers, struct key key)
{
    const struct list *list = &callers->outlines[callers->focus].list;
    long step = key_is_of_mouse(key) ? 0 : list_step_of(key, 2);
    bool leaves = callers->focus == TO_CALLERS ? step > 0 && list->cursor + 1 >= list->count
                                               : step < 0 && list->cursor == 0;
    if (key.code == PRESS_TAB)
        enter(callers, callers->focus == TO_CALLERS ? TO_CALLEES : TO_CALLERS);
    else if (callers->is_on_function && step)
        enter(callers, step < 0 ? TO_CALLERS : TO_CALLEES);
    else if (leaves)
        callers->is_on_function = true;
    else
        return false;
    return true;
}

static enum pane_reply press(struct pane *pane, struct scene *scene, struct key key)
{
    struct callers *callers = (struct callers *)pane;
    if (key.code == PRESS_BACKSPACE && callers->earlier.count) {
        scene_choose(scene, &callers->earlier.items[--callers->earlier.count]);
        return PANE_HANDLED;
    }
    if (callers->function == SCENE_NONE)
        return PANE_IGNORED;
    if (cross(callers, key))
        return PANE_HANDLED;
    for (enum branching side = TO_CALLEES; side <= TO_CALLERS; side++)
        if (area_holds(callers->outlines[side].list.area, key))
            enter(callers, side);
    if (callers->is_on_function)
        return key.code == PRESS_ENTER ? PANE_OPENS_SOURCE : PANE_IGNORED;
    enum list_reply reply = outline_press(&callers->outlines[callers->focus], key);
    if (reply != LIST_CHOSEN)
        return reply ? PANE_HANDLED : PANE_IGNORED;
    vector_push(&callers->earlier, scene->function);
    return PANE_OPENS_CALLERS;
}

static void deinit(struct pane *pane)
{
    struct callers *callers = (struct callers *)pane;
    outline_deinit(&callers->outlines[TO_CALLEES]);
    outline_deinit(&callers->outlines[TO_CALLERS]);
    vector_deinit(&callers->earlier);
}

struct pane *callers_pane(void)
{
    struct callers *callers = xmalloc(sizeof *callers);
    *callers = (struct callers){{"Enter\tgo there\tBksp\tback\t→←\topen, close\ts\tsource", draw,
                                 press, pointed, NULL, deinit}};
    return &callers->pane;
}
