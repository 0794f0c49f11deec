/* A pane fills the middle of the screen with one view of the scene. It is drawn before it gets a
 * key, and again after each. */
#pragma once

#include "view/scene.h"

enum pane_reply {
    PANE_IGNORED,
    PANE_HANDLED,
    PANE_OPENS_CALLERS, /* of the function that it points at */
    PANE_OPENS_SOURCE,
    PANE_OPENS_FUNCTIONS,
};

/* It is the first member of a block from malloc. All but `draw` and `press` may be NULL. */
struct pane {
    const char *hints; /* for the line of help: pairs of a key and its use, all parted by tabs */
    void (*draw)(struct pane *pane, struct scene *scene, struct area area);
    enum pane_reply (*press)(struct pane *pane, struct scene *scene, struct key key);
    const struct label *(*pointed)(struct pane *pane); /* at the cursor, or NULL */
    /* Goes to the match of the scene's rank. Without this, that becomes the chosen function. */
    void (*go_to_match)(struct pane *pane, struct scene *scene);
    void (*deinit)(struct pane *pane);
    bool needs_no_figures; /* so it can be shown when the scene has a fault */
};
