/* A line that the user types. A zeroed one is empty. */
#pragma once

#include "view/paint.h"

struct entry {
    char text[512];
};

/* Returns whether the key is one that edits. */
bool entry_press(struct entry *entry, struct key key);

/* With a cursor at its end. */
void entry_draw(const struct entry *entry, struct pen *pen);
