#include "record/trace_tree.h"

#include "base/clock.h"
#include "base/hash.h"

void trace_tree_deinit(struct trace_tree *tree)
{
    vector_deinit(&tree->contexts);
    map_deinit(&tree->threads);
    map_deinit(&tree->verdicts);
    map_deinit(&tree->sampled_us);
}

static struct profile_writer *writer_of(const struct trace_tree *tree)
{
    return tree->objects->images->writer;
}

static uint32_t frame_of(const struct trace_tree *tree, struct walk_frame place)
{
    return image_frame(images_get(tree->objects->images, place.image), writer_of(tree), &place);
}

static bool passes_filter(struct trace_tree *tree, struct walk_frame function)
{
    if (!trace_filter_has_patterns(tree->filter))
        return true;
    uint64_t key = hash_number(function.image) ^ function.link_address;
    uint32_t verdict = map_get(&tree->verdicts, key);
    if (verdict == MAP_ABSENT) {
        const struct image *image = images_get(tree->objects->images, function.image);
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

static uint32_t write_context(struct trace_tree *tree, const struct channel_node *node,
                              uint32_t parent, struct walk_frame function)
{
    struct profile_node context = {parent, frame_of(tree, function), PROFILE_NO_FRAME};
    if (node->traits & CHANNEL_NODE_UNPLACED)
        context.parent = unplaced_node(tree);
    else if (node->site_object)
        context.site =
            frame_of(tree, trace_objects_resolve(tree->objects, node->site_object, node->site));
    return profile_write_context(writer_of(tree), &context);
}

/* Whether debug information shows that the node's site lies outside an inlined function. */
static bool is_site_outside(const struct trace_tree *tree, const struct channel_node *node,
                            const struct channel_node *inlined)
{
    struct walk_frame site = trace_objects_resolve(tree->objects, node->site_object, node->site);
    struct walk_frame function =
        trace_objects_resolve(tree->objects, inlined->function_object, inlined->function);
    struct binary *binary = images_get(tree->objects->images, site.image)->binary;
    if (!binary || site.image != function.image)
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
static uint32_t skip_abandoned(const struct trace_tree *tree, const struct channel_node *node,
                               uint32_t parent)
{
    const struct channel_node *nodes = tree->objects->channel->nodes;
    while (parent && nodes[parent].traits & CHANNEL_NODE_ABANDONED &&
           is_site_outside(tree, node, &nodes[parent]))
        parent = tree->contexts.items[parent].parent;
    return parent;
}

/* The parent has been converted, if it can be. */
static void convert(struct trace_tree *tree, uint32_t number)
{
    const struct channel *channel = tree->objects->channel;
    const struct channel_node *node = &channel->nodes[number];
    uint32_t thread = node->thread, parent = node->parent;
    if (!thread || thread >= CHANNEL_THREADS || channel->threads[thread].is_hidden)
        return;
    struct trace_context context = {PROFILE_NO_NODE, PROFILE_NO_NODE};
    bool has_parent = parent < number && tree->contexts.items[parent].thread;
    parent = has_parent ? skip_abandoned(tree, node, parent) : 0;
    if (parent)
        context = tree->contexts.items[parent];
    struct walk_frame function =
        trace_objects_resolve(tree->objects, node->function_object, node->function);
    context.parent = parent;
    context.thread = thread;
    context.callee_calls = 0;
    context.is_kept =
        context.depth < (tree->filter->depth ?: UINT32_MAX) && passes_filter(tree, function);
    if (context.is_kept) {
        context.node = write_context(tree, node, context.node, function);
        context.depth++;
        if (node->traits & CHANNEL_NODE_HAS_EXIT)
            context.timed_node = context.node;
    }
    tree->contexts.items[number] = context;
}

static uint32_t node_count(const struct trace_tree *tree)
{
    uint32_t count = tree->objects->channel->node_count;
    return MIN(count, tree->node_capacity - 1);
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
    while (number && !tree->contexts.items[number].thread) {
        vector_push(&path, number);
        uint32_t parent = tree->objects->channel->nodes[number].parent;
        number = parent < number ? parent : 0;
    }
    while (path.count)
        convert(tree, path.items[--path.count]);
}

const struct trace_context *trace_tree_context(struct trace_tree *tree, uint32_t number)
{
    if (number >= tree->contexts.count && number > node_count(tree))
        return NULL;
    make_room(tree, number);
    const struct trace_context *context = &tree->contexts.items[number];
    if (!context->thread)
        convert_with_ancestors(tree, number);
    return context->thread ? context : NULL;
}

uint32_t trace_tree_thread(struct trace_tree *tree, const struct trace_context *context)
{
    uint32_t number = map_get(&tree->threads, context->thread);
    if (number != MAP_ABSENT)
        return number;
    struct channel_thread thread = tree->objects->channel->threads[context->thread];
    thread.process_name[CHANNEL_NAME_SIZE - 1] = thread.name[CHANNEL_NAME_SIZE - 1] = '\0';
    number = profile_write_thread(
        writer_of(tree),
        &(struct profile_thread){thread.pid, thread.tid, thread.process_name, thread.name});
    map_set(&tree->threads, context->thread, number);
    return number;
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

static uint64_t own_ns(const struct trace_tree *tree, const struct channel_node *node,
                       const struct trace_context *context, double tick_ns)
{
    const struct channel_cost *cost = &tree->objects->channel->cost;
    double timed_calls = node->traits & CHANNEL_NODE_HAS_EXIT ? node->calls : 0;
    double hook_ticks =
        timed_calls * cost->callee_ticks + (double)context->callee_calls * cost->caller_ticks;
    double ns = (node->own_ticks - hook_ticks / CHANNEL_COST_CALLS) * tick_ns;
    return ns > 0 && ns < (double)INT64_MAX ? ns + 0.5 : 0;
}

/* A search that found the very function which made the call leaves no doubt. */
static bool is_search_borne_out(const struct trace_tree *tree, const struct channel_node *node,
                                const struct trace_context *context)
{
    const struct channel_node *parent = &tree->objects->channel->nodes[context->parent];
    struct walk_frame site = trace_objects_resolve(tree->objects, node->site_object, node->site);
    struct walk_frame caller =
        trace_objects_resolve(tree->objects, parent->function_object, parent->function);
    struct binary *binary = images_get(tree->objects->images, site.image)->binary;
    if (!binary || site.image != caller.image)
        return false;
    const struct place *places;
    binary_locate(binary, site.link_address, &places);
    AUTO_FREE char *name = xstrdup(places->function);
    binary_locate(binary, caller.link_address, &places);
    return strcmp(name, places->function) == 0;
}

static void add_to_totals(struct trace_totals *totals, uint64_t calls, uint32_t traits)
{
    totals->calls += calls;
    totals->timed_calls += traits & CHANNEL_NODE_HAS_EXIT ? calls : 0;
    totals->patched_calls += traits & CHANNEL_NODE_PATCHED ? calls : 0;
    totals->unplaced_calls += traits & CHANNEL_NODE_UNPLACED ? calls : 0;
    totals->searched_calls += traits & CHANNEL_NODE_SEARCHED ? calls : 0;
    totals->context_count += calls != 0;
}

static void write_count(struct trace_tree *tree, uint32_t number, double tick_ns,
                        struct trace_totals *totals)
{
    const struct channel_node *node = &tree->objects->channel->nodes[number];
    const struct trace_context *context = &tree->contexts.items[number];
    uint64_t made = node->calls, calls = context->is_kept ? made : 0;
    uint64_t ns = context->timed_node == PROFILE_NO_NODE ? 0 : own_ns(tree, node, context, tick_ns);
    ns = less_sampled(tree, context->timed_node, ns);
    bool is_together = context->timed_node == context->node;
    if (calls || (ns && is_together))
        profile_write_count(writer_of(tree), context->node, trace_tree_thread(tree, context), calls,
                            is_together ? ns : 0);
    if (ns && !is_together)
        profile_write_count(writer_of(tree), context->timed_node, trace_tree_thread(tree, context),
                            0, ns);
    uint32_t traits = node->traits;
    if (traits & CHANNEL_NODE_SEARCHED && is_search_borne_out(tree, node, context))
        traits &= ~CHANNEL_NODE_SEARCHED;
    add_to_totals(totals, calls, traits);
    if (traits & CHANNEL_NODE_ABANDONED && calls && !totals->abandoned_node)
        totals->abandoned_node = number;
    totals->filtered_calls += made - calls;
}

struct trace_totals trace_tree_write(struct trace_tree *tree, double tick_ns)
{
    const struct channel *channel = tree->objects->channel;
    uint32_t last = node_count(tree);
    make_room(tree, last);
    for (uint32_t number = 1; number <= last; number++) {
        const struct trace_context *context = &tree->contexts.items[number];
        if (!context->thread)
            convert(tree, number);
        struct trace_context *parent = &tree->contexts.items[context->parent];
        if (parent->thread == context->thread &&
            channel->nodes[number].traits & CHANNEL_NODE_HAS_EXIT)
            parent->callee_calls += channel->nodes[number].calls;
    }
    struct trace_totals totals = {0};
    const struct trace_context *any = NULL;
    for (uint32_t number = 1; number <= last; number++) {
        if (tree->contexts.items[number].thread) {
            any = &tree->contexts.items[number];
            write_count(tree, number, tick_ns, &totals);
        }
    }
    uint64_t lost_calls = any ? channel->lost_calls : 0;
    if (lost_calls)
        profile_write_count(writer_of(tree), unplaced_node(tree), trace_tree_thread(tree, any),
                            lost_calls, 0);
    totals.calls += lost_calls;
    totals.unplaced_calls += lost_calls;
    totals.thread_count = tree->threads.count;
    return totals;
}
