/* Follows the frames of a thread state, a group at a time. A group is what one call of the
 * evaluation loop runs, and its anchor is a variable of that call.
 *
 *   3.10        The loops link their `CFrame`s, which are the anchors. Each runs one frame, but the
 *               two lists do not point to each other.
 *   3.11, 3.12  Each `_PyCFrame` points to the innermost frame of its group.
 *   3.13, 3.14  Each loop links an entry frame below its group, which is the anchor. */
#pragma once

#include "runtime/python/layout.h"

enum python_step { PYTHON_GROUP, PYTHON_END, PYTHON_UNSOUND };

struct python_chain {
    enum python_step step;

    /* The group at hand. It has no frames while its loop starts or ends. */
    uint64_t frame; /* the innermost */
    size_t frame_count;
    uint64_t anchor;
    bool is_guessed; /* the anchor, for placing.c to settle */

    uint64_t next_frame, next_cframe;
};

/* Gives the first group. Each of the two is 0 if the thread state lacks it; but a frame may be
 * given in place of a `_PyCFrame`'s own. */
struct python_chain python_chain_from(struct glimpse *glimpse, uint64_t frame, uint64_t cframe);

void python_chain_advance(struct glimpse *glimpse, struct python_chain *chain);

/* Whether it is a generator's, and has no caller. From 3.11 on. */
bool python_is_detached(struct glimpse *glimpse, uint64_t frame);
