/* Puts text on the open terminal. Text is UTF-8; whatever in it is not printable, or is beyond the
 * terminal, shows as a stand-in. Widths are in the screen's columns. */
#pragma once

#include "base/macros.h"
#include "export/columns.h"
#include "view/key.h"

struct area {
    int x, y, width, height;
};

/* One colour, with any of the rest. */
enum look {
    LOOK_PLAIN,
    LOOK_GOOD,
    LOOK_WARNING,
    LOOK_HOT,
    LOOK_ACCENT,
    LOOK_MATCH,
    LOOK_COLORS = 7,
    LOOK_BOLD = 1 << 3,
    LOOK_FAINT = 1 << 4,
    LOOK_ITALIC = 1 << 5,
    LOOK_UNDERLINED = 1 << 6,
    LOOK_CURSOR = 1 << 7,
};

/* The colour of a flame graph's box. */
enum tint {
    TINT_NATIVE, /* and the next two: one for each binary, as far as they go */
    TINT_LANGUAGE = TINT_NATIVE + 3,
    TINT_KERNEL,
    TINT_STATE,
    TINT_BROKEN,
    TINT_MATCH,
    TINT_CURSOR,
    TINTS
};

/* Writes along one row, and no further than its end. */
struct pen {
    int x, y, end;
    unsigned look; /* of the whole row; LOOK_CURSOR overrides all colours */
};

/* Starts a picture, and gives the whole screen. */
struct area paint_begin(void);
void paint_end(void);

static inline int paint_width_of(const char *text)
{
    return columns_of(text);
}

/* Neighbours with other shades can be told apart. */
void paint_box(struct area area, enum tint tint, unsigned shade, unsigned look, const char *name);

/* Takes rows off the area. */
struct area area_take_top(struct area *area, int height);
struct area area_take_bottom(struct area *area, int height);

static inline bool area_holds(struct area area, struct key key)
{
    return key_is_of_mouse(key) && key.x >= area.x && key.x < area.x + area.width &&
           key.y >= area.y && key.y < area.y + area.height;
}

/* Has no room if the area lacks that row. */
struct pen pen_at(struct area area, int row);

static inline int pen_room(const struct pen *pen)
{
    return pen->end - pen->x;
}

/* Text that is too long ends in an ellipsis. */
void pen_write(struct pen *pen, unsigned look, const char *text);
PRINTF_LIKE(3) void pen_format(struct pen *pen, unsigned look, const char *format, ...);

/* At the right of a column of that width, and then a space. */
void pen_figure(struct pen *pen, unsigned look, int width, const char *text);

/* A function's name, which loses what says least if it must. */
void pen_name(struct pen *pen, unsigned look, const char *name);

/* A pen for the last columns of the row, which this one gives up. */
struct pen pen_split(struct pen *pen, int width);

/* Writes at the end of the row, and keeps a gap before that. */
void pen_write_last(struct pen *pen, unsigned look, const char *text);

/* Repeats a character up to the end of the row. */
void pen_fill(struct pen *pen, unsigned look, const char *character);

/* A bar that fills this share of the width. */
void pen_bar(struct pen *pen, unsigned look, int width, double share);
