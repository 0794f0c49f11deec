/* What the user did: a key, or a click. */
#pragma once

#include <stdbool.h>

/* Any other code is a character. */
enum key_code {
    PRESS_TAB = '\t',
    PRESS_ENTER = '\n',
    PRESS_ESCAPE = 0x1b,
    PRESS_BACKSPACE = 0x7f,
    PRESS_UP = 0x110000,
    PRESS_DOWN,
    PRESS_LEFT,
    PRESS_RIGHT,
    PRESS_PAGE_UP,
    PRESS_PAGE_DOWN,
    PRESS_HOME,
    PRESS_END,
    /* These have a position. */
    PRESS_CLICK,
    PRESS_RELEASE,
    PRESS_WHEEL_UP,
    PRESS_WHEEL_DOWN,
};

#define PRESS_CONTROL(letter) ((letter)&0x1f)

struct key {
    int code;
    int x, y;
};

static inline bool key_is_text(struct key key)
{
    return key.code >= ' ' && key.code != PRESS_BACKSPACE && key.code < PRESS_UP;
}

static inline bool key_is_of_mouse(struct key key)
{
    return key.code >= PRESS_CLICK;
}
