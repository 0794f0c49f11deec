/* The flame graph of one profile. */
#include "analysis/bounds.h"
#include "analysis/tree/top_down.h"
#include "analysis/words/figures.h"
#include "base/hash.h"
#include "export/flame.h"
#include "export/formats/formats.h"
#include "export/overview.h"

struct picture {
    const struct overview *overview;
    const struct tree *tree;
};

/* The colour depends only on the label, so that a function looks the same in two pictures. */
static uint32_t color_of(const void *context, uint32_t node)
{
    static const struct palette {
        uint8_t from[3], to[3];
    } palettes[LABEL_KINDS] = {
        [LABEL_FUNCTION] = {{246, 141, 98}, {250, 204, 104}},
        [LABEL_KERNEL] = {{128, 178, 232}, {146, 206, 226}},
        [LABEL_BROKEN] = {{232, 122, 150}, {232, 122, 150}},
        [LABEL_TASK] = {{208, 212, 218}, {208, 212, 218}},
    };
    /* Their hues are those of the page. */
    static const struct palette of_languages[LANGUAGES] = {
        [LANGUAGE_PYTHON] = {{122, 204, 150}, {158, 222, 160}},
        [LANGUAGE_JAVA] = {{96, 206, 196}, {140, 224, 204}},
        [LANGUAGE_JAVASCRIPT] = {{178, 206, 92}, {206, 222, 116}},
        [LANGUAGE_RUBY] = {{226, 150, 216}, {238, 176, 220}},
        [LANGUAGE_PHP] = {{170, 166, 244}, {190, 190, 250}},
        [LANGUAGE_PERL] = {{88, 204, 230}, {130, 220, 236}},
        [LANGUAGE_LUA] = {{200, 156, 238}, {214, 180, 244}},
    };
    const struct picture *picture = context;
    const struct label *label = tree_label(picture->tree, node);
    bool is_inlined = tree_is_inlined(&picture->tree->nodes.items[node]);
    const struct palette *palette =
        label->language ? &of_languages[label->language] : &palettes[label->kind];
    int mix = hash_text(label->name) >> 56;
    uint32_t color = 0;
    for (size_t i = 0; i < COUNT_OF(palette->from); i++) {
        int value = palette->from[i] + (palette->to[i] - palette->from[i]) * mix / 255;
        color = color << 8 | (is_inlined ? (value + 255) / 2 : value);
    }
    return color;
}

static char *describe_weight(const struct overview *overview, const struct tree_node *node)
{
    if (overview->unit != UNIT_COUNT)
        return xstrdup(figure_in_unit(node->total, overview->unit).text);
    if (selection_metric(overview->selection)->quantity != QUANTITY_CALLS || !node->self)
        return xformat("%s %s", figure_count(node->total).text, overview->unit_name);
    return xformat("%s call%s, %s with its callees", figure_count(node->self).text,
                   node->self == 1 ? "" : "s", figure_count(node->total).text);
}

static char *title_of(const void *context, uint32_t number)
{
    const struct picture *picture = context;
    const struct tree_node *node = &picture->tree->nodes.items[number];
    const struct label *label = tree_label(picture->tree, number);
    AUTO_FREE char *weight = describe_weight(picture->overview, node);
    return xformat("%s%s (%s, %s%s%s%s%s)", label->name, tree_is_inlined(node) ? ", inlined" : "",
                   weight, figure_percent(node->total, picture->overview->weight).text,
                   label->language ? ", " : "", language_names[label->language].name,
                   *label->place ? ", " : "", label->place);
}

struct error *export_svg(FILE *stream, const struct export_source *source)
{
    AUTO(overview_deinit) struct overview overview;
    overview_init(&overview, source->selection);
    AUTO(labels_deinit) struct labels labels = {0};
    AUTO(tree_deinit) struct tree tree;
    top_down_build(&tree, &labels, source->selection,
                   &(struct top_down_options){.shows_tasks = source->shows_tasks});

    AUTO_FREE char *summary =
        xformat("%s%s%s", overview.recording, *overview.wholeness ? ". " : "", overview.wholeness);
    struct picture picture = {&overview, &tree};
    AUTO(flame_deinit) struct flame flame = {&tree, color_of, title_of, &picture};
    flame_caption(&flame, FLAME_BOLD, overview.command);
    flame_caption(&flame, FLAME_PLAIN, summary);
    VECTOR_EACH(caveat, &overview.caveats.all)
        if (caveat->is_warning)
            flame_caption(&flame, FLAME_WARNING, caveat->text);
    flame_caption(&flame, FLAME_PLAIN, overview.filtering);
    flame_caption(&flame, FLAME_PLAIN, overview.folding);
    flame_caption(&flame, FLAME_PLAIN, overview.width_note);
    TRY(bounds_check_output(source->selection->profile, flame_size(&flame), BOUNDS_REMEDY_FILTER));
    flame_write(stream, &flame);
    return NULL;
}
