/* One row with the metric over time, on which the user chooses a range. A zeroed one is ready. */
#pragma once

#include "view/scene.h"

struct timeline {
    bool has_focus;
    uint64_t from_ns, until_ns; /* what it shows, if it is zoomed; otherwise 0 */
    struct area area;           /* of the bars */
    bool is_dragging;
    int drag_start;
    VECTOR(double) bars;
    unsigned version; /* of the scene, for the bars */
};

#define TIMELINE_HINTS "←→\tmove\t+ -\tsize\tz\tzoom\t↑↓\tthread\tEnter\tdone"

void timeline_draw(struct timeline *timeline, struct scene *scene, struct pen pen);

/* Takes the mouse at any time, and keys while it has the focus. Returns whether it took this. */
bool timeline_press(struct timeline *timeline, struct scene *scene, struct key key);

/* Returns whether it was zoomed. */
bool timeline_unzoom(struct timeline *timeline);

static inline bool timeline_exists(const struct scene *scene)
{
    return !scene->fault && scene_metric(scene)->times != TIMES_NONE;
}
