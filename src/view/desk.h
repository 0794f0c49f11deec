/* All that is on the screen, and which part of it has the keys. */
#pragma once

#include "view/menu.h"
#include "view/pane.h"
#include "view/timeline.h"

/* In the order of their keys, from 1. */
enum tab {
    TAB_FLAME,
    TAB_INVERTED,
    TAB_TREE,
    TAB_FUNCTIONS,
    TAB_CALLERS,
    TAB_SOURCE,
    TAB_TRUST,
    TAB_TOTALS,
    TAB_OUTPUT, /* only while recording */
    TAB_HELP,
    TABS
};

/* A line that is asked for, in the place of the line of help. */
struct prompt {
    const char *question; /* NULL while there is none */
    struct entry *answer;
    /* For each key. Enter and Esc have closed the prompt by then. */
    void (*take)(void *context, struct key key);
    void *context;
    bool is_secret;
};

struct desk {
    struct scene scene;
    struct pane *panes[TABS]; /* owned; NULL for a tab that is not there */
    enum tab tab, previous_tab;
    struct area tab_areas[TABS];
    struct timeline timeline;
    struct menu menu;
    struct prompt prompt;
    const char *state; /* of a recording, such as "live"; or NULL */
    const char *hints; /* for its keys, as a pane's; or NULL */
    bool has_new_output, has_quit;
};

/* NULL if the scene has nothing for it to show. */
static inline struct pane *desk_pane(const struct desk *desk)
{
    struct pane *pane = desk->panes[desk->tab];
    const struct scene *scene = &desk->scene;
    bool has_figures = !scene->fault && (slice_weight(&scene->slice) || desk->tab == TAB_TRUST);
    return has_figures || pane->needs_no_figures ? pane : NULL;
}
