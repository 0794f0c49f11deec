/* The differential flame graph. Only what changed by more than noise has a colour. */
#include <math.h>

#include "analysis/bounds.h"
#include "base/text.h"
#include "export/diff/diff_words.h"
#include "export/flame.h"

static const struct difference_row *costs_of(const struct diff *diff, uint32_t node)
{
    return &diff->difference->stacks[node];
}

static uint32_t color_of(const void *context, uint32_t node)
{
    static const uint8_t none[] = {222, 224, 228};
    static const uint8_t full[][3] = {
        [CHANGE_MORE] = {240, 92, 78}, [CHANGE_LESS] = {84, 148, 236}};
    const struct diff *diff = context;
    const struct difference_row *costs = costs_of(diff, node);
    const struct contrast *shown = node == TREE_ROOT    ? &diff->difference->whole
                                   : costs->self.change ? &costs->self
                                                        : &costs->total;
    double size = fmin(fabs(log2(shown->ratio)), 1);
    double strength = !shown->change       ? 0
                      : costs->self.change ? 0.65 + 0.35 * size
                                           : 0.2 + 0.2 * size;
    uint32_t color = 0;
    for (size_t i = 0; i < COUNT_OF(none); i++)
        color = color << 8 | (uint8_t)(none[i] + (full[shown->change][i] - none[i]) * strength);
    return color;
}

static char *describe(const struct diff *diff, const struct contrast *contrast)
{
    return xformat("%s → %s, %s%s%s", diff_cost(diff, contrast->sides[SIDE_OLD].mean).text,
                   diff_cost(diff, contrast->sides[SIDE_NEW].mean).text,
                   diff_ratio(contrast->ratio).text,
                   diff->difference->noise.log_drift != 0 ? " net of drift" : "",
                   contrast->change || contrast->ratio == 1 ? "" : " (noise)");
}

static char *title_of(const void *context, uint32_t node)
{
    const struct diff *diff = context;
    if (node == TREE_ROOT)
        return diff_describe_whole(diff);
    const struct label *label = tree_label(&diff->difference->tree, node);
    AUTO_FREE char *self = describe(diff, &costs_of(diff, node)->self);
    AUTO_FREE char *total = describe(diff, &costs_of(diff, node)->total);
    return xformat("%s (self: %s; total: %s%s%s)", label->name, self, total,
                   *label->place ? "; " : "", label->place);
}

/* A caption is cut at the edge of the picture, so a long text takes several. */
static void add_captions(struct flame *flame, enum flame_style style, const char *text)
{
    enum { MAX_LINE_BYTES = 130 };
    while (*text) {
        size_t size = strlen(text);
        const char *space = size > MAX_LINE_BYTES ? memrchr(text, ' ', MAX_LINE_BYTES) : NULL;
        AUTO_FREE char *line = xformat("%.*s", (int)(space ? (size_t)(space - text) : size), text);
        flame_caption(flame, style, line);
        text = space ? space + 1 : text + size;
    }
}

struct error *diff_write_svg(FILE *stream, const struct diff *diff)
{
    AUTO(flame_deinit) struct flame flame = {&diff->difference->tree, color_of, title_of, diff};
    for (enum side side = 0; side < SIDES; side++) {
        AUTO_FREE char *text = diff_describe_side(diff, side, diff->options.draws_arguments);
        flame_caption(&flame, FLAME_BOLD, text);
    }
    AUTO_FREE char *whole = diff_describe_whole(diff);
    AUTO_FREE char *reach = diff_describe_reach(diff);
    AUTO_FREE char *verdict = diff_describe_verdict(diff);
    flame_caption(&flame, FLAME_PLAIN, whole);
    add_captions(&flame, FLAME_PLAIN, reach);
    add_captions(&flame, diff->outcomes.fault || diff->verdict ? FLAME_WARNING : FLAME_BOLD,
                 verdict);
    flame_caption(&flame, FLAME_PLAIN, diff_describe_folding(diff));
    for (size_t i = 0; i < diff->run_count; i++) {
        if (diff_repeats_run(diff, i))
            continue;
        AUTO_FREE char *path = text_printable(diff->runs[i].path);
        VECTOR_EACH(caveat, &diff->overviews[i].caveats.all) {
            AUTO_FREE char *text = xformat("%s: %s", path, caveat->text);
            flame_caption(&flame, FLAME_WARNING, caveat->is_warning ? text : "");
        }
    }
    flame_caption(
        &flame, FLAME_PLAIN,
        diff->difference->is_exact
            ? "Red grew and blue shrank; pale if only with its callees. Each stack is as "
              "wide as the greater of old and new."
            : "Red grew and blue shrank, beyond the machine's drift; pale if only with its "
              "callees. Grey is noise. Each stack is as wide as the greater of old and new.");
    TRY(diff_check_output(diff, flame_size(&flame), BOUNDS_REMEDY_FILTER));
    flame_write(stream, &flame);
    return NULL;
}
