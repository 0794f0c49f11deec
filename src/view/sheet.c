#include "view/sheet.h"

#include "export/columns.h"
#include "view/list.h"

enum { WIDEST_TEXT = 110 };

struct sheet {
    struct pane pane;
    void (*write)(struct sheet *sheet, struct scene *scene);
    struct area area;
    long top, count; /* of rows */
};

/* The bytes of as many words as fit, or else of as many characters. */
static size_t line_size(const char *text, int width)
{
    enum { WIDEST_CHARACTER = 2 };
    size_t size = columns_size(text, MAX(width, WIDEST_CHARACTER));
    const char *space = text[size] ? memrchr(text, ' ', size + 1) : NULL;
    return space && space > text ? (size_t)(space - text) : size;
}

void sheet_add(struct sheet *sheet, unsigned lead_look, const char *lead, unsigned look,
               const char *text)
{
    int indent = paint_width_of(lead), width = MIN(sheet->area.width, WIDEST_TEXT) - indent - 1;
    do {
        struct pen pen = pen_at(sheet->area, sheet->count++ - sheet->top);
        size_t size = line_size(text, width);
        pen_format(&pen, lead_look, " %*s", *lead ? 0 : indent, lead);
        pen_format(&pen, look, "%.*s", (int)size, text);
        text += size + strspn(text + size, " ");
        lead = "";
    } while (*text);
}

void sheet_add_heading(struct sheet *sheet, const char *text)
{
    sheet->count += sheet->count > 0;
    sheet_add(sheet, LOOK_PLAIN, "", LOOK_BOLD, text);
}

static void fill(struct sheet *sheet, struct scene *scene, struct area area)
{
    sheet->area = area;
    sheet->count = 0;
    sheet->write(sheet, scene);
}

static void draw(struct pane *pane, struct scene *scene, struct area area)
{
    struct sheet *sheet = (struct sheet *)pane;
    struct pen last = pen_at(area_take_bottom(&area, 1), 0);
    fill(sheet, scene, (struct area){.width = area.width}); /* only to count the rows */
    sheet->top = MAX(MIN(sheet->top, sheet->count - area.height), 0);
    fill(sheet, scene, area);
    if (sheet->top + area.height < sheet->count)
        pen_write(&last, LOOK_ACCENT, " ↓ more");
}

static enum pane_reply press(struct pane *pane, struct scene *scene, struct key key)
{
    (void)scene;
    struct sheet *sheet = (struct sheet *)pane;
    long step = list_step_of(key, sheet->area.height);
    sheet->top += step;
    return step ? PANE_HANDLED : PANE_IGNORED;
}

struct pane *sheet_pane(void (*write)(struct sheet *sheet, struct scene *scene))
{
    struct sheet *sheet = xmalloc(sizeof *sheet);
    *sheet = (struct sheet){{"↑↓\tscroll", draw, press}, write};
    return &sheet->pane;
}
