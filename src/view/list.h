/* The cursor of a list of rows, and which of them are on the screen. A zeroed list is empty. */
#pragma once

#include <stddef.h>

#include "view/paint.h"

struct list {
    size_t count, cursor, top;
    struct area area; /* where it was last drawn */
};

enum list_reply { LIST_IGNORED, LIST_MOVED, LIST_CHOSEN };

/* Before drawing: brings the cursor into the list and onto the screen. */
void list_place(struct list *list, struct area area, size_t count);

/* Runs a statement for the number of each row on the screen. */
#define LIST_EACH_SHOWN(row, list)                                                                 \
    for (size_t row = (list)->top; (row) < MIN((list)->count, (list)->top + (list)->area.height);  \
         (row)++)

/* For a row on the screen. Marks it if it has the cursor. */
struct pen list_pen(const struct list *list, size_t row, bool has_focus);

/* Moves the cursor, and scrolls it to the middle if it leaves the screen. */
void list_jump(struct list *list, size_t row);

/* Enter chooses a row, as does a click on the one that has the cursor. */
enum list_reply list_press(struct list *list, struct key key);

/* By how many rows the key moves in a list of that height; 0 for other keys. */
long list_step_of(struct key key, int height);
