#include "analysis/select/loop_inlines.h"

#include "analysis/select/folding.h"

static bool is_of_language(const struct profile *profile, uint32_t node)
{
    uint32_t binary = profile_node_frame(profile, node)->binary;
    return binary_source_language(&profile->binaries.items[binary]);
}

static bool is_misplaced(const struct profile *profile, uint32_t node)
{
    uint32_t parent = profile->nodes.items[node].parent;
    return parent != PROFILE_NO_NODE && profile_node_frame(profile, parent)->line_count > 1 &&
           is_of_language(profile, node) && !is_of_language(profile, parent);
}

bool loop_inlines_are_misplaced(const struct profile *profile)
{
    if (!folding_applies(profile))
        return false;
    for (uint32_t node = 0; node < profile->nodes.count; node++)
        if (is_misplaced(profile, node))
            return true;
    return false;
}

/* Returns the number of the outer part. The inlined calls are the next frame. */
static uint32_t split(struct reshaping *reshaping, struct map *splits, uint32_t number)
{
    if (map_get(splits, number) != MAP_ABSENT)
        return map_get(splits, number);
    struct profile_frame outer = reshaping->profile.frames.items[number], inner = outer;
    outer.line_count = 1;
    inner.first_line++;
    inner.line_count--;
    inner.offset = 0;
    map_set(splits, number, reshaping_add_frame(reshaping, outer));
    reshaping_add_frame(reshaping, inner);
    return map_get(splits, number);
}

/* Where a node has gone. */
struct move {
    uint32_t node;
    uint32_t leaf;    /* where its stack now ends, and native callees go */
    uint32_t inlined; /* the frame between those two, or PROFILE_NO_FRAME */
};

void loop_inlines_move(struct reshaping *reshaping)
{
    struct profile *profile = &reshaping->profile;
    AUTO(map_deinit) struct map splits = {0};
    AUTO_FREE struct move *moves = xcalloc(profile->nodes.count, sizeof *moves);
    __typeof__(profile->nodes) moved = {0};
    vector_reserve(&moved, profile->nodes.count);
    for (uint32_t i = 0; i < profile->nodes.count; i++) {
        struct profile_node node = profile->nodes.items[i];
        uint32_t inlined = PROFILE_NO_FRAME;
        if (is_misplaced(profile, i)) {
            struct profile_node loop = moved.items[moves[node.parent].node];
            loop.frame = split(reshaping, &splits, loop.frame);
            inlined = loop.frame + 1;
            node.parent = moved.count;
            vector_push(&moved, loop);
        } else if (node.parent != PROFILE_NO_NODE && is_of_language(profile, i)) {
            inlined = moves[node.parent].inlined;
            node.parent = moves[node.parent].node;
        } else if (node.parent != PROFILE_NO_NODE) {
            node.parent = moves[node.parent].leaf;
        }
        uint32_t number = moved.count;
        vector_push(&moved, node);
        if (inlined != PROFILE_NO_FRAME)
            vector_push(&moved, (struct profile_node){number, inlined, PROFILE_NO_FRAME});
        moves[i] = (struct move){number, moved.count - 1, inlined};
    }
    vector_deinit(&profile->nodes);
    profile->nodes = moved;
    VECTOR_EACH(leaf, &reshaping->leaves)
        *leaf = *leaf == PROFILE_NO_NODE ? *leaf : moves[*leaf].leaf;
}
