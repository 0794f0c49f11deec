/* Trees are flat arrays, because JSON readers limit nesting to far less than a stack's depth. */
#include "analysis/bounds.h"
#include "export/report/call_times.h"
#include "export/report/report_processes.h"
#include "export/usage.h"

enum { JSON_REPORT_VERSION = 1 };

static void put_label(json_t *item, const struct label *label, bool is_inlined)
{
    json_put(item, "name", json_string(label->name));
    json_put(item, "kind", json_string(label_kind_name(label->kind)));
    json_put(item, "binary", label_is_function(label) ? json_string(label->binary) : json_null());
    json_put_language(item, label->language);
    json_put(item, "is_inlined", json_boolean(is_inlined));
}

static const struct profile *profile_of(const struct report *report)
{
    return report->overview.selection->profile;
}

static void put_tally(json_t *item, const struct report *report, const struct tally *tally)
{
    if (profile_counts_calls(profile_of(report)))
        json_put_count(item, "calls", tally->calls);
    if (profile_times_calls(profile_of(report))) {
        json_put_count(item, "own_ns", tally->self_ns);
        json_put_count(item, "total_ns", tally->total_ns);
    }
}

static void write_functions(struct json_writer *writer, const struct report *report)
{
    json_write_list(writer, "functions");
    VECTOR_EACH(row, &report->flat.rows) {
        json_auto_t *item = json_object();
        put_label(item, row->label, row->is_inlined);
        json_put_count(item, "own", row->self);
        json_put_count(item, "total", row->total);
        put_tally(item, report, &row->tally);
        if (report->ipc.is_known)
            json_put_ratio(item, "ipc", report_ipc(report, row));
        json_write_item(writer, item);
    }
}

static void write_sites(struct json_writer *writer, const struct report *report)
{
    json_write_list(writer, "sites");
    VECTOR_EACH(row, &report->called_sites) {
        json_auto_t *item = json_object();
        put_label(item, row->callee, false);
        json_put(item, "caller", row->caller ? json_string(row->caller->name) : json_null());
        json_put(item, "site", *row->site.text ? json_string(row->site.text) : json_null());
        json_put(item, "file", *row->site.file ? json_string(row->site.file) : json_null());
        json_put(item, "line", row->site.line ? json_integer(row->site.line) : json_null());
        json_put_count(item, "calls", row->tally.calls);
        if (profile_times_calls(profile_of(report)))
            json_put_count(item, "total_ns", row->tally.total_ns);
        json_write_item(writer, item);
    }
}

static void put_node_sites(json_t *item, const struct report *report, const struct tally *tally)
{
    json_t *sites = json_put_array(item, "sites");
    for (size_t i = 0; i < TALLY_MAX_SITES && tally->sites[i] != SITE_NONE; i++)
        json_push(sites, json_string(sites_get(&report->sites, tally->sites[i]).text));
    json_put(item, "has_more_sites", json_boolean(tally->has_more_sites));
}

static void write_tree(struct json_writer *writer, const struct report *report,
                       const struct report_rows *rows)
{
    json_write_list(writer, "tree");
    VECTOR_EACH(row, &rows->all) {
        const struct tree_node *node = &rows->tree->nodes.items[row->node];
        json_auto_t *item = json_object();
        json_put(item, "parent",
                 row->parent == REPORT_NO_ROW ? json_null() : json_integer(row->parent));
        put_label(item, tree_label(rows->tree, row->node), tree_is_inlined(node));
        json_put(item, "is_recursive", json_boolean(node->traits & TREE_RECURSIVE));
        if (report->options.view == REPORT_TOP_DOWN)
            json_put_count(item, "own", node->self);
        json_put_count(item, "total", node->total);
        put_tally(item, report, tree_tally(rows->tree, row->node));
        if (profile_of(report)->origin.has_call_sites)
            put_node_sites(item, report, tree_tally(rows->tree, row->node));
        json_write_item(writer, item);
    }
}

/* Of the lists that repeat names. */
static uint64_t written_size(const struct report *report, const struct report_rows *rows)
{
    enum { ITEM_SIZE = 128 };
    uint64_t size = call_times_json_size(report);
    VECTOR_EACH(row, &rows->all)
        size += ITEM_SIZE + report_row_text_size(report, rows, row);
    VECTOR_EACH(site, &report->called_sites)
        size += ITEM_SIZE + report_site_text_size(site);
    return size;
}

struct error *report_write_json(FILE *stream, const struct report *report)
{
    AUTO(report_rows_deinit) struct report_rows rows;
    report_rows_init(&rows, report);
    TRY(bounds_check_output(profile_of(report), written_size(report, &rows), REPORT_REMEDY));
    json_auto_t *head = json_object();
    json_put_count(head, "version", JSON_REPORT_VERSION);
    json_put_overview(head, &report->overview);
    if (profile_of(report)->usage.count)
        json_put(head, "memory", usage_json(report->overview.selection));
    json_put(head, "view", json_string(report_view_names[report->options.view]));
    struct json_writer writer = json_write_head(stream, head);
    write_functions(&writer, report);
    if (report->options.view == REPORT_SITES)
        write_sites(&writer, report);
    else if (report->options.view == REPORT_PROCESSES)
        report_processes_write_json(&writer, report);
    else if (report->options.view != REPORT_FLAT && report->options.view != REPORT_DURATIONS)
        write_tree(&writer, report, &rows);
    call_times_write_json(&writer, report);
    json_write_end(&writer);
    return NULL;
}
