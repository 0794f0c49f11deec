#include "profile/successions.h"

#include "base/search.h"
#include "base/sort.h"

enum { MOST_NEW_NODES = 1 << 24 };

struct rewriter {
    const struct successions *successions;
    struct profile *profile;
    bool *is_affected;     /* by node: it or one of its callers has a frame with a successor */
    VECTOR(uint32_t) path; /* the affected nodes of one stack, from its leaf */
    struct map new_nodes;
};

static void rewriter_deinit(struct rewriter *rewriter)
{
    free(rewriter->is_affected);
    vector_deinit(&rewriter->path);
    map_deinit(&rewriter->new_nodes);
}

static uint32_t frame_at(const struct successions *successions, uint32_t number, uint64_t when_ns)
{
    const struct succession *all = successions->all.items;
    size_t first = number ? count_at_most(all, successions->all.count, frame, number - 1) : 0;
    size_t count = count_at_most(all, successions->all.count, frame, number) - first;
    size_t past = count_at_most(all + first, count, time_ns, when_ns);
    return past ? all[first + past - 1].successor : number;
}

static uint32_t node_at(struct rewriter *rewriter, uint32_t node, uint64_t time_ns)
{
    struct profile *profile = rewriter->profile;
    for (; node != PROFILE_NO_NODE && rewriter->is_affected[node];
         node = profile->nodes.items[node].parent)
        vector_push(&rewriter->path, node);
    while (rewriter->path.count) {
        uint32_t old = rewriter->path.items[--rewriter->path.count], parent = node;
        struct profile_node was = profile->nodes.items[old];
        uint32_t frame = frame_at(rewriter->successions, was.frame, time_ns);
        node =
            parent == was.parent && frame == was.frame
                ? old
                : map_intern(&rewriter->new_nodes, map_pair(parent, frame), profile->nodes.count);
        if (node == profile->nodes.count)
            vector_push(&profile->nodes, (struct profile_node){parent, frame, PROFILE_NO_FRAME});
    }
    return node;
}

bool successions_apply(struct successions *successions, struct profile *profile)
{
    if (!successions->all.count)
        return true;
    vector_sort_by(&successions->all, time_ns);
    vector_sort_by(&successions->all, frame);
    AUTO(rewriter_deinit)
    struct rewriter rewriter = {successions, profile,
                                xcalloc(profile->nodes.count + 1, sizeof(bool))};
    VECTOR_EACH(node, &profile->nodes)
        rewriter.is_affected[node - profile->nodes.items] =
            (node->parent != PROFILE_NO_NODE && rewriter.is_affected[node->parent]) ||
            frame_at(successions, node->frame, UINT64_MAX) != node->frame;
    VECTOR_EACH(sample, &profile->samples) {
        if (rewriter.new_nodes.count > MOST_NEW_NODES)
            return false;
        sample->node = node_at(&rewriter, sample->node, sample->time_ns);
    }
    return true;
}
