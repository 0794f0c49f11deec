#include "view/output.h"

#include "base/text.h"
#include "view/list.h"

enum { READ_SIZE = 64 << 10, KEPT_SIZE = OUTPUT_KEPT_MIB << 20, LONGEST_LINE = 4096 };

struct output_pane {
    struct pane pane;
    const struct printout *printout;
    long back; /* how many lines are below the screen */
    int height;
};

bool printout_read(struct printout *printout, int fd)
{
    struct buffer *text = &printout->text;
    if (text->size >= 2 * KEPT_SIZE) {
        memmove(text->bytes, text->bytes + text->size - KEPT_SIZE, KEPT_SIZE);
        text->size = KEPT_SIZE;
        printout->is_cut = true;
    }
    ssize_t size = read(fd, buffer_extend(text, READ_SIZE), READ_SIZE);
    text->size -= READ_SIZE - MAX(size, 0);
    return size > 0;
}

/* The last byte of the escape sequence that starts here. */
static const uint8_t *skip_sequence(const uint8_t *at, const uint8_t *end)
{
    if (++at == end || (*at != '[' && *at != ']'))
        return MIN(at, end - 1);
    bool is_text = *at++ == ']';
    while (at < end && (is_text ? *at != '\a' && *at != '\\' : *at < '@'))
        at++;
    return MIN(at, end - 1);
}

/* Without its colours, and without what a carriage return has had written over. */
static char *plain_line(const uint8_t *at, const uint8_t *end)
{
    enum { TAB_STOP = 8 };
    char line[LONGEST_LINE + TAB_STOP + 1];
    size_t size = 0;
    bool starts_over = false;
    for (; at < end && size < LONGEST_LINE; at++) {
        if (*at == '\033') {
            at = skip_sequence(at, end);
        } else if (*at == '\r') {
            starts_over = true;
        } else if (*at == '\b') {
            size -= size > 0;
        } else if (*at && *at != '\a') {
            size = starts_over ? 0 : size;
            starts_over = false;
            do
                line[size++] = *at == '\t' ? ' ' : (char)*at;
            while (*at == '\t' && size % TAB_STOP);
        }
    }
    line[size] = '\0';
    return text_printable(line);
}

static void draw(struct pane *pane, struct scene *scene, struct area area)
{
    (void)scene;
    struct output_pane *output = (struct output_pane *)pane;
    const struct buffer *text = &output->printout->text;
    output->height = area.height;
    if (!text->size) {
        struct pen pen = pen_at(area, 1);
        pen_write(&pen, LOOK_PLAIN, " Nothing has been written.");
        return;
    }
    AUTO_VECTOR(const uint8_t *) ends = {0}; /* of the lines, from the last */
    const uint8_t *end = text->bytes + text->size - (text->bytes[text->size - 1] == '\n');
    for (; end && (long)ends.count <= output->back + area.height;
         end = memrchr(text->bytes, '\n', end - text->bytes))
        vector_push(&ends, end);
    long shown = MIN((long)ends.count, area.height);
    output->back = MIN(output->back, (long)ends.count - shown);
    for (long row = 0; row < shown; row++) {
        size_t number = output->back + shown - 1 - row;
        const uint8_t *start = number + 1 < ends.count ? ends.items[number + 1] + 1 : text->bytes;
        AUTO_FREE char *line = plain_line(start, ends.items[number]);
        struct pen pen = pen_at(area, row);
        pen_write(&pen, LOOK_PLAIN, line);
    }
}

static enum pane_reply press(struct pane *pane, struct scene *scene, struct key key)
{
    (void)scene;
    struct output_pane *output = (struct output_pane *)pane;
    long step = list_step_of(key, output->height);
    output->back = MAX(output->back - step, 0);
    return step ? PANE_HANDLED : PANE_IGNORED;
}

struct pane *output_pane(const struct printout *printout)
{
    struct output_pane *output = xmalloc(sizeof *output);
    *output = (struct output_pane){{"Enter\ttype a line\tCtrl-D\tend input\t↑↓\tscroll", draw,
                                    press, .needs_no_figures = true},
                                   printout};
    return &output->pane;
}
