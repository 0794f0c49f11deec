#include "infer/edge.h"

#include "infer/frame.h"

void edge_blame(struct flow *flow, struct doubt doubt, enum undecided reason, uint32_t node)
{
    if (flow->must_restart || flow->outcome.refutation)
        return;
    if (doubt.age) {
        map_set(&flow->banned, map_pair(doubt.from, doubt.to), 0);
        flow->must_restart = true;
    } else {
        flow->outcome.refutation = reason;
        flow->outcome.refuted_at = flow->graph.nodes.items[node].address;
    }
}

/* How two states that meet at a node disagree. */
enum discord {
    DISCORD_NONE,
    DISCORD_SAVES, /* together they cannot find a register that each can find alone */
    DISCORD_DEPTH, /* their stack pointers differ, but something else gives the CFA */
    DISCORD_FRAME, /* together they cannot find the CFA or the return address */
};

static enum discord discord_of(const struct convention *convention, const struct state *old,
                               const struct state *incoming, const struct state *merged)
{
    struct value a = old->registers[convention->sp], b = incoming->registers[convention->sp];
    uint64_t vital = (uint64_t)1 << convention->sp | (uint64_t)1 << convention->return_column;
    uint64_t lost = ~frame_recoverable(merged, convention) & (vital | convention->preserved);
    if (lost)
        lost &= frame_recoverable(old, convention) & frame_recoverable(incoming, convention);
    if (lost & vital)
        return DISCORD_FRAME;
    if (value_comparable(a, b) && !value_equal(a, b))
        return DISCORD_DEPTH;
    return lost ? DISCORD_SAVES : DISCORD_NONE;
}

static void open_block(struct flow *flow, const struct state *state, struct doubt doubt,
                       uint32_t head)
{
    struct node *node = &flow->graph.nodes.items[head];
    if (node->block == NONE)
        vector_push(&flow->reached, head);
    else /* The block that ran through it must now end here, and bring its state. */
        node_set_add(&flow->pending, flow->blocks.items[node->block].head);
    node->is_join = true;
    node->block = flow->blocks.count;
    vector_reserve(&flow->blocks, 1);
    struct block *block = &flow->blocks.items[flow->blocks.count++];
    block->head = head;
    block->doubt = doubt;
    state_copy(&block->state, state);
    node_set_add(&flow->pending, head);
}

/* Whether the state fits what an earlier round found, which confirms this one. */
static bool matches_earlier_round(struct flow *flow, const struct state *state, uint32_t to)
{
    struct state old, merged;
    flow_state_at(flow, to, &old);
    state_merge(&merged, &old, state, flow->convention, anchor_of_join(to));
    if (discord_of(flow->convention, &old, state, &merged) != DISCORD_NONE)
        return false;
    flow->outcome.is_confirmed |= frame_cfa_rule(&merged, flow->convention).kind != RULE_UNDEFINED;
    return true;
}

/* The likelier cause of a contradiction between a block and a path that arrives there. */
static struct doubt culprit(const struct block *block, struct doubt arriving)
{
    if (block->doubt.age == arriving.age)
        return (struct doubt){0}; /* both took that edge, so it does not set them apart */
    bool leads_straight_here = block->doubt.age && block->doubt.to == block->head;
    return leads_straight_here || block->doubt.age > arriving.age ? block->doubt : arriving;
}

/* Whether a sure edge that disagrees so is a contradiction. A stack pointer may differ after a loop
 * or an allocation on the stack. */
static bool is_contradiction(const struct flow *flow, enum discord discord,
                             const struct block *block, const struct state *merged,
                             struct doubt arriving)
{
    return discord == DISCORD_FRAME || (discord == DISCORD_DEPTH && culprit(block, arriving).age &&
                                        !frame_has_pointer(merged, flow->convention));
}

static bool arrive(struct flow *flow, const struct state *state, struct doubt doubt, uint32_t to,
                   bool is_sure)
{
    uint32_t index = flow->graph.nodes.items[to].block;
    if (index < flow->first_block) {
        bool matches = matches_earlier_round(flow, state, to);
        if (!matches && is_sure)
            edge_blame(flow, doubt, UNDECIDED_TWO_DEPTHS, to);
        return matches;
    }
    if (index == NONE || flow->blocks.items[index].head != to) {
        open_block(flow, state, doubt, to);
        return true;
    }
    struct block *block = &flow->blocks.items[index];
    struct state merged;
    if (!state_merge(&merged, &block->state, state, flow->convention, anchor_of_join(to)))
        return true;
    enum discord discord = discord_of(flow->convention, &block->state, state, &merged);
    if (discord != DISCORD_NONE && !is_sure)
        return false;
    if (is_contradiction(flow, discord, block, &merged, doubt)) {
        edge_blame(flow, culprit(block, doubt), UNDECIDED_TWO_DEPTHS, to);
        return false;
    }
    state_copy(&block->state, &merged);
    node_set_add(&flow->pending, to);
    return true;
}

void edge_follow(struct flow *flow, const struct state *state, struct doubt doubt, uint32_t to)
{
    arrive(flow, state, doubt, to, true);
}

bool edge_try(struct flow *flow, const struct state *state, uint32_t from, uint32_t to)
{
    flow->steps++;
    return !edge_is_banned(flow, from, to) &&
           arrive(flow, state, edge_doubt(flow, from, to), to, false);
}
