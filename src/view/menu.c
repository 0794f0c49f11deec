#include "view/menu.h"

#include <inttypes.h>

#include "analysis/process_costs.h"
#include "analysis/words/phrase.h"
#include "view/costs.h"

enum { BAR_WIDTH = 8, AMOUNT_WIDTH = 11 };

struct menu_item {
    const char *pattern; /* NULL for all */
    const char *text;
    struct figure amount;
    uint64_t weight; /* 0 for a metric */
    uint32_t count;  /* of the processes or threads that it stands for */
    bool is_current;
};

static enum filter_kind filter_kind_of(const struct menu *menu)
{
    return menu->kind == MENU_THREADS ? FILTER_THREAD : FILTER_PROCESS;
}

static const char *keep(struct menu *menu, char *text)
{
    AUTO_FREE char *raw = text;
    return phrase_keep(&menu->texts, raw);
}

static void list_metrics(struct menu *menu, const struct scene *scene)
{
    const struct profile *profile = scene->profile;
    AUTO_FREE uint64_t *sums = xcalloc(profile->metrics.count, sizeof *sums);
    VECTOR_EACH(sample, &profile->samples)
        sums[sample->metric] += sample->weight;
    VECTOR_EACH(metric, &profile->metrics)
        vector_push(
            &menu->items,
            (struct menu_item){string_pool_keep(&menu->texts, metric->name),
                               phrase_keep(&menu->texts, metric->name),
                               figure_in_unit(sums[metric - profile->metrics.items], metric->unit),
                               .is_current = !scene->fault && metric == scene_metric(scene)});
}

/* By thread, under every filter but the menu's own. The caller frees it. */
static uint64_t *weigh_threads(const struct menu *menu, const struct scene *scene)
{
    struct selection others = *slice_selection(&scene->slice);
    others.matches[FILTER_THREAD] = others.matches[filter_kind_of(menu)] = NULL;
    uint64_t *weights = xcalloc(scene->profile->threads.count, sizeof *weights);
    VECTOR_EACH(recorded, &scene->profile->samples) {
        struct profile_sample sample = *recorded;
        if (selection_keeps(&others, &sample) &&
            selection_admits(&others, sample.thread, sample.node) &&
            selection_clip(&others, &sample))
            weights[sample.thread] += sample.weight;
    }
    return weights;
}

/* `numbers` has the items by their patterns, and `members` what has been counted in each. */
static struct menu_item *add_to(struct menu *menu, struct map *numbers, struct map *members,
                                const char *pattern, uint32_t id, uint64_t weight)
{
    uint32_t number = vector_intern(&menu->items, numbers, (uintptr_t)pattern,
                                    (struct menu_item){pattern, pattern});
    struct menu_item *item = &menu->items.items[number];
    item->weight += weight;
    item->count += map_get(members, map_pair(number, id)) == MAP_ABSENT;
    map_set(members, map_pair(number, id), true);
    return item;
}

static char *describe(const struct menu *menu, const struct profile *profile,
                      const struct profile_thread *thread)
{
    const struct profile_process *process = profile_process_of(profile, thread);
    if (menu->kind == MENU_THREADS)
        return xformat("%-8" PRIu32 " %s  (in %s, %" PRIu32 ")", thread->tid, thread->name,
                       thread->process_name, thread->pid);
    return xformat("%-8" PRIu32 " %s", thread->pid,
                   process ? process_caption(process) : thread->process_name);
}

static int compare_items(const void *left, const void *right)
{
    const struct menu_item *a = left, *b = right;
    return COMPARE(!b->pattern, !a->pattern) ?: COMPARE(b->weight, a->weight)
               ?: strverscmp(a->text, b->text);
}

/* Each has an item, and so has each name that several share. */
static void list_tasks(struct menu *menu, const struct scene *scene)
{
    const struct profile *profile = scene->profile;
    bool is_of_threads = menu->kind == MENU_THREADS;
    AUTO_FREE uint64_t *weights = weigh_threads(menu, scene);
    AUTO(map_deinit) struct map numbers = {0};
    AUTO(map_deinit) struct map members = {0};
    add_to(menu, &numbers, &members, NULL, 0, 0)->text =
        is_of_threads ? "All threads" : "All processes";
    VECTOR_EACH(thread, &profile->threads) {
        uint64_t weight = weights[thread - profile->threads.items];
        uint32_t id = is_of_threads ? thread->tid : thread->pid;
        if (!weight)
            continue;
        const char *name =
            phrase_keep(&menu->texts, is_of_threads ? thread->name : thread->process_name);
        menu->items.items->weight += weight;
        add_to(menu, &numbers, &members, name, id, weight);
        add_to(menu, &numbers, &members, keep(menu, xformat("%" PRIu32, id)), id, weight)->text =
            keep(menu, describe(menu, profile, thread));
    }
    vector_keep_if(item, &menu->items, item->text != item->pattern || item->count > 1);
    const __typeof__(*scene->filter.patterns) *chosen =
        &scene->filter.patterns[filter_kind_of(menu)];
    VECTOR_EACH(item, &menu->items) {
        if (item->text == item->pattern)
            item->text = keep(menu, xformat("all %-4" PRIu32 " %s", item->count, item->pattern));
        item->amount = scene_amount(scene, item->weight);
        item->is_current = !item->pattern && !chosen->count;
        VECTOR_EACH(pattern, chosen)
            item->is_current |= item->pattern && strcmp(*pattern, item->pattern) == 0;
    }
    vector_sort(&menu->items, compare_items);
}

static void list_rows(struct menu *menu)
{
    menu->rows.count = menu->list.cursor = 0;
    VECTOR_EACH(item, &menu->items) {
        if (item->is_current && !*menu->typed.text)
            menu->list.cursor = menu->rows.count;
        if (strcasestr(item->text, menu->typed.text))
            vector_push(&menu->rows, item);
    }
}

void menu_open(struct menu *menu, const struct scene *scene, enum menu_kind kind)
{
    *menu = (struct menu){kind};
    if (kind == MENU_METRICS)
        list_metrics(menu, scene);
    else
        list_tasks(menu, scene);
    list_rows(menu);
}

void menu_close(struct menu *menu)
{
    vector_deinit(&menu->items);
    vector_deinit(&menu->rows);
    string_pool_deinit(&menu->texts);
    *menu = (struct menu){0};
}

void menu_draw(struct menu *menu, struct area area)
{
    static const char *const nouns[] = {
        [MENU_METRICS] = "metric", [MENU_PROCESSES] = "process", [MENU_THREADS] = "thread"};
    struct pen pen = pen_at(area_take_top(&area, 1), 0);
    pen_format(&pen, LOOK_BOLD, "Choose a %s, or type part of it: ", nouns[menu->kind]);
    entry_draw(&menu->typed, &pen);
    list_place(&menu->list, area, menu->rows.count);
    uint64_t whole = menu->items.items->weight;
    LIST_EACH_SHOWN(row, &menu->list)
    {
        const struct menu_item *item = menu->rows.items[row];
        pen = list_pen(&menu->list, row, true);
        if (whole) {
            pen_bar(&pen, LOOK_WARNING, BAR_WIDTH, (double)item->weight / (double)whole);
            costs_write_share(&pen, item->weight, whole);
        }
        pen_figure(&pen, LOOK_FAINT, AMOUNT_WIDTH, item->amount.text);
        pen_format(&pen, item->is_current ? LOOK_BOLD : LOOK_PLAIN, "%s %s",
                   item->is_current ? "●" : " ", item->text);
    }
}

static void choose(const struct menu *menu, struct scene *scene, const struct menu_item *item,
                   bool adds)
{
    if (menu->kind != MENU_METRICS) {
        scene_set_pattern(scene, filter_kind_of(menu), item->pattern, adds && item->pattern);
        return;
    }
    struct filter filter = filter_copy(&scene->filter);
    filter.metric = string_pool_keep(&scene->texts, item->pattern);
    scene_refilter(scene, filter);
}

void menu_press(struct menu *menu, struct scene *scene, struct key key)
{
    if (entry_press(&menu->typed, key)) {
        list_rows(menu);
    } else if (key.code == PRESS_ESCAPE) {
        menu_close(menu);
    } else if (list_press(&menu->list, key) == LIST_CHOSEN ||
               (key.code == PRESS_TAB && menu->rows.count)) {
        choose(menu, scene, menu->rows.items[menu->list.cursor], key.code == PRESS_TAB);
        menu_close(menu);
    }
}

void menu_step(struct scene *scene, enum menu_kind kind, int step)
{
    AUTO(menu_close) struct menu menu;
    menu_open(&menu, scene, kind);
    size_t count = menu.rows.count;
    choose(&menu, scene, menu.rows.items[(menu.list.cursor + count + step) % count], false);
}
