#include "analysis/tree/top_down.h"

#include "profile/dense.h"

#define NONE UINT32_MAX

/* A stack hangs from a base: the root, or the node for its thread or for the reason that it broke.
 * One node of the profile can occur under many bases, so samples are taken a base at a time. */
struct visit {
    uint64_t self;
    uint32_t base;  /* for which the other members hold; one more than its number */
    uint32_t place; /* the tree's node for the frame's innermost line */
};

struct builder {
    const struct profile *profile;
    const struct selection *selection;
    const struct top_down_options *options;
    struct tree *tree;
    struct labels *labels;
    uint32_t *function_labels; /* one more than the label, or 0 before it is needed */
    uint32_t *line_labels;     /* likewise */
    struct map bases;          /* by thread and ending */
    struct visit *visits;      /* by node of the profile */
    VECTOR(uint32_t) visited;  /* under this base, parents first */
    /* Each is by node of the profile, or NULL. */
    uint32_t *entries;    /* gets the tree's node for the frame's first line: see note_entry */
    const uint32_t *ends; /* the node at which its stack is to be cut off */
};

static uint32_t base_of(struct builder *builder, const struct profile_sample *sample)
{
    bool shows_tasks = builder->options->shows_tasks;
    if (!shows_tasks && sample->ending == PROFILE_WHOLE)
        return TREE_ROOT;
    uint64_t key = map_pair(shows_tasks ? sample->thread : 0, sample->ending);
    uint32_t base = map_get(&builder->bases, key);
    if (base != MAP_ABSENT)
        return base;
    base = TREE_ROOT;
    uint32_t markers[LABELS_MAX_MARKERS];
    size_t count =
        labels_add_markers(builder->labels, builder->profile, sample, shows_tasks, markers);
    for (size_t i = 0; i < count; i++)
        base = tree_child(builder->tree, base, markers[i]);
    return map_intern(&builder->bases, key, base);
}

static uint32_t label_of_line(struct builder *builder, uint32_t line)
{
    if (builder->line_labels[line])
        return builder->line_labels[line] - 1;
    uint32_t function = builder->profile->lines.items[line].function;
    uint32_t *known = &builder->function_labels[function];
    if (!*known)
        *known = labels_add_function(builder->labels, builder->profile, function) + 1;
    return (builder->line_labels[line] = *known) - 1;
}

/* The node for one line of a frame, under its caller. */
static uint32_t add_line(struct builder *builder, uint32_t caller, uint32_t line, uint8_t traits)
{
    struct tree *tree = builder->tree;
    uint32_t label = label_of_line(builder, line), node = caller;
    if (builder->options->merges_recursion && tree->nodes.items[caller].label == label)
        traits = TREE_RECURSIVE;
    else
        node = tree_child(tree, caller, label);
    tree->nodes.items[node].traits |= traits;
    return node;
}

static struct visit *mark(struct visit *visit, uint32_t base)
{
    if (visit->base != base + 1)
        *visit = (struct visit){.base = base + 1};
    return visit;
}

/* Lists the nodes of a stack that this base has not yet met. */
static void visit_stack(struct builder *builder, uint32_t base, uint32_t leaf)
{
    size_t first = builder->visited.count;
    for (uint32_t node = leaf; node != PROFILE_NO_NODE && builder->visits[node].base != base + 1;
         node = builder->profile->nodes.items[node].parent) {
        builder->visits[node] = (struct visit){.base = base + 1};
        vector_push(&builder->visited, node);
    }
    uint32_t *visited = builder->visited.items;
    for (size_t end = builder->visited.count; first + 1 < end; first++, end--) {
        uint32_t inner = visited[first];
        visited[first] = visited[end - 1];
        visited[end - 1] = inner;
    }
}

/* The same for the stacks of all the nodes that are marked, in two passes over the profile's nodes.
 * For many samples that is quicker than climbing from each. */
static void visit_marked(struct builder *builder, uint32_t base)
{
    const struct profile *profile = builder->profile;
    struct visit *visits = builder->visits;
    for (size_t node = profile->nodes.count; node--;) {
        uint32_t parent = profile->nodes.items[node].parent;
        if (visits[node].base == base + 1 && parent != PROFILE_NO_NODE)
            mark(&visits[parent], base);
    }
    dense_reserve(&builder->visited, profile->nodes.count);
    for (uint32_t node = 0; node < profile->nodes.count; node++)
        if (visits[node].base == base + 1)
            builder->visited.items[builder->visited.count++] = node;
}

/* A node that occurs under several bases gets the root, which is as heavy as any. */
static void note_entry(struct builder *builder, uint32_t node, uint32_t place)
{
    if (builder->entries)
        builder->entries[node] = builder->entries[node] == NONE ? place : TREE_ROOT;
}

static void place_visited(struct builder *builder, uint32_t base)
{
    const struct profile_node *nodes = builder->profile->nodes.items;
    struct visit *visits = builder->visits;
    VECTOR_EACH(node, &builder->visited) {
        const struct profile_frame *frame = &builder->profile->frames.items[nodes[*node].frame];
        uint32_t parent = nodes[*node].parent;
        uint32_t place = parent == PROFILE_NO_NODE ? base : visits[parent].place;
        for (uint32_t i = 0; i < frame->line_count; i++) {
            place = add_line(builder, place, frame->first_line + i, i ? TREE_INLINED : TREE_CALLED);
            if (i == 0)
                note_entry(builder, *node, place);
        }
        visits[*node].place = place;
        builder->tree->nodes.items[place].self += visits[*node].self;
        if (builder->options->sites)
            tally_add_site(tree_claim_tally(builder->tree, place),
                           sites_add(builder->options->sites, builder->profile, *node));
    }
    builder->visited.count = 0;
}

static uint64_t weight_of(const struct builder *builder, const struct profile_sample *sample)
{
    return sample->metric == builder->selection->metric ? sample->weight : 0;
}

static uint32_t end_of(const struct builder *builder, const struct profile_sample *sample)
{
    return builder->ends ? builder->ends[sample->node] : sample->node;
}

static void note_leaf(struct builder *builder, uint32_t number)
{
    const struct profile_sample *sample = &builder->profile->samples.items[number];
    uint32_t leaf = builder->visits[end_of(builder, sample)].place;
    if (builder->options->leaves)
        builder->options->leaves[number] = leaf;
    if (builder->options->sites) {
        struct tally *tally = &builder->tree->tallies.items[leaf];
        tally->calls += profile_weight_of(builder->profile, sample, QUANTITY_CALLS);
        tally->self_ns += profile_weight_of(builder->profile, sample, QUANTITY_CALL_TIME);
    }
}

/* Adds the list of samples that starts at `first`. */
static void add_samples(struct builder *builder, uint32_t base, uint32_t first,
                        const uint32_t *next)
{
    const struct profile_sample *samples = builder->profile->samples.items;
    /* Tallies list the sites in the order of the samples. */
    bool sweeps = base == TREE_ROOT && !builder->options->sites;
    for (uint32_t i = first; i != NONE; i = next[i]) {
        uint32_t end = end_of(builder, &samples[i]);
        if (!sweeps)
            visit_stack(builder, base, end);
        mark(&builder->visits[end], base)->self += weight_of(builder, &samples[i]);
    }
    if (sweeps)
        visit_marked(builder, base);
    place_visited(builder, base);
    if (builder->options->leaves || builder->options->sites)
        for (uint32_t i = first; i != NONE; i = next[i])
            note_leaf(builder, i);
}

static void add_selection(struct builder *builder)
{
    const struct profile *profile = builder->profile;
    AUTO_VECTOR(uint32_t) first = {0}; /* sample of each base */
    AUTO_FREE uint32_t *next = dense_array(profile->samples.count, sizeof *next);
    bool takes_every_metric = builder->options->has_every_metric || builder->options->sites;
    for (size_t i = profile->samples.count; i--;) {
        const struct profile_sample *sample = &profile->samples.items[i];
        if (!(takes_every_metric ? sample->weight : weight_of(builder, sample)))
            continue;
        uint32_t base = base_of(builder, sample);
        while (first.count <= base)
            vector_push(&first, NONE);
        next[i] = first.items[base];
        first.items[base] = i;
    }
    for (uint32_t base = 0; base < first.count; base++)
        if (first.items[base] != NONE)
            add_samples(builder, base, first.items[base], next);
}

static void sum_totals(struct tree *tree)
{
    struct tree_node *nodes = tree->nodes.items;
    for (size_t i = tree->nodes.count - 1; i != TREE_ROOT; i--) {
        nodes[i].total += nodes[i].self;
        nodes[nodes[i].parent].total += nodes[i].total;
    }
    struct tally *tallies = tree->tallies.items;
    for (size_t i = tree->tallies.count; i-- > 1;) {
        tallies[i].total_ns += tallies[i].self_ns;
        tallies[nodes[i].parent].total_ns += tallies[i].total_ns;
    }
}

/* The builder needs only its tree, labels, selection and options, and perhaps entries or ends. */
static void build(struct builder builder)
{
    const struct profile *profile = builder.profile = builder.selection->profile;
    uint32_t all = labels_add(builder.labels, (struct label){LABEL_TASK, "all", ""});
    tree_init(builder.tree, builder.labels, all);
    builder.function_labels = xcalloc(profile->functions.count, sizeof(uint32_t));
    builder.line_labels = xcalloc(profile->lines.count, sizeof(uint32_t));
    builder.visits = dense_array(profile->nodes.count, sizeof(struct visit));
    dense_reserve(&builder.tree->nodes, profile->nodes.count + 1);
    add_selection(&builder);
    free(builder.function_labels);
    free(builder.line_labels);
    free(builder.visits);
    map_deinit(&builder.bases);
    vector_deinit(&builder.visited);
    sum_totals(builder.tree);
    tree_sort(builder.tree, builder.options->order);
}

void top_down_build(struct tree *tree, struct labels *labels, const struct selection *selection,
                    const struct top_down_options *options)
{
    build((struct builder){
        .selection = selection, .options = options, .tree = tree, .labels = labels});
}

/* Cuts each stack at its first frame that is light for all threads together, and so for each. */
static uint32_t *find_ends(const struct profile *profile, const struct tree *merged,
                           const uint32_t *entries, uint64_t min_weight)
{
    uint32_t *ends = xcalloc(profile->nodes.count, sizeof *ends);
    AUTO_FREE bool *is_light = xcalloc(profile->nodes.count, sizeof *is_light);
    for (uint32_t node = 0; node < profile->nodes.count; node++) {
        uint32_t parent = profile->nodes.items[node].parent;
        bool is_cut = parent != PROFILE_NO_NODE && is_light[parent];
        ends[node] = is_cut ? ends[parent] : node;
        is_light[node] = is_cut || entries[node] == NONE ||
                         merged->nodes.items[entries[node]].total < min_weight;
    }
    return ends;
}

void top_down_build_split(struct tree *merged, struct tree *split, struct labels *labels,
                          const struct selection *selection, struct top_down_options options,
                          uint64_t min_weight)
{
    size_t count = selection->profile->nodes.count + 1;
    AUTO_FREE uint32_t *entries = xreallocarray(NULL, count, sizeof *entries);
    memset(entries, 0xff, count * sizeof *entries);
    options.shows_tasks = false;
    build((struct builder){.selection = selection,
                           .options = &options,
                           .tree = merged,
                           .labels = labels,
                           .entries = entries});
    AUTO_FREE uint32_t *ends = find_ends(selection->profile, merged, entries, min_weight);
    options.shows_tasks = true;
    build((struct builder){.selection = selection,
                           .options = &options,
                           .tree = split,
                           .labels = labels,
                           .ends = ends});
}
