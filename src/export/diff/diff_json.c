#include <math.h>

#include "analysis/bounds.h"
#include "export/diff/diff_words.h"
#include "export/json.h"

enum { JSON_DIFF_VERSION = 1 };

static const char *const side_names[SIDES] = {"old", "new"};

static const char *const verdict_names[] = {
    [VERDICT_PASSED] = "passed",
    [VERDICT_CANNOT_TELL] = "cannot-tell",
    [VERDICT_FAILED] = "failed",
};

static void put_verdict(json_t *item, const struct diff *diff, enum verdict verdict)
{
    json_put(item, "fails", json_boolean(verdict == VERDICT_FAILED));
    json_put(item, "verdict",
             diff_has_gate(diff) ? json_string(verdict_names[verdict]) : json_null());
}

static void put_contrast(json_t *item, const struct contrast *contrast)
{
    static const char *const changes[] = {
        [CHANGE_NONE] = "none", [CHANGE_MORE] = "more", [CHANGE_LESS] = "less"};
    for (enum side side = 0; side < SIDES; side++)
        json_put(item, side_names[side], json_real(contrast->sides[side].mean));
    json_put(item, "ratio", json_real(contrast->ratio) ?: json_null());
    json_put(item, "p", json_real(contrast->p));
    json_put(item, "change", json_string(changes[contrast->change]));
}

/* Stacks name their parents, since their text can be as long as the square of the tree. */
static void put_stack(json_t *item, const struct tree *tree, uint32_t node)
{
    uint32_t parent = tree->nodes.items[node].parent;
    json_put_count(item, "id", node);
    json_put(item, "parent", parent == TREE_ROOT ? json_null() : json_integer(parent));
}

static void put_row(json_t *item, const struct diff *diff, const struct diff_row *row)
{
    const struct label *label = diff_label(diff, row);
    if (diff->options.view == DIFF_STACKS)
        put_stack(item, &diff->difference->tree, row->subject);
    json_put(item, "name", json_string(label->name));
    json_put(item, "binary", label_is_function(label) ? json_string(label->binary) : json_null());
    json_put_language(item, label->language);
    put_contrast(json_put_object(item, "own"), &row->costs->self);
    put_contrast(json_put_object(item, "total"), &row->costs->total);
    put_verdict(item, diff, row->verdict);
}

static void put_noise(json_t *item, const struct noise *noise)
{
    json_put(item, "drift", json_real(exp(noise->log_drift)));
    json_put(item, "drift_limit", json_real(exp(noise->drift_limit)));
    json_put(item, "unsteadiness", json_real(noise->unsteadiness));
    json_put(item, "least_ratio", json_real(noise->least_ratio));
    json_put(item, "least_local_ratio", json_real(noise->least_local_ratio));
}

static uint64_t written_size(const struct diff *diff)
{
    enum { ROW_SIZE = 256 };
    uint64_t size = 0;
    VECTOR_EACH(row, &diff->rows)
        size += ROW_SIZE + label_size(diff_label(diff, row));
    return size;
}

struct error *diff_write_json(FILE *stream, const struct diff *diff)
{
    TRY(diff_check_output(diff, written_size(diff), BOUNDS_REMEDY_FILTER));
    const struct difference *difference = diff->difference;
    json_auto_t *document = json_object();
    json_put_count(document, "version", JSON_DIFF_VERSION);
    json_put(document, "changed", json_boolean(diff->change_count || difference->whole.change));
    put_verdict(document, diff, diff->verdict);
    AUTO_FREE char *reason = diff_describe_verdict(diff);
    json_put(document, "reason", *reason ? json_string(reason) : json_null());
    json_put(document, "ended_alike", json_boolean(!diff->outcomes.fault));
    json_put(document, "metric", json_string(diff->overviews->metric));
    json_put(document, "unit",
             json_string(difference->unit == UNIT_COUNT ? diff->overviews->unit_name
                                                        : metric_unit_names[difference->unit]));
    json_put(document, "is_exact", json_boolean(difference->is_exact));
    put_contrast(json_put_object(document, "whole"), &difference->whole);
    put_noise(json_put_object(document, "noise"), &difference->noise);
    json_t *sides[SIDES];
    for (enum side side = 0; side < SIDES; side++)
        sides[side] = json_put_array(document, side_names[side]);
    for (size_t i = 0; i < diff->run_count; i++) {
        json_t *run = json_push_object(sides[diff->runs[i].side]);
        json_put(run, "path", json_text(diff->runs[i].path));
        json_put_overview(run, &diff->overviews[i]);
    }
    struct json_writer writer = json_write_head(stream, document);
    json_write_list(&writer, diff_view_names[diff->options.view]);
    VECTOR_EACH(row, &diff->rows) {
        json_auto_t *item = json_object();
        put_row(item, diff, row);
        json_write_item(&writer, item);
    }
    json_write_end(&writer);
    return NULL;
}
