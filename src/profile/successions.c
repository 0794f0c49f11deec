#include "profile/successions.h"

#include "base/search.h"
#include "base/sort.h"

enum { FREE_STEPS = 1 << 22, STEPS_PER_BYTE = 256, NEW_NODE_COST = 72 };

/* What a frame or a node stands for, from one time to another. Both times are included. */
struct tenure {
    uint64_t first_ns, last_ns;
    uint32_t holder;
};

struct rewriter {
    const struct successions *successions;
    struct profile *profile;
    struct tenure *tenures; /* by node, the last one that was needed: samples come by time */
    VECTOR(uint32_t) path;  /* the nodes of one stack that need a new one, from its leaf */
    struct map new_nodes;
    uint64_t steps;
};

static void rewriter_deinit(struct rewriter *rewriter)
{
    free(rewriter->tenures);
    vector_deinit(&rewriter->path);
    map_deinit(&rewriter->new_nodes);
}

static struct tenure frame_at(const struct successions *successions, uint32_t number,
                              uint64_t when_ns)
{
    const struct succession *all = successions->all.items;
    size_t first = number ? count_at_most(all, successions->all.count, frame, number - 1) : 0;
    size_t end = count_at_most(all, successions->all.count, frame, number);
    size_t next = first + count_at_most(all + first, end - first, time_ns, when_ns);
    return (struct tenure){
        .first_ns = next > first ? all[next - 1].time_ns : 0,
        .last_ns = next < end ? all[next].time_ns - 1 : UINT64_MAX,
        .holder = next > first ? all[next - 1].successor : number,
    };
}

/* The node's tenure at a time, given that of its parent. */
static struct tenure renew(struct rewriter *rewriter, uint32_t node, struct tenure parent,
                           uint64_t time_ns)
{
    struct profile *profile = rewriter->profile;
    struct profile_node was = profile->nodes.items[node];
    struct tenure frame = frame_at(rewriter->successions, was.frame, time_ns);
    if (parent.holder != was.parent || frame.holder != was.frame)
        node = map_intern(&rewriter->new_nodes, map_pair(parent.holder, frame.holder),
                          profile->nodes.count);
    if (node == profile->nodes.count)
        vector_push(&profile->nodes,
                    (struct profile_node){parent.holder, frame.holder, PROFILE_NO_FRAME});
    return (struct tenure){MAX(parent.first_ns, frame.first_ns), MIN(parent.last_ns, frame.last_ns),
                           node};
}

static uint32_t node_at(struct rewriter *rewriter, uint32_t node, uint64_t time_ns)
{
    struct tenure tenure = {0, UINT64_MAX, PROFILE_NO_NODE};
    for (; node != PROFILE_NO_NODE; node = rewriter->profile->nodes.items[node].parent) {
        const struct tenure *known = &rewriter->tenures[node];
        if (known->first_ns <= time_ns && time_ns <= known->last_ns) {
            tenure = *known;
            break;
        }
        vector_push(&rewriter->path, node);
    }
    rewriter->steps += rewriter->path.count;
    while (rewriter->path.count) {
        node = rewriter->path.items[--rewriter->path.count];
        tenure = rewriter->tenures[node] = renew(rewriter, node, tenure, time_ns);
    }
    return tenure.holder;
}

struct error *successions_apply(struct successions *successions, struct profile *profile,
                                uint64_t file_size, struct budget *budget)
{
    if (!successions->all.count)
        return NULL;
    vector_sort_by(&successions->all, time_ns);
    vector_sort_by(&successions->all, frame);
    size_t count = profile->nodes.count;
    budget_spend(budget, count * (sizeof(struct tenure) + NEW_NODE_COST));
    TRY(budget_check(budget));
    AUTO(rewriter_deinit)
    struct rewriter rewriter = {successions, profile, xcalloc(count, sizeof(struct tenure))};
    for (size_t node = 0; node < count; node++)
        rewriter.tenures[node].first_ns = 1; /* which is after its end */
    VECTOR_EACH(sample, &profile->samples) {
        size_t known = profile->nodes.count;
        sample->node = node_at(&rewriter, sample->node, sample->time_ns);
        if (rewriter.steps > count + FREE_STEPS + STEPS_PER_BYTE * file_size)
            return error_new("its generated code changes too often: more than %d frames, plus %d "
                             "for each of its bytes, would have to be replaced",
                             FREE_STEPS, STEPS_PER_BYTE);
        if (!budget_spend(budget, (profile->nodes.count - known) * NEW_NODE_COST))
            break;
    }
    return budget_check(budget);
}
