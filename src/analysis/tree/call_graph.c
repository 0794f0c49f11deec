#include "analysis/tree/call_graph.h"

/* The profile's nodes, linked for a walk. Only those with a cost are. */
struct branch {
    uint64_t self, total;
    uint32_t first_child, next_sibling; /* or PROFILE_NO_NODE */
    uint32_t root;
};

/* What stands above a sample's frames, from [root] on. */
struct markers {
    size_t count;
    uint32_t functions[1 + LABELS_MAX_MARKERS];
};

struct builder {
    struct call_graph *graph;
    const struct profile *profile;
    bool shows_tasks;
    size_t column;
    struct branch *branches;
    uint32_t *line_functions; /* one more than the function, or 0 before it is needed */
    VECTOR(uint32_t) open;    /* by function: how often it is in the stack being walked */
    VECTOR(struct markers) markers;
    struct map marker_numbers; /* by thread and ending */
    struct string_pool files;
    struct map functions, spots, places, arcs;
};

static uint32_t add_function(struct builder *builder, struct graph_function function)
{
    struct call_graph *graph = builder->graph;
    uint64_t key = map_pair(function.label, string_pool_number(&builder->files, function.file));
    uint32_t number = map_intern(&builder->functions, key, graph->functions.count);
    if (number == graph->functions.count) {
        vector_push(&graph->functions, function);
        vector_push(&builder->open, 0);
    }
    return number;
}

static uint32_t function_at(struct builder *builder, uint32_t line_number)
{
    const struct profile *profile = builder->profile;
    const struct profile_line *line = &profile->lines.items[line_number];
    uint32_t *known = &builder->line_functions[line_number];
    if (!*known) {
        uint32_t label = labels_add_function(&builder->graph->labels, profile, line->function);
        uint32_t first_line = profile->origin.has_call_sites ? line->number : 0;
        *known = add_function(builder, (struct graph_function){label, first_line, line->file}) + 1;
    }
    return *known - 1;
}

static uint32_t number_pair(struct map *map, uint32_t high, uint32_t low)
{
    return map_intern(map, map_pair(high, low), map->count);
}

static struct graph_arc *add_arc(struct builder *builder, uint32_t caller, uint32_t callee,
                                 uint32_t line, uint32_t site, uint64_t cost)
{
    struct call_graph *graph = builder->graph;
    uint32_t place =
        number_pair(&builder->places, caller, number_pair(&builder->spots, line, site));
    uint32_t number = number_pair(&builder->arcs, place, callee);
    if (number == graph->arcs.count)
        vector_push(&graph->arcs, (struct graph_arc){caller, callee, line, site});
    graph->arcs.items[number].costs[builder->column] += cost;
    return &graph->arcs.items[number];
}

static bool counts_calls(const struct builder *builder)
{
    size_t metric = call_graph_swap(builder->graph, builder->column);
    return builder->profile->metrics.items[metric].quantity == QUANTITY_CALLS;
}

/* The arc into a node's outermost function. `line` is that of the caller's frame. */
static struct graph_arc *add_entry(struct builder *builder, uint32_t caller, uint32_t line,
                                   uint32_t node, uint64_t cost)
{
    struct call_graph *graph = builder->graph;
    uint32_t site = sites_add(&graph->sites, builder->profile, node);
    if (builder->profile->origin.has_call_sites) {
        struct site place = sites_get(&graph->sites, site);
        bool is_in_file = strcmp(place.file, graph->functions.items[caller].file) == 0;
        line = place.is_in_caller && is_in_file ? place.line : 0;
    }
    uint32_t callee = function_at(builder, profile_node_frame(builder->profile, node)->first_line);
    return add_arc(builder, caller, callee, line, site, builder->open.items[callee] ? 0 : cost);
}

/* Links [root] to the sample's outermost frame, through its markers. */
static void add_markers(struct builder *builder, const struct markers *markers,
                        const struct profile_sample *sample)
{
    const uint32_t *functions = markers->functions;
    for (size_t i = 1; i < markers->count; i++)
        add_arc(builder, functions[i - 1], functions[i], 0, SITE_NONE, sample->weight);
    uint32_t root = builder->branches[sample->node].root;
    struct graph_arc *arc =
        add_entry(builder, functions[markers->count - 1], 0, root, sample->weight);
    arc->calls += counts_calls(builder) && root == sample->node ? sample->weight : 0;
}

static const struct markers *markers_of(struct builder *builder,
                                        const struct profile_sample *sample)
{
    uint32_t number = number_pair(&builder->marker_numbers,
                                  builder->shows_tasks ? sample->thread : 0, sample->ending);
    if (number < builder->markers.count)
        return &builder->markers.items[number];
    struct labels *labels = &builder->graph->labels;
    uint32_t names[1 + LABELS_MAX_MARKERS];
    names[0] = labels_add(labels, (struct label){LABEL_TASK, "[root]", ""});
    struct markers markers = {
        1 + labels_add_markers(labels, builder->profile, sample, builder->shows_tasks, names + 1)};
    for (size_t i = 0; i < markers.count; i++)
        markers.functions[i] = add_function(builder, (struct graph_function){names[i], 0, ""});
    vector_push(&builder->markers, markers);
    return vector_last(&builder->markers);
}

static void add_samples(struct builder *builder)
{
    size_t metric = call_graph_swap(builder->graph, builder->column);
    VECTOR_EACH(sample, &builder->profile->samples) {
        if (sample->metric != metric || !sample->weight)
            continue;
        add_markers(builder, markers_of(builder, sample), sample);
        builder->branches[sample->node].self += sample->weight;
    }
}

static void enter(struct builder *builder, uint32_t node)
{
    const struct profile_line *lines = builder->profile->lines.items;
    const struct profile_frame *frame = profile_node_frame(builder->profile, node);
    const struct branch *branch = &builder->branches[node];
    uint32_t parent = builder->profile->nodes.items[node].parent, line = frame->first_line;
    if (parent != PROFILE_NO_NODE) {
        const struct profile_frame *above = profile_node_frame(builder->profile, parent);
        uint32_t last = above->first_line + above->line_count - 1;
        struct graph_arc *arc =
            add_entry(builder, function_at(builder, last), lines[last].number, node, branch->total);
        arc->calls += counts_calls(builder) ? branch->self : 0;
    }
    uint32_t function = function_at(builder, line);
    builder->open.items[function]++;
    for (; line + 1 < frame->first_line + frame->line_count; line++) {
        uint32_t inlined = function_at(builder, line + 1);
        add_arc(builder, function, inlined, lines[line].number, SITE_NONE,
                builder->open.items[inlined]++ ? 0 : branch->total);
        function = inlined;
    }
    if (branch->self)
        add_arc(builder, function, CALL_GRAPH_SELF, lines[line].number, SITE_NONE, branch->self);
}

static void leave(struct builder *builder, uint32_t node)
{
    const struct profile_frame *frame = profile_node_frame(builder->profile, node);
    for (uint32_t i = 0; i < frame->line_count; i++)
        builder->open.items[builder->line_functions[frame->first_line + i] - 1]--;
}

/* Returns the first root. */
static uint32_t link_branches(struct builder *builder)
{
    uint32_t first_root = PROFILE_NO_NODE;
    for (size_t i = builder->profile->nodes.count; i--;) {
        struct branch *branch = &builder->branches[i];
        uint32_t parent = builder->profile->nodes.items[i].parent, *first = &first_root;
        branch->total += branch->self;
        if (!branch->total)
            continue;
        if (parent != PROFILE_NO_NODE) {
            builder->branches[parent].total += branch->total;
            first = &builder->branches[parent].first_child;
        }
        branch->next_sibling = *first;
        *first = i;
    }
    return first_root;
}

static void add_column(struct builder *builder)
{
    const struct profile_node *nodes = builder->profile->nodes.items;
    struct branch *branches = builder->branches;
    for (size_t i = 0; i < builder->profile->nodes.count; i++)
        branches[i] = (struct branch){
            .first_child = PROFILE_NO_NODE,
            .root = nodes[i].parent == PROFILE_NO_NODE ? i : branches[nodes[i].parent].root};
    add_samples(builder);
    for (uint32_t node = link_branches(builder); node != PROFILE_NO_NODE;) {
        enter(builder, node);
        uint32_t next = branches[node].first_child;
        for (; next == PROFILE_NO_NODE && node != PROFILE_NO_NODE; node = nodes[node].parent) {
            leave(builder, node);
            next = branches[node].next_sibling;
        }
        node = next;
    }
}

static int compare_arcs(const void *left, const void *right)
{
    const struct graph_arc *a = left, *b = right;
    return COMPARE(map_pair(a->caller, a->line), map_pair(b->caller, b->line))
               ?: COMPARE(map_pair(a->callee, a->site), map_pair(b->callee, b->site));
}

void call_graph_build(struct call_graph *graph, const struct selection *selection, bool shows_tasks)
{
    const struct profile *profile = selection->profile;
    *graph = (struct call_graph){selection, MIN(profile->metrics.count, CALL_GRAPH_MAX_COLUMNS)};
    struct builder builder = {
        .graph = graph,
        .profile = profile,
        .shows_tasks = shows_tasks,
        .branches = xcalloc(profile->nodes.count, sizeof(struct branch)),
        .line_functions = xcalloc(profile->lines.count, sizeof(uint32_t)),
    };
    for (; builder.column < graph->column_count; builder.column++)
        add_column(&builder);
    free(builder.branches);
    free(builder.line_functions);
    vector_deinit(&builder.open);
    vector_deinit(&builder.markers);
    map_deinit(&builder.marker_numbers);
    string_pool_deinit(&builder.files);
    map_deinit(&builder.functions);
    map_deinit(&builder.spots);
    map_deinit(&builder.places);
    map_deinit(&builder.arcs);
    vector_sort(&graph->arcs, compare_arcs);
}

void call_graph_deinit(struct call_graph *graph)
{
    vector_deinit(&graph->functions);
    vector_deinit(&graph->arcs);
    labels_deinit(&graph->labels);
    sites_deinit(&graph->sites);
}
