#include "view/call_tree.h"

#include "view/costs.h"
#include "view/outline.h"

struct call_tree {
    struct pane pane;
    enum branching direction;
    struct outline outlines[2]; /* by direction */
    unsigned versions[2];
};

static struct outline *outline_of(struct pane *pane)
{
    struct call_tree *tree = (struct call_tree *)pane;
    return &tree->outlines[tree->direction];
}

static const struct label *pointed(struct pane *pane)
{
    struct outline *outline = outline_of(pane);
    return branches_label(&outline->branches, outline_cursor(outline));
}

static void draw(struct pane *pane, struct scene *scene, struct area area)
{
    struct call_tree *tree = (struct call_tree *)pane;
    struct outline *outline = outline_of(pane);
    if (tree->versions[tree->direction] != scene->version)
        outline_start(outline, scene, tree->direction, BRANCHES_OF_ALL);
    tree->versions[tree->direction] = scene->version;
    struct pen summary = pen_at(area_take_bottom(&area, 1), 0);
    bool is_top_down = tree->direction == TO_CALLEES;
    outline_draw(outline, scene, area,
                 is_top_down ? "Functions, above what they call" : "What ran, above its callers",
                 true);
    const struct branch *branch = &outline->branches.all.items[outline_cursor(outline)];
    costs_write_summary(summary, scene, pointed(pane),
                        is_top_down || branch->depth == 1 ? branch->self : COSTS_NO_SELF,
                        branch->total);
}

static enum pane_reply press(struct pane *pane, struct scene *scene, struct key key)
{
    (void)scene;
    struct call_tree *tree = (struct call_tree *)pane;
    if (key.code == 'i') {
        tree->direction = tree->direction == TO_CALLEES ? TO_CALLERS : TO_CALLEES;
        return PANE_HANDLED;
    }
    enum list_reply reply = outline_press(outline_of(pane), key);
    return reply == LIST_CHOSEN ? PANE_OPENS_CALLERS : reply ? PANE_HANDLED : PANE_IGNORED;
}

static void go_to_match(struct pane *pane, struct scene *scene)
{
    struct outline *outline = outline_of(pane);
    uint32_t match =
        branches_find(&outline->branches, scene_search(scene)->matches, scene->match_rank);
    if (match == TREE_ROOT)
        scene_tell(scene, "No match has any self cost; i shows where they are");
    else
        outline_reveal(outline, match);
}

static void deinit(struct pane *pane)
{
    struct call_tree *tree = (struct call_tree *)pane;
    outline_deinit(&tree->outlines[TO_CALLEES]);
    outline_deinit(&tree->outlines[TO_CALLERS]);
}

struct pane *call_tree_pane(void)
{
    struct call_tree *tree = xmalloc(sizeof *tree);
    *tree = (struct call_tree){{"→←\topen, close\t*\topen more\ti\tinvert\ts\tsource", draw, press,
                                pointed, go_to_match, deinit}};
    return &tree->pane;
}
