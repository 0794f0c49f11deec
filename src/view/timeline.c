#include "view/timeline.h"

#include <math.h>

#include "base/clock.h"

enum { FIRST_FRACTION = 8, LABEL_WIDTH = 7 };

struct span {
    uint64_t from_ns, until_ns;
};

static struct span shown_span(const struct timeline *timeline, const struct scene *scene)
{
    return timeline->until_ns ? (struct span){timeline->from_ns, timeline->until_ns}
                              : (struct span){scene->start_ns, scene->end_ns};
}

static uint64_t time_at(const struct timeline *timeline, struct span shown, int column)
{
    unsigned __int128 length_ns = shown.until_ns - shown.from_ns;
    return shown.from_ns + length_ns * column / timeline->area.width;
}

/* Positions are in columns. */
static void add_span(struct timeline *timeline, double start, double end, double density)
{
    start = fmax(start, 0);
    end = fmin(end, timeline->area.width);
    for (int column = (int)fmin(start, end); column < end; column++)
        timeline->bars.items[MAX(column, 0)] +=
            (fmin(end, column + 1) - fmax(start, column)) * density;
}

static void sum_bars(struct timeline *timeline, const struct scene *scene)
{
    const struct selection *selection = slice_selection(&scene->slice);
    struct span shown = shown_span(timeline, scene);
    double scale = timeline->area.width / (double)(shown.until_ns - shown.from_ns);
    bool has_spans = scene_metric(scene)->times == TIMES_SPAN;
    timeline->bars.count = 0;
    vector_fill_to(&timeline->bars, (size_t)timeline->area.width);
    VECTOR_EACH(sample, &scene->profile->samples) {
        if (!selection_keeps(selection, sample) ||
            !selection_admits(selection, sample->thread, sample->node))
            continue;
        double start = (double)(int64_t)(sample->time_ns - shown.from_ns) * scale;
        double weight = (double)(int64_t)sample->weight;
        if (has_spans && start + weight * scale > 0)
            add_span(timeline, start, start + weight * scale, 1 / scale);
        else if (start >= 0 && start < timeline->area.width)
            timeline->bars.items[(int)start] += weight;
    }
}

static void draw_bars(const struct timeline *timeline, const struct scene *scene, struct pen pen)
{
    enum { TALLEST = 7 };
    static const char *const heights[TALLEST + 1] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇"};
    const struct filter *filter = &scene->filter;
    struct span shown = shown_span(timeline, scene);
    double tallest = 0;
    VECTOR_EACH(bar, &timeline->bars)
        tallest = fmax(tallest, *bar);
    for (int column = 0; column < timeline->area.width; column++) {
        double bar = timeline->bars.items[column];
        uint64_t middle_ns =
            time_at(timeline, shown, column) / 2 + time_at(timeline, shown, column + 1) / 2;
        bool is_chosen =
            middle_ns >= filter->from_ns && middle_ns < (filter->until_ns ?: UINT64_MAX);
        unsigned look = !filter_has_range(filter) ? LOOK_ACCENT
                        : is_chosen               ? LOOK_MATCH | LOOK_UNDERLINED
                                                  : LOOK_FAINT;
        pen_write(&pen, look, heights[bar > 0 ? MAX(lround(bar / tallest * TALLEST), 1) : 0]);
    }
}

void timeline_draw(struct timeline *timeline, struct scene *scene, struct pen pen)
{
    struct span shown = shown_span(timeline, scene);
    unsigned look = timeline->has_focus ? LOOK_CURSOR : LOOK_FAINT;
    pen_format(&pen, look, "%s ", shown.from_ns ? figure_duration(shown.from_ns).text : "0 s");
    struct pen end = pen_split(&pen, LABEL_WIDTH + 1);
    pen_format(&end, look, " %s", figure_duration(shown.until_ns).text);
    timeline->area = (struct area){pen.x, pen.y, pen_room(&pen), 1};
    if (timeline->area.width <= 0)
        return;
    if (timeline->version != scene->version || timeline->bars.count != (size_t)timeline->area.width)
        sum_bars(timeline, scene);
    timeline->version = scene->version;
    draw_bars(timeline, scene, pen);
}

/* In whole microseconds, or coarser, so that the range can be typed as it is shown. */
static void choose(struct timeline *timeline, struct scene *scene, struct span range)
{
    uint64_t grain_ns = MICROSECOND;
    while (grain_ns < (range.until_ns - range.from_ns) / 200)
        grain_ns *= 10;
    struct filter filter = filter_copy(&scene->filter);
    filter.from_ns = (range.from_ns + grain_ns / 2) / grain_ns * grain_ns;
    filter.until_ns = (range.until_ns + grain_ns / 2) / grain_ns * grain_ns;
    if (range.until_ns && filter.until_ns <= filter.from_ns)
        filter.until_ns = filter.from_ns + grain_ns;
    if (range.until_ns >= scene->end_ns && filter.until_ns < scene->end_ns)
        filter.until_ns += grain_ns;
    scene_refilter(scene, filter);
    timeline->version = scene->version; /* the bars do not depend on the range */
}

static bool drag(struct timeline *timeline, struct scene *scene, struct key key)
{
    int column = MAX(MIN(key.x - timeline->area.x, timeline->area.width - 1), 0);
    if (key.code == PRESS_CLICK) {
        timeline->drag_start = column;
        return timeline->is_dragging = area_holds(timeline->area, key);
    }
    if (key.code != PRESS_RELEASE || !timeline->is_dragging)
        return false;
    timeline->is_dragging = false;
    struct span shown = shown_span(timeline, scene), range = {0};
    if (column != timeline->drag_start)
        range = (struct span){time_at(timeline, shown, MIN(column, timeline->drag_start)),
                              time_at(timeline, shown, MAX(column, timeline->drag_start) + 1)};
    choose(timeline, scene, range);
    return true;
}

/* Keeps the range within what is shown. */
static struct span changed(struct span range, struct span shown, int code)
{
    uint64_t most_ns = shown.until_ns - shown.from_ns, length_ns = range.until_ns - range.from_ns;
    uint64_t from_ns = range.from_ns;
    if (code == PRESS_LEFT)
        from_ns -= MIN(length_ns, from_ns);
    else if (code == PRESS_RIGHT)
        from_ns += length_ns;
    else
        length_ns = code == '-' ? length_ns / 2 : length_ns * 2;
    length_ns = MAX(MIN(length_ns, most_ns), 1);
    from_ns = MAX(MIN(from_ns, shown.until_ns - length_ns), shown.from_ns);
    return (struct span){from_ns, from_ns + length_ns};
}

bool timeline_unzoom(struct timeline *timeline)
{
    bool was_zoomed = timeline->until_ns;
    timeline->from_ns = timeline->until_ns = timeline->version = 0;
    return was_zoomed;
}

bool timeline_press(struct timeline *timeline, struct scene *scene, struct key key)
{
    if (!timeline_exists(scene) || timeline->area.width <= 0)
        return false;
    if (key_is_of_mouse(key))
        return drag(timeline, scene, key);
    if (!timeline->has_focus)
        return false;
    struct span shown = shown_span(timeline, scene);
    struct span range = {scene->filter.from_ns, scene->filter.until_ns ?: scene->end_ns};
    bool has_range = filter_has_range(&scene->filter) && range.from_ns < range.until_ns;
    uint64_t first_ns = (shown.until_ns - shown.from_ns) / FIRST_FRACTION + 1;
    if (key.code == 'z') {
        if (!timeline_unzoom(timeline) && has_range) {
            timeline->from_ns = range.from_ns;
            timeline->until_ns = range.until_ns;
        }
    } else if (key.code != PRESS_LEFT && key.code != PRESS_RIGHT && key.code != '+' &&
               key.code != '=' && key.code != '-') {
        return false;
    } else if (has_range) {
        choose(timeline, scene, changed(range, shown, key.code));
    } else {
        uint64_t from_ns = key.code == PRESS_LEFT ? shown.until_ns - first_ns : shown.from_ns;
        choose(timeline, scene, (struct span){from_ns, from_ns + first_ns});
    }
    return true;
}
