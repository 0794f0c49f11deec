#include "view/list.h"

#include <limits.h>

enum { WHEEL_ROWS = 3 };

void list_place(struct list *list, struct area area, size_t count)
{
    size_t height = MAX(area.height, 1);
    list->count = count;
    list->area = area;
    list->cursor = MIN(list->cursor, MAX(count, 1) - 1);
    list->top = MIN(MIN(list->top, list->cursor), count - MIN(count, height));
    if (list->cursor >= list->top + height)
        list->top = list->cursor - height + 1;
}

struct pen list_pen(const struct list *list, size_t row, bool has_focus)
{
    struct pen pen = pen_at(list->area, row - list->top);
    if (row == list->cursor && has_focus) {
        pen.look = LOOK_CURSOR;
        struct pen ground = pen;
        pen_fill(&ground, LOOK_PLAIN, " ");
    }
    return pen;
}

void list_jump(struct list *list, size_t row)
{
    size_t height = list->area.height;
    list->cursor = row;
    if (row < list->top || row >= list->top + height)
        list->top = row - MIN(row, height / 2);
}

long list_step_of(struct key key, int height)
{
    switch (key.code) {
    case PRESS_UP:
    case 'k':
        return -1;
    case PRESS_DOWN:
    case 'j':
        return 1;
    case PRESS_WHEEL_UP:
        return -WHEEL_ROWS;
    case PRESS_WHEEL_DOWN:
        return WHEEL_ROWS;
    case PRESS_PAGE_UP:
        return -MAX(height - 1, 1);
    case PRESS_PAGE_DOWN:
        return MAX(height - 1, 1);
    case PRESS_HOME:
        return -INT_MAX;
    case PRESS_END:
        return INT_MAX;
    default:
        return 0;
    }
}

enum list_reply list_press(struct list *list, struct key key)
{
    if (!list->count || (key_is_of_mouse(key) && !area_holds(list->area, key)))
        return LIST_IGNORED;
    if (key.code == PRESS_ENTER)
        return LIST_CHOSEN;
    if (key.code == PRESS_CLICK) {
        size_t row = list->top + key.y - list->area.y, old = list->cursor;
        list->cursor = row < list->count ? row : old;
        return row == old ? LIST_CHOSEN : LIST_MOVED;
    }
    long step = list_step_of(key, list->area.height), last = (long)list->count - 1;
    list->cursor = MAX(MIN((long)list->cursor + step, last), 0);
    if (step > 1 || step < -1)
        list->top = MAX(MIN((long)list->top + step, last), 0);
    return step ? LIST_MOVED : LIST_IGNORED;
}
