#include "export/report/report.h"

#include "analysis/tree/callers.h"
#include "analysis/tree/top_down.h"

const char *const report_view_names[REPORT_VIEWS] = {
    [REPORT_FLAT] = "flat",   [REPORT_TOP_DOWN] = "top-down",   [REPORT_CALLERS] = "callers",
    [REPORT_SITES] = "sites", [REPORT_PROCESSES] = "processes", [REPORT_DURATIONS] = "durations",
};

/* By label: the functions that the filter names. NULL if it names none. */
static bool *named_functions(struct labels *labels, const struct selection *selection)
{
    const struct profile *profile = selection->profile;
    const bool *matches = selection_named(selection);
    if (!matches)
        return NULL;
    bool *named = xcalloc(labels->all.count + profile->functions.count, sizeof *named);
    for (uint32_t function = 0; function < profile->functions.count; function++)
        if (matches[function])
            named[labels_add_function(labels, profile, function)] = true;
    return named;
}

/* The least weight that is at least this share of the whole. */
static uint64_t weight_at(double percent, uint64_t whole)
{
    long double exact = (long double)whole * percent / 100;
    if (exact >= whole)
        return whole;
    uint64_t weight = exact;
    return weight + (exact - weight > 1e-9);
}

static bool shows_calls(const struct selection *selection)
{
    return selection_metric(selection)->quantity == QUANTITY_CALLS;
}

static struct error *find_callers(struct report *report, const struct selection *selection)
{
    AUTO_FREE bool *starts = named_functions(&report->labels, selection);
    struct callers_options options = {
        .starts = starts,
        .weighs_callees = starts && !shows_calls(selection),
        .min_weight = report->min_weight,
        /* One level more shows which rows are cut. */
        .max_depth = MAX(report->options.max_depth, report->options.max_depth + 1),
    };
    return callers_build(&report->callers, &report->top_down, &options);
}

static int compare_sites(const void *left, const void *right)
{
    const struct report_site *a = left, *b = right;
    if (a->weight != b->weight)
        return COMPARE(b->weight, a->weight);
    return label_compare(a->callee, b->callee) ?: strverscmp(a->site.text, b->site.text);
}

static struct error *find_sites(struct report *report, const struct selection *selection)
{
    const struct profile *profile = selection->profile;
    if (!profile->origin.has_call_sites || !profile_counts_calls(profile))
        return error_advise(error_new("only a trace counts calls by site"),
                            "make one with 'backstay trace', or use --view callers");
    struct call_graph *graph = &report->graph;
    call_graph_build(graph, selection, false);
    const struct profile_metric *time = profile_find_metric(profile, QUANTITY_CALL_TIME);
    size_t time_column = time ? call_graph_swap(graph, time - profile->metrics.items) : SIZE_MAX;
    VECTOR_EACH(arc, &graph->arcs) {
        if (!arc->calls)
            continue;
        const struct label *caller = call_graph_label(graph, arc->caller);
        uint64_t total_ns = time_column < graph->column_count ? arc->costs[time_column] : 0;
        vector_push(&report->called_sites,
                    (struct report_site){
                        .caller = label_is_function(caller) ? caller : NULL,
                        .callee = call_graph_label(graph, arc->callee),
                        .site = sites_get(&graph->sites, arc->site),
                        .weight = shows_calls(selection) ? arc->calls : arc->costs[0],
                        .tally = {.calls = arc->calls, .total_ns = total_ns},
                    });
    }
    vector_sort(&report->called_sites, compare_sites);
    return NULL;
}

struct error *report_init(struct report *report, const struct export_source *source,
                          const struct report_options *options)
{
    const struct selection *selection = source->selection;
    bool has_calls = profile_counts_calls(selection->profile);
    *report = (struct report){.options = *options, .shows_tasks = source->shows_tasks};
    overview_init(&report->overview, selection);
    report->min_weight = weight_at(options->min_percent, report->overview.weight);
    /* Merged, a function's calls to itself would be put down to its caller. */
    bool counts_callers = has_calls && options->view == REPORT_CALLERS;
    struct top_down_options shape = {
        .shows_tasks = source->shows_tasks,
        .merges_recursion = !options->shows_every_frame && !counts_callers,
        .order = TREE_HEAVIEST_FIRST,
        .sites = has_calls ? &report->sites : NULL,
    };
    bool is_split = source->shows_tasks && options->view != REPORT_CALLERS;
    if (is_split)
        top_down_build_split(&report->merged, &report->top_down, &report->labels, selection, shape,
                             options->view == REPORT_TOP_DOWN ? report->min_weight : UINT64_MAX);
    else
        top_down_build(&report->top_down, &report->labels, selection, &shape);
    if (options->view == REPORT_CALLERS)
        TRY(find_callers(report, selection));
    if (options->view == REPORT_SITES)
        TRY(find_sites(report, selection));
    if (options->view == REPORT_DURATIONS && !selection->profile->durations.count)
        return error_advise(error_new("this profile does not say how long single calls took"),
                            "make one with 'backstay trace --patch', without --counts");
    ipc_init(&report->ipc, selection, &report->labels);
    flat_build(&report->flat, is_split ? &report->merged : &report->top_down, options->order);
    return NULL;
}

void report_deinit(struct report *report)
{
    vector_deinit(&report->called_sites);
    call_graph_deinit(&report->graph);
    sites_deinit(&report->sites);
    ipc_deinit(&report->ipc);
    flat_deinit(&report->flat);
    tree_deinit(&report->callers);
    tree_deinit(&report->merged);
    tree_deinit(&report->top_down);
    labels_deinit(&report->labels);
    overview_deinit(&report->overview);
}

static bool has_row(const struct report *report, const struct tree *tree, uint32_t node)
{
    return tree->nodes.items[node].total >= report->min_weight &&
           (report->options.view != REPORT_FLAT || tree_label(tree, node)->kind == LABEL_TASK);
}

/* `path` has the latest row at each of `length` depths. */
static void add_row(struct report_rows *rows, uint32_t node, const uint32_t *path, size_t length)
{
    uint32_t depth = rows->tree->nodes.items[node].depth;
    uint32_t parent = path[depth - 1];
    if (parent != REPORT_NO_ROW)
        rows->all.items[parent].children++;
    if (length > depth)
        rows->all.items[path[depth]].is_last = false;
    vector_push(&rows->all, (struct report_row){.node = node, .parent = parent, .is_last = true});
}

void report_rows_init(struct report_rows *rows, const struct report *report)
{
    const struct report_options *options = &report->options;
    const struct tree *tree =
        options->view == REPORT_CALLERS ? &report->callers : &report->top_down;
    *rows = (struct report_rows){.tree = tree};
    if (options->view == REPORT_SITES || options->view == REPORT_DURATIONS)
        return;
    uint32_t tops_left = options->view == REPORT_TOP_DOWN ? REPORT_NO_LIMIT : options->max_rows;
    AUTO_VECTOR(uint32_t) path = {0};
    vector_push(&path, REPORT_NO_ROW);
    for (uint32_t node = tree_next(tree, TREE_ROOT); node != TREE_ROOT;) {
        uint32_t depth = tree->nodes.items[node].depth;
        if (depth == 1 && tops_left-- == 0)
            break;
        if (!has_row(report, tree, node)) {
            node = tree_skip(tree, node);
        } else if (depth > options->max_depth) {
            rows->all.items[*vector_last(&path)].is_cut = true;
            node = tree_skip(tree, tree->nodes.items[node].parent);
        } else {
            add_row(rows, node, path.items, path.count);
            path.count = depth;
            vector_push(&path, rows->all.count - 1);
            node = tree_next(tree, node);
        }
    }
}

void report_rows_deinit(struct report_rows *rows)
{
    vector_deinit(&rows->all);
}

uint64_t report_row_text_size(const struct report *report, const struct report_rows *rows,
                              const struct report_row *row)
{
    uint64_t size = label_size(tree_label(rows->tree, row->node));
    for (size_t i = 0; i < TALLY_MAX_SITES; i++)
        size += strlen(sites_get(&report->sites, tree_tally(rows->tree, row->node)->sites[i]).text);
    return size;
}

uint64_t report_site_text_size(const struct report_site *site)
{
    return (site->caller ? site->caller->name_size : 0) + label_size(site->callee) +
           strlen(site->site.text) + strlen(site->site.file);
}
