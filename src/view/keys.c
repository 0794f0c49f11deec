#include "view/keys.h"

#include "analysis/tree/branches.h"
#include "view/terminal.h"

static const struct label *pointed(struct desk *desk)
{
    struct pane *pane = desk_pane(desk);
    return pane && pane->pointed ? pane->pointed(pane) : NULL;
}

static void open_tab(struct desk *desk, enum tab tab)
{
    const struct label *label = pointed(desk);
    if ((tab == TAB_CALLERS || tab == TAB_SOURCE) && label && label_is_function(label))
        scene_choose(&desk->scene, label);
    if (tab != desk->tab && desk->tab != TAB_HELP)
        desk->previous_tab = desk->tab;
    desk->tab = tab;
    desk->has_new_output &= tab != TAB_OUTPUT;
    desk->timeline.has_focus = false;
}

static void go_to_match(struct desk *desk, long rank)
{
    struct scene *scene = &desk->scene;
    struct pane *pane = desk_pane(desk);
    if (!pane || scene->fault || !scene_search(scene)->weight)
        return;
    scene->match_rank = rank;
    if (pane->go_to_match) {
        pane->go_to_match(pane, scene);
        return;
    }
    AUTO(flat_deinit) struct flat found = {0};
    VECTOR_EACH(row, &scene_functions(scene)->rows)
        if (search_has(&scene->search, row->label - scene->slice.labels.all.items))
            vector_push(&found.rows, *row);
    flat_sort(&found, FLAT_BY_TOTAL);
    if (found.rows.count)
        scene_choose(scene, found.rows.items[rank_among(rank, found.rows.count)].label);
}

static void take_query(void *context, struct key key)
{
    struct desk *desk = context;
    if (key.code == PRESS_ESCAPE)
        desk->scene.query = (struct entry){0};
    if (key.code == PRESS_ENTER)
        go_to_match(desk, 0);
    else
        scene_search_anew(&desk->scene);
}

static void start_search(struct desk *desk)
{
    take_query(desk, (struct key){PRESS_ESCAPE});
    desk->prompt = (struct prompt){"Search: ", &desk->scene.query, take_query, desk};
}

static bool drop_pattern(struct filter *filter, enum filter_kind kind)
{
    if (!filter->patterns[kind].count)
        return false;
    filter->patterns[kind].count--;
    filter->cuts_callers &= filter->patterns[FILTER_FUNCTION].count > 0;
    return true;
}

/* Returns whether there was a choice to drop. */
static bool drop_narrowest(struct filter *filter)
{
    if (drop_pattern(filter, FILTER_BINARY) || drop_pattern(filter, FILTER_WITHOUT) ||
        drop_pattern(filter, FILTER_FUNCTION))
        return true;
    if (filter->hides_idle)
        filter->hides_idle = false;
    else if (filter_has_range(filter))
        filter->from_ns = filter->until_ns = 0;
    else
        return drop_pattern(filter, FILTER_THREAD) || drop_pattern(filter, FILTER_PROCESS);
    return true;
}

static void widen(struct desk *desk)
{
    struct scene *scene = &desk->scene;
    struct filter filter = filter_copy(&scene->filter);
    if (desk->tab == TAB_HELP) {
        desk->tab = desk->previous_tab;
    } else if (*scene->query.text) {
        take_query(desk, (struct key){PRESS_ESCAPE});
    } else if (drop_narrowest(&filter)) {
        if (!filter_has_range(&filter))
            timeline_unzoom(&desk->timeline);
        scene_refilter(scene, filter);
        return;
    } else if (!timeline_unzoom(&desk->timeline) &&
               (desk->tab == TAB_CALLERS || desk->tab == TAB_SOURCE)) {
        desk->tab = desk->previous_tab;
        desk->previous_tab = TAB_FUNCTIONS;
    }
    filter_deinit(&filter);
}

/* For the keys that filter by the function at the cursor. */
static void filter_by_function(struct desk *desk, int code)
{
    struct scene *scene = &desk->scene;
    const struct label *label = pointed(desk);
    uint32_t line, function = label ? scene_find_function(scene, label, &line) : SCENE_NONE;
    if (function == SCENE_NONE) {
        scene_tell(scene, "The cursor is not on a function");
        return;
    }
    enum filter_kind kind = code == 'x' ? FILTER_WITHOUT : FILTER_FUNCTION;
    struct filter filter = filter_copy(&scene->filter);
    if (kind == FILTER_FUNCTION) {
        filter.patterns[kind].count = 0;
        filter.cuts_callers = code == 'r';
    }
    vector_push(&filter.patterns[kind],
                string_pool_keep(&scene->texts, scene->profile->functions.items[function].name));
    scene_refilter(scene, filter);
}

static void filter_by_binary(struct desk *desk)
{
    const struct label *label = pointed(desk);
    if (desk->scene.filter.patterns[FILTER_BINARY].count)
        scene_set_pattern(&desk->scene, FILTER_BINARY, NULL, false);
    else if (label && label_is_function(label))
        scene_set_pattern(&desk->scene, FILTER_BINARY, label->binary, false);
    else
        scene_tell(&desk->scene, "The cursor is not on a function");
}

/* For the keys that turn a setting on and off, or step through its values. */
static void change_setting(struct scene *scene, int code)
{
    static const enum frames_shown next_frames[FRAMES_CHOICES] = {
        [FRAMES_MIXED] = FRAMES_ALL,
        [FRAMES_ALL] = FRAMES_BUILTINS,
        [FRAMES_BUILTINS] = FRAMES_LANGUAGE,
        [FRAMES_LANGUAGE] = FRAMES_MIXED,
    };
    struct filter filter = filter_copy(&scene->filter);
    filter.hides_idle ^= code == 'w';
    filter.folds_inlines ^= code == 'l';
    if (code == 'g') {
        filter.grouping = (filter.grouping + 1) % GROUPINGS;
        /* Traces and counts have no lines. */
        filter.grouping +=
            filter.grouping == GROUP_BY_LINE && scene->profile->origin.has_call_sites;
    }
    if (code == 'f') {
        filter.frames = next_frames[filter.frames];
        filter.insists_on_frames = filter.frames != FRAMES_MIXED;
    }
    scene_refilter(scene, filter);
}

/* These need a scene without a fault. */
static bool press_choice(struct desk *desk, int code)
{
    struct scene *scene = &desk->scene;
    if (code == 'x' || code == 'o' || code == 'r')
        filter_by_function(desk, code);
    else if (code == 'b')
        filter_by_binary(desk);
    else if (code == 'w' && !profile_find_metric(scene->profile, QUANTITY_WALL_TIME))
        scene_tell(scene, "Only wall time has idle waits; record with --wall");
    else if (code == 'w' || code == 'l' || code == 'g' || code == 'f')
        change_setting(scene, code);
    else if (code == 'm' && scene->profile->metrics.count == 1)
        scene_tell(scene, "This profile has only one metric");
    else if (code == 'm')
        menu_step(scene, MENU_METRICS, 1);
    else if (code == 'M' || code == 'P' || code == 'T')
        menu_open(&desk->menu, scene,
                  code == 'M'   ? MENU_METRICS
                  : code == 'P' ? MENU_PROCESSES
                                : MENU_THREADS);
    else if (code == 't' && !timeline_exists(scene))
        scene_tell(scene, "This metric has only sums over the whole run");
    else if (code == 't')
        desk->timeline.has_focus = !desk->timeline.has_focus;
    else
        return false;
    return true;
}

static bool press_anywhere(struct desk *desk, struct key key)
{
    int code = key.code;
    for (enum tab tab = 0; tab < TAB_HELP && code == PRESS_CLICK; tab++)
        if (area_holds(desk->tab_areas[tab], key))
            code = '1' + (int)tab;
    if (code >= '1' && code <= '9' && desk->panes[code - '1'])
        open_tab(desk, code - '1');
    else if (code == 'c' || code == 's')
        open_tab(desk, code == 'c' ? TAB_CALLERS : TAB_SOURCE);
    else if (code == 'i')
        open_tab(desk, desk->tab == TAB_INVERTED ? TAB_FLAME : TAB_INVERTED);
    else if (code == '?')
        open_tab(desk, desk->tab == TAB_HELP ? desk->previous_tab : TAB_HELP);
    else if (code == '/')
        start_search(desk);
    else if (code == 'n' || code == 'p')
        go_to_match(desk, desk->scene.match_rank + (code == 'n' ? 1 : -1));
    else if (code == PRESS_ESCAPE)
        widen(desk);
    else if (code == 'q')
        desk->has_quit = true;
    else
        return !desk->scene.fault && press_choice(desk, code);
    return true;
}

static bool press_in_pane(struct desk *desk, struct key key)
{
    static const enum tab tabs[] = {[PANE_OPENS_CALLERS] = TAB_CALLERS,
                                    [PANE_OPENS_SOURCE] = TAB_SOURCE,
                                    [PANE_OPENS_FUNCTIONS] = TAB_FUNCTIONS};
    struct pane *pane = desk_pane(desk);
    enum pane_reply reply = pane ? pane->press(pane, &desk->scene, key) : PANE_IGNORED;
    if (reply == PANE_OPENS_FUNCTIONS) /* under a new filter, so nothing is pointed at */
        desk->tab = tabs[reply];
    else if (reply > PANE_HANDLED)
        open_tab(desk, tabs[reply]);
    return reply != PANE_IGNORED;
}

static bool press_in_timeline(struct desk *desk, struct key key)
{
    struct timeline *timeline = &desk->timeline;
    timeline->has_focus &= timeline_exists(&desk->scene);
    if (timeline_press(timeline, &desk->scene, key))
        return true;
    if (!timeline->has_focus)
        return false;
    if (key.code == PRESS_UP || key.code == PRESS_DOWN)
        menu_step(&desk->scene, MENU_THREADS, key.code == PRESS_UP ? -1 : 1);
    else if (key.code == PRESS_ENTER || key.code == PRESS_ESCAPE)
        timeline->has_focus = false;
    else
        return false;
    return true;
}

static void press_in_prompt(struct desk *desk, struct key key)
{
    struct prompt prompt = desk->prompt;
    if (key.code == PRESS_ENTER || key.code == PRESS_ESCAPE)
        desk->prompt = (struct prompt){0};
    else if (!entry_press(prompt.answer, key))
        return;
    prompt.take(prompt.context, key);
}

bool keys_press(struct desk *desk, struct key key)
{
    if (key.code != PRESS_RELEASE) {
        free(desk->scene.notice);
        desk->scene.notice = NULL;
    }
    if (key.code == PRESS_CONTROL('l'))
        terminal_repaint();
    else if (desk->prompt.question)
        press_in_prompt(desk, key);
    else if (desk->menu.kind)
        menu_press(&desk->menu, &desk->scene, key);
    else
        return press_in_timeline(desk, key) || press_in_pane(desk, key) ||
               press_anywhere(desk, key);
    return true;
}
