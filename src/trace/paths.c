#include "trace/paths.h"

#include "base/hash.h"

enum { ROOT, MOST_NAMES_COMPARED = 16 };

struct trace_path {
    struct walk_frame function;
    uint32_t node;    /* the first that took it */
    uint32_t sibling; /* another callee of the same call site, or MAP_ABSENT */
};

/* How far a stack has been followed from its root. */
struct descent {
    uint32_t path;
    enum trace_verdict verdict;
};

void trace_paths_deinit(struct trace_paths *paths)
{
    vector_deinit(&paths->all);
    vector_deinit(&paths->of_nodes);
    vector_deinit(&paths->unwritten);
    map_deinit(&paths->first_callees);
    map_deinit(&paths->callees);
    map_deinit(&paths->nodes);
    map_deinit(&paths->functions);
    map_deinit(&paths->parts);
    map_deinit(&paths->starts);
}

static uint64_t extend_key(uint64_t key, struct walk_frame place)
{
    key = hash_number(key ^ key >> 32) + place.image;
    key = hash_number(key ^ key >> 32) + place.link_address;
    return hash_number(key ^ key >> 32);
}

static uint64_t part_key(struct walk_frame part, struct walk_frame whole)
{
    return extend_key(extend_key(0, part), whole);
}

static struct binary *binary_of(const struct trace_paths *paths, struct walk_frame place)
{
    return trace_objects_image(paths->objects, place.image)->binary;
}

static struct walk_frame function_of(struct trace_paths *paths, struct walk_frame place)
{
    struct binary *binary = binary_of(paths, place);
    uint32_t offset = binary ? map_get(&paths->starts, extend_key(0, place)) : 0;
    if (offset == MAP_ABSENT) {
        offset = place.link_address - binary_function_start(binary, place.link_address);
        map_set(&paths->starts, extend_key(0, place), offset);
    }
    return (struct walk_frame){place.link_address - offset, place.image};
}

static uint32_t add_path(struct trace_paths *paths, uint64_t call, struct walk_frame function,
                         uint32_t node)
{
    uint32_t path = map_intern(&paths->callees, extend_key(call, function), paths->all.count);
    if (path == paths->all.count) {
        vector_push(&paths->all,
                    (struct trace_path){function, node, map_get(&paths->first_callees, call)});
        map_set(&paths->first_callees, call, path);
    }
    return path;
}

/* Returns false if the node is not written yet. One that is inlined has no frame to be seen. */
static bool take_node(struct trace_paths *paths, uint32_t number)
{
    const struct trace_objects *objects = paths->objects;
    struct channel_node node;
    if (!trace_reader_node(objects->reader, number, &node))
        return false;
    uint32_t path = paths->of_nodes.items[node.parent];
    if (!(node.traits & CHANNEL_NODE_INLINED)) {
        struct walk_frame site = trace_objects_site(objects, &node);
        struct walk_frame function = function_of(paths, trace_objects_function(objects, &node));
        map_set(&paths->functions, extend_key(0, function), true);
        map_set(&paths->parts, part_key(function_of(paths, site), paths->all.items[path].function),
                true);
        path = add_path(paths, extend_key(path, site), function, number);
        map_set(&paths->nodes, map_pair(path, node.thread), number);
    }
    paths->of_nodes.items[number] = path;
    return true;
}

void trace_paths_update(struct trace_paths *paths)
{
    if (!paths->all.count) {
        vector_push(&paths->all, (struct trace_path){0});
        vector_push(&paths->of_nodes, ROOT);
    }
    uint32_t last = trace_reader_last_node(paths->objects->reader);
    vector_keep_if(number, &paths->unwritten, !take_node(paths, *number));
    for (uint32_t number = paths->of_nodes.count; number <= last; number++) {
        vector_push(&paths->of_nodes, ROOT);
        if (!take_node(paths, number))
            vector_push(&paths->unwritten, number);
    }
}

/* A part that the compiler split off has a start of its own, but the name of the whole.
 * Without symbols, it is known by the calls that it made in the whole's context. */
static bool is_part_of(const struct trace_paths *paths, struct walk_frame part,
                       struct walk_frame whole)
{
    return trace_objects_common_binary(paths->objects, part, whole) &&
           (map_get(&paths->parts, part_key(part, whole)) != MAP_ABSENT ||
            trace_objects_are_namesakes(paths->objects, part, whole));
}

static uint32_t find_callee(const struct trace_paths *paths, uint32_t caller,
                            struct walk_frame site, struct walk_frame function)
{
    uint64_t call = extend_key(caller, site);
    uint32_t path = map_get(&paths->callees, extend_key(call, function));
    if (path != MAP_ABSENT)
        return path;
    path = map_get(&paths->first_callees, call);
    for (int i = 0; i < MOST_NAMES_COMPARED && path != MAP_ABSENT; i++) {
        if (is_part_of(paths, function, paths->all.items[path].function))
            return path;
        path = paths->all.items[path].sibling;
    }
    return MAP_ABSENT;
}

static void descend(struct trace_paths *paths, struct descent *descent, struct walk_frame site,
                    struct walk_frame frame)
{
    struct walk_frame function = function_of(paths, frame);
    /* In a walk, a return address that no call pushed stands for itself. To the agent, every site
     * lies one byte before. */
    struct walk_frame before = {site.link_address - 1, site.image};
    uint32_t path = find_callee(paths, descent->path, site, function);
    if (path == MAP_ABSENT)
        path = find_callee(paths, descent->path, before, function);
    if (path != MAP_ABSENT)
        *descent = (struct descent){path, TRACE_PLACED};
    else if (descent->verdict != TRACE_IN_HOOKS &&
             map_get(&paths->functions, extend_key(0, function)) != MAP_ABSENT)
        descent->verdict = TRACE_UNMATCHED;
}

/* Trampolines have no unwind information, and look like any other generated code. */
static bool is_in_trampoline(const struct trace_objects *objects, const struct sampled_stack *stack)
{
    size_t leaf = 0;
    while (leaf + 1 < stack->count && stack->frames[leaf].image == IMAGE_KERNEL)
        leaf++;
    return objects->answer_bytes &&
           trace_objects_image(objects, stack->frames[leaf].image)->kind == IMAGE_OF_JIT;
}

enum trace_verdict trace_paths_match(struct trace_paths *paths, const struct sampled_stack *stack,
                                     uint32_t thread, uint32_t *node)
{
    if (is_in_trampoline(paths->objects, stack))
        return TRACE_IN_HOOKS;
    struct descent descent = {ROOT, stack->ending ? TRACE_BROKEN : TRACE_OUTSIDE};
    bool is_lost = stack->ending;
    for (size_t i = stack->count; i--;) {
        if (stack->frames[i].image == paths->objects->agent_image)
            descent.verdict = TRACE_IN_HOOKS;
        else if (!is_lost && i + 1 < stack->count)
            descend(paths, &descent, stack->frames[i + 1], stack->frames[i]);
        is_lost |= descent.verdict == TRACE_UNMATCHED;
    }
    *node = map_get(&paths->nodes, map_pair(descent.path, thread));
    if (*node == MAP_ABSENT)
        *node = paths->all.items[descent.path].node;
    return descent.verdict;
}
