/* One offline page: the viewer from web/, around the profile as JSON. web/profile.js reads it. */
#include <inttypes.h>

#include "analysis/top_down.h"
#include "export/formats.h"
#include "export/json.h"

/* Made from web/ by tools/embed_page.py. */
extern const char page_before_data[], page_after_data[];

/* No "<" may reach the page, or a name could end the element that holds the data. */
static int write_json_piece(const char *piece, size_t size, void *stream)
{
    for (size_t i = 0; i < size; i++) {
        if (piece[i] == '<')
            fputs("\\u003c", stream);
        else
            fputc_unlocked(piece[i], stream);
    }
    return 0;
}

static void write_member(FILE *stream, const char *key, json_t *value)
{
    fprintf(stream, "\"%s\":", key);
    json_dump_callback(value, write_json_piece, stream, JSON_COMPACT);
    fputs(",\n", stream);
    json_decref(value);
}

static json_t *overview_json(const struct selection *selection)
{
    AUTO(overview_deinit) struct overview overview;
    overview_init(&overview, selection);
    json_t *object = json_object();
    json_put_overview(object, &overview);
    json_t *words = json_put_object(object, "words");
    json_put(words, "recording", json_string(overview.recording));
    json_put(words, "wholeness", json_string(overview.wholeness));
    json_put(words, "width", json_string(overview.width));
    json_put(words, "filtering", json_string(overview.filtering));
    return object;
}

/* Each is [name, kind, path]; paths are numbers in the pool. */
static json_t *labels_json(const struct labels *labels, struct string_pool *paths)
{
    json_t *array = json_array();
    VECTOR_EACH(label, &labels->all)
        json_push(array, json_pack("[ssi]", label->name, label_kind_name(label->kind),
                                   (int)string_pool_number(paths, label->binary)));
    return array;
}

/* Each line of the profile as two numbers in a row: its path in the pool, and its line number. */
static json_t *lines_json(const struct profile *profile, struct string_pool *paths)
{
    json_t *array = json_array();
    VECTOR_EACH(line, &profile->lines) {
        json_push(array, json_integer(string_pool_number(paths, line->file)));
        json_push(array, json_integer(line->number));
    }
    return array;
}

static json_t *paths_json(const struct string_pool *paths)
{
    json_t *array = json_array();
    VECTOR_EACH(path, &paths->strings)
        json_push(array, json_text(*path));
    return array;
}

/* Four numbers for each node, in depth-first order: how many levels it lies above the place of a
 * child of the one before; twice its label, and one more if inlined; its line, from 1; its own
 * weight. There can be millions, so they do not go through Jansson's objects. */
static void write_nodes(FILE *stream, const struct tree *tree)
{
    fputs("\"nodes\":[0,0,0,0", stream);
    uint32_t previous_depth = 0;
    TREE_EACH(number, tree) {
        const struct tree_node *node = &tree->nodes.items[number];
        fprintf(stream, ",%" PRIu32 ",%" PRIu32 ",%" PRIu32 ",%" PRIu64,
                previous_depth + 1 - node->depth, node->label * 2 + tree_is_inlined(node),
                node->line == TREE_NO_LINE ? 0 : node->line + 1, node->own);
        previous_depth = node->depth;
    }
    fputc(']', stream);
}

void export_html(FILE *stream, const struct export_source *source)
{
    AUTO(labels_deinit) struct labels labels = {0};
    AUTO(tree_deinit) struct tree tree;
    top_down_build(&tree, &labels, source->selection,
                   &(struct top_down_options){.shows_tasks = source->shows_tasks});
    AUTO(string_pool_deinit) struct string_pool paths = {0};

    fprintf(stream, "%s{", page_before_data);
    write_member(stream, "overview", overview_json(source->selection));
    write_member(stream, "labels", labels_json(&labels, &paths));
    write_member(stream, "lines", lines_json(source->selection->profile, &paths));
    write_member(stream, "paths", paths_json(&paths));
    write_nodes(stream, &tree);
    fprintf(stream, "}%s", page_after_data);
}
