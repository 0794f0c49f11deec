/* A tree of callers or callees as a table whose rows open and close. */
#pragma once

#include "analysis/tree/branches.h"
#include "view/list.h"
#include "view/scene.h"

/* A zeroed one is empty. What is open, and where the cursor is, outlasts its branches. */
struct outline {
    struct branches branches;
    struct list list;
    VECTOR(uint32_t) rows;
    struct map is_open; /* by a branch's key, where the user has decided */
    uint64_t cursor_key;
    bool opens_heavy; /* elsewhere */
};

/* As branches_init. */
void outline_start(struct outline *outline, struct scene *scene, enum branching direction,
                   uint32_t function);
void outline_deinit(struct outline *outline);

/* The first row has the headings. */
void outline_draw(struct outline *outline, struct scene *scene, struct area area,
                  const char *heading, bool has_focus);

enum list_reply outline_press(struct outline *outline, struct key key);

/* Opens what is above a branch, and puts the cursor on it. */
void outline_reveal(struct outline *outline, uint32_t branch);

/* The branch at the cursor; TREE_ROOT if there are no rows. */
static inline uint32_t outline_cursor(const struct outline *outline)
{
    return outline->rows.count ? outline->rows.items[outline->list.cursor] : TREE_ROOT;
}
