#include "view/paint.h"

#include <curses.h>
#include <langinfo.h>
#include <string.h>
#include <wchar.h>

#include "base/memory.h"
#include "base/text.h"
#include "view/short_name.h"

enum { SHADES = 3, RICH_COLORS = 256, NEAR_BLACK = 16 };

static bool has_unicode;

/* What this terminal can show in the character's place. */
static wchar_t shown_as(wchar_t c)
{
    static const wchar_t ours[] = L"…µ─│▏▎▍▌▋▊▉█▁▂▃▄▅▆▇░▸▾↑↓←→·●";
    static const char ascii[COUNT_OF(ours)] = "~u-||  ####"
                                              "#_..--==:+-^v<>.*";
    if (c <= '~')
        return c;
    if (has_unicode)
        return wcwidth(c) < 0 ? L'\uFFFD' : c;
    const wchar_t *known = wcschr(ours, c);
    return known ? ascii[known - ours] : '?';
}

struct area paint_begin(void)
{
    has_unicode = strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
    attr_set(A_NORMAL, 0, NULL);
    erase();
    return (struct area){0, 0, COLS, LINES};
}

void paint_end(void)
{
    refresh();
}

static attr_t attributes_of(unsigned look)
{
    return (look & LOOK_BOLD ? A_BOLD : 0) | (look & LOOK_FAINT ? A_DIM : 0) |
           (look & LOOK_ITALIC ? A_ITALIC : 0) | (look & LOOK_UNDERLINED ? A_UNDERLINE : 0) |
           (look & LOOK_CURSOR ? A_REVERSE : 0);
}

static void set_colors(unsigned look, int ink, int paper)
{
    int pair = COLORS && (ink >= 0 || paper >= 0) ? alloc_pair(ink, paper) : 0;
    attr_set(attributes_of(look), MAX(pair, 0), NULL);
}

static void set_look(unsigned look)
{
    static const short inks[] = {
        [LOOK_PLAIN] = -1,      [LOOK_GOOD] = COLOR_GREEN,  [LOOK_WARNING] = COLOR_YELLOW,
        [LOOK_HOT] = COLOR_RED, [LOOK_ACCENT] = COLOR_CYAN, [LOOK_MATCH] = COLOR_MAGENTA,
    };
    if ((look & LOOK_COLORS) == LOOK_MATCH)
        look |= COLORS ? LOOK_BOLD : LOOK_BOLD | LOOK_UNDERLINED;
    if (look & LOOK_CURSOR)
        look &= ~(LOOK_COLORS | LOOK_FAINT);
    set_colors(look, inks[MIN(look & LOOK_COLORS, LOOK_MATCH)], -1);
}

/* A mark that combines goes onto the character before it, so that must be this text's. */
static void put_within(struct pen *pen, const char *text, int end)
{
    int start = pen->x;
    move(pen->y, pen->x);
    while (*text) {
        struct text_character character = text_character_at(text);
        if (pen->x + character.columns > end)
            return;
        wchar_t c = shown_as(character.code), twice[] = {c, c};
        if (!has_unicode)
            addnwstr(twice, character.columns);
        else if (character.columns || (pen->x > start && pen->x < COLS))
            addnwstr(&c, 1);
        pen->x += character.columns;
        text += character.size;
    }
}

static void put(struct pen *pen, const char *text)
{
    bool is_cut = paint_width_of(text) > pen_room(pen);
    put_within(pen, text, pen->end - is_cut);
    if (is_cut)
        put_within(pen, "…", pen->end);
}

static void fill(struct pen *pen, const char *character)
{
    for (int left = pen_room(pen); left > 0; left--)
        put_within(pen, character, pen->end);
}

void paint_box(struct area area, enum tint tint, unsigned shade, unsigned look, const char *name)
{
    static const struct {
        short basic, rich[SHADES];
    } papers[TINTS] = {
        [TINT_NATIVE] = {COLOR_YELLOW, {215, 216, 209}},
        [TINT_NATIVE + 1] = {COLOR_YELLOW, {221, 222, 220}},
        [TINT_NATIVE + 2] = {COLOR_YELLOW, {180, 179, 173}},
        [TINT_LANGUAGE] = {COLOR_GREEN, {114, 150, 151}},
        [TINT_KERNEL] = {COLOR_CYAN, {111, 117, 110}},
        [TINT_STATE] = {COLOR_WHITE, {248, 250, 246}},
        [TINT_BROKEN] = {COLOR_RED, {211, 218, 211}},
        [TINT_MATCH] = {COLOR_MAGENTA, {177, 171, 177}},
        [TINT_CURSOR] = {COLOR_BLUE, {25, 25, 25}},
    };
    bool is_rich = COLORS >= RICH_COLORS;
    int ink = tint == TINT_CURSOR ? (is_rich ? 231 : COLOR_WHITE)
              : is_rich           ? NEAR_BLACK
                                  : COLOR_BLACK;
    if (tint == TINT_CURSOR)
        look |= COLORS ? LOOK_BOLD : LOOK_CURSOR;
    if (tint == TINT_MATCH && !COLORS)
        look |= LOOK_BOLD | LOOK_UNDERLINED;
    set_colors(look, ink, is_rich ? papers[tint].rich[shade % SHADES] : papers[tint].basic);
    struct pen pen = pen_at(area, 0);
    put_within(&pen, COLORS ? "▏" : "│", pen.end);
    if (pen_room(&pen) >= MIN(paint_width_of(name), 3)) {
        AUTO_FREE char *fitted = short_name(name, pen_room(&pen));
        put(&pen, fitted);
    }
    fill(&pen, COLORS ? " " : "─");
}

struct area area_take_top(struct area *area, int height)
{
    struct area top = {area->x, area->y, area->width, MIN(height, area->height)};
    area->y += top.height;
    area->height -= top.height;
    return top;
}

struct area area_take_bottom(struct area *area, int height)
{
    height = MIN(height, area->height);
    area->height -= height;
    return (struct area){area->x, area->y + area->height, area->width, height};
}

struct pen pen_at(struct area area, int row)
{
    bool exists = row >= 0 && row < area.height;
    return (struct pen){area.x, area.y + row, area.x + (exists ? area.width : 0)};
}

void pen_write(struct pen *pen, unsigned look, const char *text)
{
    set_look(look | pen->look);
    if (pen_room(pen) > 0)
        put(pen, text);
}

void pen_format(struct pen *pen, unsigned look, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvformat(format, arguments);
    va_end(arguments);
    pen_write(pen, look, text);
}

void pen_figure(struct pen *pen, unsigned look, int width, const char *text)
{
    pen_format(pen, look, "%*s%s ", MAX(width - paint_width_of(text), 0), "", text);
}

void pen_name(struct pen *pen, unsigned look, const char *name)
{
    AUTO_FREE char *fitted = short_name(name, MAX(pen_room(pen), 0));
    pen_write(pen, look, fitted);
}

struct pen pen_split(struct pen *pen, int width)
{
    struct pen last = *pen;
    last.x = pen->end = MAX(pen->x, pen->end - width);
    return last;
}

void pen_write_last(struct pen *pen, unsigned look, const char *text)
{
    struct pen last = pen_split(pen, *text ? paint_width_of(text) + 2 : 0);
    pen_format(&last, look, "  %s", text);
}

void pen_fill(struct pen *pen, unsigned look, const char *character)
{
    set_look(look | pen->look);
    fill(pen, character);
}

void pen_bar(struct pen *pen, unsigned look, int width, double share)
{
    static const char *const eighths[] = {" ", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"};
    /* Reversed, a bar would seem to show the rest. */
    struct pen bar = {pen->x, pen->y, MIN(pen->x + width, pen->end)};
    for (int left = (int)(share * width * 8 + 0.5); pen_room(&bar) > 0; left -= 8)
        pen_write(&bar, look, eighths[MAX(MIN(left, 8), 0)]);
    pen->x = bar.x;
}
