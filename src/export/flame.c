#include "export/flame.h"

#include <inttypes.h>

#include "export/columns.h"

/* In pixels. */
enum { WIDTH = 1200, MARGIN = 12, ROW_HEIGHT = 17, TEXT_INSET = 3, TEXT_BASELINE = 12 };
enum { MIN_SHORTENED = 6 }; /* characters: less of a name says nothing */
#define CHARACTER_WIDTH 6.7 /* of the monospace font, at 11 pixels */
#define MIN_BOX_WIDTH   0.2

struct picture {
    FILE *stream;
    const struct flame *flame;
    const struct tree *tree;
    double scale;    /* pixels for a weight of one */
    unsigned root_y; /* the top of the root's box */
};

static void write_escaped(FILE *stream, const char *text)
{
    for (; *text; text++) {
        if (strchr("<>&", *text))
            fprintf(stream, "&#%d;", *text);
        else
            fputc(*text, stream);
    }
}

static double box_width(const struct picture *picture, uint32_t node)
{
    return (double)picture->tree->nodes.items[node].total * picture->scale;
}

static void write_box(const struct picture *picture, uint32_t number, double x)
{
    FILE *stream = picture->stream;
    const struct tree_node *node = &picture->tree->nodes.items[number];
    const struct label *label = tree_label(picture->tree, number);
    double width = box_width(picture, number);
    unsigned y = picture->root_y - node->depth * ROW_HEIGHT;
    const struct flame *flame = picture->flame;
    AUTO_FREE char *title = flame->title(flame->context, number);
    fputs("<g><title>", stream);
    write_escaped(stream, title);
    fputs("</title>", stream);
    fprintf(stream,
            "<rect x=\"%.2f\" y=\"%u\" width=\"%.2f\" height=\"%d\" fill=\"#%06" PRIx32 "\"/>", x,
            y, width > 2 ? width - 0.5 : width, ROW_HEIGHT - 1,
            flame->color(flame->context, number));
    int room = (width - 2 * TEXT_INSET) / CHARACTER_WIDTH;
    if (room >= (int)MIN(columns_of(label->title), MIN_SHORTENED)) {
        AUTO_FREE char *name = columns_shorten(label->title, room);
        fprintf(stream, "<text x=\"%.2f\" y=\"%u\">", x + TEXT_INSET, y + TEXT_BASELINE);
        write_escaped(stream, name);
        fputs("</text>", stream);
    }
    fputs("</g>\n", stream);
}

static void write_boxes(const struct picture *picture)
{
    const struct tree *tree = picture->tree;
    AUTO_VECTOR(double) next_x = {0}; /* by depth */
    vector_push(&next_x, MARGIN);
    uint32_t node = TREE_ROOT;
    do {
        next_x.count = tree->nodes.items[node].depth + 1;
        double x = *vector_last(&next_x), width = box_width(picture, node);
        *vector_last(&next_x) += width;
        vector_push(&next_x, x);
        if (width >= MIN_BOX_WIDTH)
            write_box(picture, node, x);
        node = width >= MIN_BOX_WIDTH ? tree_next(tree, node) : tree_skip(tree, node);
    } while (node != TREE_ROOT);
}

static uint32_t deepest_box(const struct picture *picture)
{
    uint32_t depth = 0;
    for (uint32_t node = 0; node < picture->tree->nodes.count; node++)
        if (box_width(picture, node) >= MIN_BOX_WIDTH)
            depth = MAX(depth, picture->tree->nodes.items[node].depth);
    return depth;
}

struct flame_caption {
    char *text;
    enum flame_style style;
};

void flame_caption(struct flame *flame, enum flame_style style, const char *text)
{
    if (*text)
        vector_push(&flame->captions, (struct flame_caption){xstrdup(text), style});
}

static void write_caption(FILE *stream, const struct flame_caption *caption, size_t row)
{
    static const char *const styles[] = {
        [FLAME_PLAIN] = "",
        [FLAME_BOLD] = " font-weight=\"bold\"",
        [FLAME_WARNING] = " fill=\"#a3203f\"",
    };
    AUTO_FREE char *text = columns_shorten(caption->text, (WIDTH - 2 * MARGIN) / CHARACTER_WIDTH);
    fprintf(stream, "<text x=\"%d\" y=\"%zu\"%s>", MARGIN,
            MARGIN + row * ROW_HEIGHT + TEXT_BASELINE, styles[caption->style]);
    write_escaped(stream, text);
    fputs("</text>\n", stream);
}

static double scale_of(const struct tree *tree)
{
    return (WIDTH - 2 * MARGIN) / (double)MAX(tree->nodes.items[TREE_ROOT].total, 1);
}

uint64_t flame_size(const struct flame *flame)
{
    enum { BOX_SIZE = 160 };
    struct picture picture = {NULL, flame, flame->tree, scale_of(flame->tree)};
    uint64_t size = 0;
    for (uint32_t node = 0; node < flame->tree->nodes.count; node++)
        if (box_width(&picture, node) >= MIN_BOX_WIDTH)
            size += BOX_SIZE + label_size(tree_label(flame->tree, node));
    return size;
}

void flame_write(FILE *stream, const struct flame *flame)
{
    struct picture picture = {stream, flame, flame->tree, scale_of(flame->tree)};
    picture.root_y = MARGIN + (flame->captions.count + 1 + deepest_box(&picture)) * ROW_HEIGHT;
    unsigned height = picture.root_y + ROW_HEIGHT + MARGIN;
    fprintf(stream,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\" "
            "viewBox=\"0 0 %d %u\" font-family=\"monospace\" font-size=\"11\" fill=\"#231a14\">\n"
            "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
            WIDTH, height, WIDTH, height);
    VECTOR_EACH(caption, &flame->captions)
        write_caption(stream, caption, caption - flame->captions.items);
    write_boxes(&picture);
    fputs("</svg>\n", stream);
}

void flame_deinit(struct flame *flame)
{
    VECTOR_EACH(caption, &flame->captions)
        free(caption->text);
    vector_deinit(&flame->captions);
}
