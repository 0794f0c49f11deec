/* A flame graph as a still picture, with no script. Each box has a title, which viewers show under
 * the pointer. */
#include "analysis/figures.h"
#include "analysis/top_down.h"
#include "base/hash.h"
#include "base/text.h"
#include "export/columns.h"
#include "export/formats.h"
#include "export/overview.h"

/* In pixels. */
enum { WIDTH = 1200, MARGIN = 12, ROW_HEIGHT = 17, TEXT_INSET = 3, TEXT_BASELINE = 12 };
enum { MIN_SHORTENED = 6 }; /* characters: less of a name says nothing */
#define CHARACTER_WIDTH 6.7 /* of the monospace font, at 11 pixels */
#define MIN_BOX_WIDTH   0.2

struct picture {
    FILE *stream;
    const struct overview *overview;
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

/* The colour depends only on the label, so that a function looks the same in two pictures. */
static void write_color(FILE *stream, const struct label *label, bool is_inlined)
{
    static const struct palette {
        uint8_t from[3], to[3];
    } palettes[LABEL_KINDS] = {
        [LABEL_FUNCTION] = {{246, 141, 98}, {250, 204, 104}},
        [LABEL_KERNEL] = {{128, 178, 232}, {146, 206, 226}},
        [LABEL_BROKEN] = {{232, 122, 150}, {232, 122, 150}},
        [LABEL_TASK] = {{208, 212, 218}, {208, 212, 218}},
    };
    const struct palette *palette = &palettes[label->kind];
    int mix = hash_text(label->name) >> 56;
    fputc('#', stream);
    for (size_t i = 0; i < COUNT_OF(palette->from); i++) {
        int value = palette->from[i] + (palette->to[i] - palette->from[i]) * mix / 255;
        fprintf(stream, "%02x", is_inlined ? (value + 255) / 2 : value);
    }
}

static char *describe_weight(const struct overview *overview, const struct tree_node *node)
{
    if (overview->is_time)
        return xstrdup(figure_duration(node->total).text);
    if (!overview->selection->profile->is_traced || !node->own)
        return xformat("%s %s", figure_count(node->total).text, overview->unit);
    return xformat("%s call%s, %s with its callees", figure_count(node->own).text,
                   node->own == 1 ? "" : "s", figure_count(node->total).text);
}

static void write_title(const struct picture *picture, uint32_t number)
{
    const struct tree_node *node = &picture->tree->nodes.items[number];
    const struct label *label = tree_label(picture->tree, number);
    AUTO_FREE char *weight = describe_weight(picture->overview, node);
    AUTO_FREE char *title =
        xformat("%s%s (%s, %s%s%s)", label->name, tree_is_inlined(node) ? ", inlined" : "", weight,
                figure_percent(node->total, picture->overview->weight).text,
                *label->binary ? ", " : "", text_base_name(label->binary));
    fputs("<title>", picture->stream);
    write_escaped(picture->stream, title);
    fputs("</title>", picture->stream);
}

static void write_box(const struct picture *picture, uint32_t number, double x)
{
    FILE *stream = picture->stream;
    const struct tree_node *node = &picture->tree->nodes.items[number];
    const struct label *label = tree_label(picture->tree, number);
    double width = box_width(picture, number);
    unsigned y = picture->root_y - node->depth * ROW_HEIGHT;
    fputs("<g>", stream);
    write_title(picture, number);
    fprintf(stream, "<rect x=\"%.2f\" y=\"%u\" width=\"%.2f\" height=\"%d\" fill=\"", x, y,
            width > 2 ? width - 0.5 : width, ROW_HEIGHT - 1);
    write_color(stream, label, tree_is_inlined(node));
    fputs("\"/>", stream);
    int room = (width - 2 * TEXT_INSET) / CHARACTER_WIDTH;
    if (room >= (int)MIN(columns_of(label->name), MIN_SHORTENED)) {
        AUTO_FREE char *name = columns_shorten(label->name, room);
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

struct caption {
    const char *text, *style;
};

static void write_caption(FILE *stream, const struct caption *caption, size_t row)
{
    AUTO_FREE char *text = columns_shorten(caption->text, (WIDTH - 2 * MARGIN) / CHARACTER_WIDTH);
    fprintf(stream, "<text x=\"%d\" y=\"%zu\"%s>", MARGIN,
            MARGIN + row * ROW_HEIGHT + TEXT_BASELINE, caption->style);
    write_escaped(stream, text);
    fputs("</text>\n", stream);
}

void export_svg(FILE *stream, const struct export_source *source)
{
    AUTO(overview_deinit) struct overview overview;
    overview_init(&overview, source->selection);
    AUTO(labels_deinit) struct labels labels = {0};
    AUTO(tree_deinit) struct tree tree;
    top_down_build(&tree, &labels, source->selection,
                   &(struct top_down_options){.shows_tasks = source->shows_tasks});

    AUTO_FREE char *summary =
        xformat("%s%s%s", overview.recording, *overview.wholeness ? ". " : "", overview.wholeness);
    AUTO_VECTOR(struct caption) captions = {0};
    vector_push(&captions, (struct caption){overview.command, " font-weight=\"bold\""});
    vector_push(&captions, (struct caption){summary, ""});
    VECTOR_EACH(caveat, &overview.caveats.all)
        if (caveat->is_warning)
            vector_push(&captions, (struct caption){caveat->text, " fill=\"#a3203f\""});
    if (*overview.filtering)
        vector_push(&captions, (struct caption){overview.filtering, ""});
    if (*overview.width)
        vector_push(&captions, (struct caption){overview.width, ""});

    struct picture picture = {stream, &overview, &tree};
    picture.scale = (WIDTH - 2 * MARGIN) / (double)MAX(overview.weight, 1);
    picture.root_y = MARGIN + (captions.count + 1 + deepest_box(&picture)) * ROW_HEIGHT;
    unsigned height = picture.root_y + ROW_HEIGHT + MARGIN;
    fprintf(stream,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\" "
            "viewBox=\"0 0 %d %u\" font-family=\"monospace\" font-size=\"11\" fill=\"#231a14\">\n"
            "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
            WIDTH, height, WIDTH, height);
    VECTOR_EACH(caption, &captions)
        write_caption(stream, caption, caption - captions.items);
    write_boxes(&picture);
    fputs("</svg>\n", stream);
}
