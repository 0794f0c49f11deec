#include "trace/tree.h"

#include "base/clock.h"
#include "base/hash.h"

enum { MOST_ABANDONED = 256 }; /* inlined functions, one inside the other */

void trace_tree_deinit(struct trace_tree *tree)
{
    vector_deinit(&tree->contexts);
    map_deinit(&tree->threads);
    map_deinit(&tree->verdicts);
    map_deinit(&tree->sampled_us);
}

static struct profile_writer *writer_of(const struct trace_tree *tree)
{
    return tree->objects->pipeline->log.writer;
}

static bool read_node(const struct trace_tree *tree, uint32_t number, struct channel_node *node)
{
    return trace_reader_node(tree->objects->reader, number, node);
}

static uint32_t frame_of(const struct trace_tree *tree, struct walk_frame place)
{
    return log_frame(&tree->objects->pipeline->log, &place);
}

static bool passes_filter(struct trace_tree *tree, struct walk_frame function)
{
    if (!trace_filter_has_patterns(tree->filter))
        return true;
    uint64_t key = hash_number(function.image) ^ function.link_address;
    uint32_t verdict = map_get(&tree->verdicts, key);
    if (verdict == MAP_ABSENT) {
        const struct image *image = trace_objects_image(tree->objects, function.image);
        const struct place *places = &(struct place){""};
        if (image->binary)
            binary_locate(image->binary, function.link_address, &places);
        verdict = trace_filter_keeps(tree->filter, places->function, image->path);
        map_set(&tree->verdicts, key, verdict);
    }
    return verdict;
}

static uint32_t unplaced_node(struct trace_tree *tree)
{
    if (!tree->unplaced_node) {
        struct profile_node root = {PROFILE_NO_NODE, profile_write_unplaced_frame(writer_of(tree)),
                                    PROFILE_NO_FRAME};
        tree->unplaced_node = profile_write_context(writer_of(tree), &root) + 1;
    }
    return tree->unplaced_node - 1;
}

/* Where the C library starts a program or a thread tells nothing. But to name that place, its debug
 * information would be read, which can take longer than all the rest of a short trace. */
static bool has_telling_site(const struct trace_tree *tree, const struct channel_node *node)
{
    return node->site_object &&
           (node->parent || !trace_objects_is_c_runtime(tree->objects, node->site_object));
}

static uint32_t write_context(struct trace_tree *tree, const struct channel_node *node,
                              uint32_t parent, struct walk_frame function)
{
    struct profile_node context = {parent, frame_of(tree, function), PROFILE_NO_FRAME};
    if (node->traits & CHANNEL_NODE_UNPLACED)
        context.parent = unplaced_node(tree);
    else if (has_telling_site(tree, node))
        context.site = frame_of(tree, trace_objects_site(tree->objects, node));
    return profile_write_context(writer_of(tree), &context);
}

/* Whether debug information shows that the node's site lies outside an inlined function. */
static bool is_site_outside(const struct trace_tree *tree, const struct channel_node *node,
                            const struct channel_node *inlined)
{
    struct walk_frame site = trace_objects_site(tree->objects, node);
    struct walk_frame function = trace_objects_function(tree->objects, inlined);
    struct binary *binary = trace_objects_common_binary(tree->objects, site, function);
    if (!binary)
        return false;
    const struct place *places;
    binary_locate(binary, function.link_address, &places);
    AUTO_FREE char *name = xstrdup(places->function);
    size_t count = binary_locate(binary, site.link_address, &places);
    for (size_t i = 1; i < count; i++)
        if (strcmp(name, places[i].function) == 0)
            return false;
    return places[count - 1].line;
}

/* The agent takes an inlined function for the caller even after an exception has left it. */
static uint32_t skip_abandoned(const struct trace_tree *tree, const struct channel_node *node)
{
    uint32_t number = node->parent;
    struct channel_node parent;
    for (int i = 0; i < MOST_ABANDONED && read_node(tree, number, &parent) &&
                    parent.traits & CHANNEL_NODE_ABANDONED && is_site_outside(tree, node, &parent);
         i++)
        number = tree->contexts.items[number].parent;
    return number;
}

/* False also for the agent's own calls. */
static bool read_program_node(const struct trace_tree *tree, uint32_t number,
                              struct channel_node *node)
{
    struct channel_thread thread;
    return read_node(tree, number, node) &&
           trace_reader_thread(tree->objects->reader, node->thread, &thread) && !thread.is_hidden;
}

/* The parent has been converted, if it can be. */
static void convert(struct trace_tree *tree, uint32_t number)
{
    struct channel_node node;
    if (!read_program_node(tree, number, &node))
        return;
    uint32_t parent = tree->contexts.items[node.parent].thread ? skip_abandoned(tree, &node) : 0;
    struct trace_context context = {PROFILE_NO_NODE, PROFILE_NO_NODE};
    if (parent)
        context = tree->contexts.items[parent];
    struct walk_frame function = trace_objects_function(tree->objects, &node);
    context.parent = parent;
    context.thread = node.thread;
    context.callee_cost = 0;
    context.is_kept =
        context.depth < (tree->filter->depth ?: UINT32_MAX) && passes_filter(tree, function);
    if (context.is_kept) {
        context.node = write_context(tree, &node, context.node, function);
        context.depth++;
        context.path = hash_mix(context.path + 1, frame_of(tree, function));
        if (node.traits & CHANNEL_NODE_HAS_EXIT)
            context.timed_node = context.node;
    }
    tree->contexts.items[number] = context;
}

static void make_room(struct trace_tree *tree, uint32_t last)
{
    if (last < tree->contexts.count)
        return;
    size_t extra = last + 1 - tree->contexts.count;
    vector_reserve(&tree->contexts, extra);
    memset(tree->contexts.items + tree->contexts.count, 0, extra * sizeof *tree->contexts.items);
    tree->contexts.count += extra;
}

static void convert_with_ancestors(struct trace_tree *tree, uint32_t number)
{
    AUTO_VECTOR(uint32_t) path = {0};
    for (struct channel_node node;
         !tree->contexts.items[number].thread && read_program_node(tree, number, &node);
         number = node.parent)
        vector_push(&path, number);
    while (path.count)
        convert(tree, path.items[--path.count]);
}

const struct trace_context *trace_tree_context(struct trace_tree *tree, uint32_t number)
{
    if (number >= tree->contexts.count && number > trace_reader_last_node(tree->objects->reader))
        return NULL;
    make_room(tree, number);
    const struct trace_context *context = &tree->contexts.items[number];
    if (!context->thread)
        convert_with_ancestors(tree, number);
    return context->thread ? context : NULL;
}

uint32_t trace_tree_function(struct trace_tree *tree, uint32_t number)
{
    struct channel_node node;
    if (!read_program_node(tree, number, &node))
        return PROFILE_NO_FRAME;
    struct walk_frame function = trace_objects_function(tree->objects, &node);
    return passes_filter(tree, function) ? frame_of(tree, function) : PROFILE_NO_FRAME;
}

uint32_t trace_tree_thread(struct trace_tree *tree, uint32_t number)
{
    uint32_t written = map_get(&tree->threads, number);
    if (written != MAP_ABSENT)
        return written;
    struct channel_thread thread;
    if (!trace_reader_thread(tree->objects->reader, number, &thread))
        thread = (struct channel_thread){0};
    written = profile_write_thread(
        writer_of(tree),
        &(struct profile_thread){thread.pid, thread.tid, thread.process_name, thread.name});
    map_set(&tree->threads, number, written);
    return written;
}

void trace_tree_write_sampled(struct trace_tree *tree, uint32_t number, uint32_t profile_thread,
                              uint64_t ns)
{
    const struct trace_context *context = trace_tree_context(tree, number);
    if (!context || context->node == context->timed_node)
        return;
    profile_write_count(writer_of(tree), context->node, profile_thread, 0, ns);
    if (context->timed_node == PROFILE_NO_NODE)
        return;
    uint64_t us = map_intern(&tree->sampled_us, context->timed_node, 0) + ns / MICROSECOND;
    map_set(&tree->sampled_us, context->timed_node, MIN(us, MAP_ABSENT - 1));
}

static uint64_t less_sampled(struct trace_tree *tree, uint32_t timed_node, uint64_t ns)
{
    uint32_t owed_us = map_get(&tree->sampled_us, timed_node);
    if (owed_us == MAP_ABSENT)
        return ns;
    uint64_t us = MIN(owed_us, ns / MICROSECOND);
    map_set(&tree->sampled_us, timed_node, owed_us - us);
    return ns - us * MICROSECOND;
}

/* What turns a node's ticks into its time. */
struct timing {
    const struct trace_summary *summary;
    double tick_ns;
};

static struct channel_cost cost_of(const struct channel_node *node,
                                   const struct trace_summary *summary)
{
    if (!(node->traits & CHANNEL_NODE_HAS_EXIT))
        return (struct channel_cost){0};
    return node->traits & CHANNEL_NODE_EXIT_PATCHED ? summary->patch_cost : summary->cost;
}

static uint64_t own_ns(const struct channel_node *node, const struct trace_context *context,
                       const struct timing *timing)
{
    double hook_ticks =
        (double)node->calls * cost_of(node, timing->summary).callee_ticks + context->callee_cost;
    double ns = (node->own_ticks - hook_ticks / CHANNEL_COST_CALLS) * timing->tick_ns;
    return ns > 0 && ns < (double)INT64_MAX ? ns + 0.5 : 0;
}

/* A search that found the very function which made the call leaves no doubt. */
static bool is_search_borne_out(const struct trace_tree *tree, const struct channel_node *node,
                                const struct trace_context *context)
{
    struct channel_node parent;
    return read_node(tree, context->parent, &parent) &&
           trace_objects_are_namesakes(tree->objects, trace_objects_site(tree->objects, node),
                                       trace_objects_function(tree->objects, &parent));
}

static void add_to_totals(const struct trace_tree *tree, const struct channel_node *node,
                          const struct trace_context *context, struct trace_totals *totals)
{
    if (!context->is_kept || !node->calls) {
        totals->filtered_calls += node->calls;
        return;
    }
    totals->context_count++;
    totals->calls += node->calls;
    totals->timed_calls += node->traits & CHANNEL_NODE_HAS_EXIT ? node->calls : 0;
    totals->patched_calls += node->traits & CHANNEL_NODE_PATCHED ? node->calls : 0;
    totals->exit_patched_calls += node->traits & CHANNEL_NODE_EXIT_PATCHED ? node->calls : 0;
    totals->unplaced_calls += node->traits & CHANNEL_NODE_UNPLACED ? node->calls : 0;
    if (node->traits & CHANNEL_NODE_SEARCHED && !is_search_borne_out(tree, node, context))
        totals->searched_calls += node->calls;
    if (node->traits & CHANNEL_NODE_ABANDONED && !totals->abandoned.image)
        totals->abandoned = trace_objects_function(tree->objects, node);
}

static void write_count(struct trace_tree *tree, const struct channel_node *node,
                        const struct trace_context *context, const struct timing *timing)
{
    uint64_t calls = context->is_kept ? node->calls : 0;
    uint64_t ns = context->timed_node == PROFILE_NO_NODE ? 0 : own_ns(node, context, timing);
    ns = less_sampled(tree, context->timed_node, ns);
    bool is_together = context->timed_node == context->node;
    if (calls || (ns && is_together))
        profile_write_count(writer_of(tree), context->node,
                            trace_tree_thread(tree, context->thread), calls, is_together ? ns : 0);
    if (ns && !is_together)
        profile_write_count(writer_of(tree), context->timed_node,
                            trace_tree_thread(tree, context->thread), 0, ns);
}

/* Also tells each context what the hooks of its callees cost. */
static void convert_all(struct trace_tree *tree, const struct trace_summary *summary)
{
    make_room(tree, trace_reader_last_node(tree->objects->reader));
    for (uint32_t number = 1; number < tree->contexts.count; number++) {
        const struct trace_context *context = &tree->contexts.items[number];
        if (!context->thread)
            convert(tree, number);
        struct trace_context *parent = &tree->contexts.items[context->parent];
        struct channel_node node;
        if (parent->thread == context->thread && read_node(tree, number, &node))
            parent->callee_cost += (double)node.calls * cost_of(&node, summary).caller_ticks;
    }
}

struct trace_totals trace_tree_write(struct trace_tree *tree, const struct trace_summary *summary,
                                     double tick_ns)
{
    convert_all(tree, summary);
    struct timing timing = {summary, tick_ns};
    struct trace_totals totals = {0};
    uint32_t any_thread = 0;
    for (uint32_t number = 1; number < tree->contexts.count; number++) {
        const struct trace_context *context = &tree->contexts.items[number];
        struct channel_node node;
        if (!context->thread || !read_node(tree, number, &node))
            continue;
        any_thread = context->thread;
        write_count(tree, &node, context, &timing);
        add_to_totals(tree, &node, context, &totals);
    }
    totals.lost_calls = any_thread ? summary->lost_calls : 0;
    if (totals.lost_calls)
        profile_write_count(writer_of(tree), unplaced_node(tree),
                            trace_tree_thread(tree, any_thread), totals.lost_calls, 0);
    totals.calls += totals.lost_calls;
    totals.unplaced_calls += totals.lost_calls;
    totals.thread_count = tree->threads.count;
    return totals;
}
