#include "view/layout.h"

#include "analysis/words/phrase.h"
#include "base/clock.h"
#include "base/text.h"

enum { TALL_SCREEN = 30, LEAST_COMMAND_WIDTH = 16 };

static void draw_title(struct desk *desk, struct pen pen)
{
    if (desk->state) {
        pen_format(&pen, LOOK_CURSOR | LOOK_BOLD, " %s ", desk->state);
        pen_write(&pen, LOOK_PLAIN, " ");
    }
    if (desk->scene.fault)
        return;
    const struct overview *overview = scene_overview(&desk->scene);
    int room = pen_room(&pen) - MIN(paint_width_of(overview->command), LEAST_COMMAND_WIDTH) - 2;
    AUTO_FREE char *recording = xstrdup(overview->recording);
    for (char *end = recording + strlen(recording);
         --end > recording && paint_width_of(recording) > room;)
        if (strncmp(end, ", ", 2) == 0)
            *end = '\0';
    pen_write_last(&pen, LOOK_PLAIN, recording);
    pen_write(&pen, LOOK_BOLD, overview->command);
}

static void draw_wholeness(struct scene *scene, struct pen *pen)
{
    const struct trust *trust = &scene_overview(scene)->trust;
    if (!trust->weight)
        return;
    bool is_known = !scene->profile->origin.hides_breaks;
    AUTO_FREE char *text = xformat("%s %s", figure_percent(trust->whole_weight, trust->weight).text,
                                   is_known ? "whole" : "unmarked");
    bool is_good = is_known && trust->whole_weight >= trust->weight - trust->weight / 100;
    pen_write_last(pen, is_good ? LOOK_GOOD : LOOK_WARNING | LOOK_BOLD, text);
}

static void draw_time(struct desk *desk, struct pen pen)
{
    struct scene *scene = &desk->scene;
    if (scene->fault)
        return;
    draw_wholeness(scene, &pen);
    if (scene->profile->metrics.count > 1)
        pen_format(&pen, LOOK_BOLD, "%s  ", scene_overview(scene)->metric);
    if (timeline_exists(scene))
        timeline_draw(&desk->timeline, scene, pen);
    else
        pen_write(&pen, LOOK_FAINT, "Sums over the whole run");
}

/* Only warnings are worth a row. */
static void draw_caveats(struct scene *scene, struct area *area, size_t most)
{
    const struct caveats *caveats = &scene_overview(scene)->caveats;
    size_t warnings = 0, shown = 0;
    VECTOR_EACH(caveat, &caveats->all)
        warnings += caveat->is_warning;
    VECTOR_EACH(caveat, &caveats->all) {
        if (!caveat->is_warning || shown == most)
            continue;
        struct pen pen = pen_at(area_take_top(area, 1), 0);
        if (++shown == MIN(warnings, most)) {
            AUTO_FREE char *more = xformat("7: %zu more", warnings - shown);
            pen_write_last(&pen, LOOK_FAINT, warnings > shown ? more : "7: details");
        }
        pen_format(&pen, LOOK_WARNING, "! %s", caveat->text);
    }
}

static void add_seconds(char **text, const char *lead, uint64_t ns)
{
    phrase_add(text, "", ns ? "%s%.12g" : "%s", lead, (double)ns / SECOND);
}

/* As the flags that would give the same in `report`; NULL if there are none. */
static char *flags_of(const struct filter *filter)
{
    char *text = NULL;
    for (enum filter_kind kind = 0; kind < FILTER_KINDS; kind++) {
        VECTOR_EACH(pattern, &filter->patterns[kind]) {
            AUTO_FREE char *word = text_shell_quoted(*pattern);
            bool is_cut = kind == FILTER_FUNCTION && filter->cuts_callers;
            phrase_add(&text, " ", "--%s %s", is_cut ? "callees" : filter_kind_name(kind), word);
        }
    }
    if (filter_has_range(filter)) {
        phrase_add(&text, " ", "--time");
        add_seconds(&text, filter->from_ns ? " " : " 0", filter->from_ns);
        add_seconds(&text, "-", filter->until_ns);
    }
    if (filter->hides_idle)
        phrase_add(&text, " ", "--no-idle");
    if (filter->frames != FRAMES_MIXED)
        phrase_add(&text, " ", "--frames %s", frames_shown_names[filter->frames]);
    if (filter->folds_inlines)
        phrase_add(&text, " ", "--no-inlines");
    if (filter->grouping != GROUP_BY_FUNCTION)
        phrase_add(&text, " ", "--by %s", grouping_names[filter->grouping]);
    return text;
}

static void draw_choices(struct scene *scene, struct area *area)
{
    AUTO_FREE char *flags = flags_of(&scene->filter);
    if (!flags)
        return;
    struct pen pen = pen_at(area_take_top(area, 1), 0);
    if (!scene->fault && filter_is_choosy(&scene->filter))
        pen_format(&pen, LOOK_BOLD, "%s of the %s: ",
                   figure_percent(slice_weight(&scene->slice), scene->slice.metric_weight).text,
                   scene_overview(scene)->noun);
    AUTO_FREE char *printable = text_printable(flags);
    pen_write(&pen, LOOK_ACCENT, printable);
}

static void draw_tabs(struct desk *desk, struct pen pen)
{
    static const char *const titles[] = {"Flame",  "Inverted", "Tree",   "Functions", "Callers",
                                         "Source", "Trust",    "Totals", "Output"};
    int tight_width = 0, count = desk->panes[TAB_OUTPUT] ? TAB_OUTPUT + 1 : TAB_OUTPUT;
    for (int tab = 0; tab < count; tab++)
        tight_width += (int)strlen(titles[tab]) + 2;
    int gaps = (pen_room(&pen) - tight_width) / count;
    for (int tab = 0; tab < count; tab++) {
        int start = pen.x;
        pen.look = tab == (int)desk->tab ? LOOK_CURSOR | LOOK_BOLD : LOOK_PLAIN;
        pen_format(&pen, LOOK_ACCENT, "%s%d%s", gaps > 1 ? " " : "", tab + 1, gaps > 0 ? " " : "");
        bool has_news = tab == TAB_OUTPUT && desk->has_new_output;
        pen_format(&pen, has_news ? LOOK_WARNING | LOOK_BOLD : LOOK_PLAIN, "%s%s", titles[tab],
                   has_news ? "●" : " ");
        desk->tab_areas[tab] = (struct area){start, pen.y, pen.x - start, 1};
    }
}

/* Those that do not fit are left out. */
static void draw_hints(struct pen *pen, const char *hints)
{
    AUTO_FREE char *copy = xstrdup(hints);
    for (char *rest = copy, *key, *use;
         (key = strsep(&rest, "\t")) && (use = strsep(&rest, "\t"));) {
        if (paint_width_of(key) + paint_width_of(use) + 3 > pen_room(pen))
            return;
        pen_write(pen, LOOK_ACCENT | LOOK_BOLD, key);
        pen_format(pen, LOOK_PLAIN, " %s  ", use);
    }
}

static void draw_matches(struct scene *scene, struct pen *pen, bool names_query)
{
    if (scene->fault || !*scene->query.text)
        return;
    const struct search *search = scene_search(scene);
    AUTO_FREE char *text =
        xformat("%s%s%s%s", names_query ? scene->query.text : "", names_query ? ": " : "",
                search->weight ? scene_share(scene, search->weight).text : "",
                search->is_invalid ? "not a valid expression"
                : search->weight   ? " of stacks match"
                                   : "no match");
    pen_write_last(pen, LOOK_MATCH, text);
}

static void draw_last_row(struct desk *desk, struct pen pen)
{
    const struct prompt *prompt = &desk->prompt;
    if (prompt->question) {
        if (prompt->answer == &desk->scene.query)
            draw_matches(&desk->scene, &pen, false);
        pen_write(&pen, LOOK_BOLD, prompt->question);
        entry_draw(prompt->is_secret ? &(struct entry){0} : prompt->answer, &pen);
    } else if (desk->scene.notice) {
        pen_write(&pen, LOOK_WARNING | LOOK_BOLD, desk->scene.notice);
    } else if (desk->menu.kind) {
        draw_hints(&pen, MENU_HINTS);
    } else {
        static const char always[] = "?\thelp\tq\tquit";
        struct pen last = pen_split(&pen, sizeof always + 2);
        draw_hints(&last, always);
        pen_split(&pen, *desk->scene.query.text ? 2 : 0);
        draw_matches(&desk->scene, &pen, true);
        draw_hints(&pen, desk->hints ?: "");
        draw_hints(&pen, desk->timeline.has_focus ? TIMELINE_HINTS : desk->panes[desk->tab]->hints);
        draw_hints(&pen, "/\tsearch\tt\ttime\tT\tthread\tP\tprocess\tm\tmetric");
    }
}

static void draw_middle(struct desk *desk, struct area area)
{
    struct scene *scene = &desk->scene;
    struct pane *pane = desk_pane(desk);
    struct pen pen = pen_at(area, 1);
    if (desk->menu.kind)
        menu_draw(&desk->menu, area);
    else if (pane)
        pane->draw(pane, scene, area);
    else if (scene->fault)
        pen_format(&pen, LOOK_PLAIN, " %s", scene->fault);
    else if (scene->slice.metric_weight)
        pen_write(&pen, LOOK_PLAIN, " Nothing passes these filters. Esc takes one back.");
    else
        pen_format(&pen, LOOK_PLAIN, " No %s seen.", scene_overview(scene)->noun);
}

void layout_draw(struct desk *desk)
{
    struct area area = paint_begin();
    size_t most_caveats = area.height < TALL_SCREEN ? 2 : 3;
    struct pen last_row = pen_at(area_take_bottom(&area, 1), 0);
    draw_title(desk, pen_at(area_take_top(&area, 1), 0));
    draw_time(desk, pen_at(area_take_top(&area, 1), 0));
    draw_tabs(desk, pen_at(area_take_top(&area, 1), 0));
    if (!desk->scene.fault && desk->tab != TAB_TRUST && desk->tab < TAB_OUTPUT)
        draw_caveats(&desk->scene, &area, most_caveats);
    draw_choices(&desk->scene, &area);
    draw_middle(desk, area);
    draw_last_row(desk, last_row);
}
