#include "infer/edge.h"

#include "infer/frame.h"

void edge_blame(struct flow *flow, struct doubt doubt, enum undecided reason, uint32_t node)
{
    if (flow->must_restart || flow->outcome.refutation)
        return;
    if (doubt.age) {
        map_set(&flow->banned, map_pair(doubt.from, doubt.to), 0);
        flow->graph.nodes.items[doubt.to].was_blamed = true;
        flow->must_restart = true;
    } else {
        flow->outcome.refutation = reason;
        flow->outcome.refuted_at = flow->graph.nodes.items[node].address;
    }
}

/* How two states that meet at a node disagree. */
enum mismatch {
    MISMATCH_NONE,
    MISMATCH_SAVES, /* together they cannot find a register that each can find alone */
    MISMATCH_DEPTH, /* their stack pointers differ, but something else gives the CFA */
    MISMATCH_FRAME, /* together they cannot find the CFA or the return address */
};

static enum mismatch mismatch_of(const struct convention *convention, const struct state *old,
                                 const struct state *incoming, const struct state *merged)
{
    struct value a = old->registers[convention->sp], b = incoming->registers[convention->sp];
    uint64_t vital = (uint64_t)1 << convention->sp | (uint64_t)1 << convention->return_column;
    uint64_t lost = ~frame_recoverable(merged, convention) & (vital | convention->preserved);
    if (lost)
        lost &= frame_recoverable(old, convention) & frame_recoverable(incoming, convention);
    if (lost & vital)
        return MISMATCH_FRAME;
    if (value_comparable(a, b) && !value_equal(a, b))
        return MISMATCH_DEPTH;
    return lost ? MISMATCH_SAVES : MISMATCH_NONE;
}

static void open_block(struct flow *flow, const struct state *state, struct doubt doubt,
                       uint32_t source, uint32_t head)
{
    struct node *node = &flow->graph.nodes.items[head];
    if (node->block == NONE)
        vector_push(&flow->reached, head);
    else /* The block that ran through it must now end here, and bring its state. */
        worklist_add(&flow->pending, flow->blocks.items[node->block].head);
    node->is_join = true;
    node->block = flow->blocks.count;
    vector_reserve(&flow->blocks, 1);
    struct block *block = &flow->blocks.items[flow->blocks.count++];
    block->head = head;
    block->source = source;
    block->doubt = doubt;
    state_copy(&block->state, state);
    worklist_add(&flow->pending, head);
}

/* Whether the state fits what an earlier round found, which confirms this one. */
static bool matches_earlier_round(struct flow *flow, const struct state *state, uint32_t to)
{
    struct state old, merged;
    flow_state_at(flow, to, &old);
    state_merge(&merged, &old, state, flow->convention, anchor_of_join(to));
    if (mismatch_of(flow->convention, &old, state, &merged) != MISMATCH_NONE)
        return false;
    flow->outcome.is_confirmed |= frame_cfa_rule(&merged, flow->convention).kind != RULE_UNDEFINED;
    return true;
}

struct edge {
    uint32_t from, to;
    struct doubt doubt; /* the last on the path, this edge included */
    bool is_sure;
};

/* Whether the edge that first reached the block was itself doubtful. */
static bool came_in_doubt(const struct block *block)
{
    return block->doubt.age && block->doubt.to == block->head;
}

/* The likelier cause of a disagreement between a block and an edge to it, if anything can be. */
static struct doubt culprit(const struct flow *flow, const struct block *block,
                            const struct edge *edge)
{
    if (block->doubt.age == edge->doubt.age)
        return (struct doubt){0}; /* both paths took that edge, so it does not set them apart */
    const struct node *nodes = flow->graph.nodes.items;
    bool closes_loop = nodes[edge->from].part == nodes[edge->to].part && edge->to <= edge->from &&
                       edge->doubt.age > block->doubt.age && edge->doubt.to > edge->to &&
                       edge->doubt.to <= edge->from;
    if (closes_loop && !nodes[edge->doubt.to].is_join)
        return (struct doubt){0}; /* likelier, the loop moves the stack pointer */
    return came_in_doubt(block) || block->doubt.age > edge->doubt.age ? block->doubt : edge->doubt;
}

static bool follows_loop(const struct graph *graph, uint32_t join)
{
    const struct node *before = &graph->nodes.items[join - 1];
    return before->next == join && before->jumps_to < join &&
           instruction_continues(&before->instruction);
}

/* Explains why the stack pointers of two states that meet differ: that of `incoming` got its anchor
 * at the node `join`. False unless a loop ends there. */
static bool find_loop_exit(struct loop_exit *exit, const struct graph *graph, uint32_t join,
                           const struct state *known, const struct state *incoming, unsigned sp)
{
    if (!join || !follows_loop(graph, join))
        return false;
    struct value known_sp = known->registers[sp];
    for (size_t i = 0; i < known->slot_count; i++) {
        struct slot slot = known->slots[i];
        if (!value_gives_cfa(slot.content) || !value_comparable(slot.place, known_sp) ||
            value_number(slot.place) < value_number(known_sp))
            continue;
        struct value exit_sp = value_add(known_sp, -value_number(incoming->registers[sp]));
        *exit = (struct loop_exit){join - 1, exit_sp, slot};
        return true;
    }
    return false;
}

static void translate(struct value *value, struct value from, struct value to)
{
    if (value_comparable(*value, from))
        *value = value_add(to, value_number(*value) - value_number(from));
}

void edge_leave_loop(const struct loop_exit *exit, struct state *state, unsigned sp)
{
    struct value seeming = state->registers[sp];
    for (size_t i = 0; i < ARCH_WALKED_REGISTERS; i++)
        translate(&state->registers[i], seeming, exit->sp);
    for (size_t i = 0; i < state->slot_count; i++)
        translate(&state->slots[i].place, seeming, exit->sp);
    if (state->slot_count < STATE_MAX_SLOTS &&
        !value_is_of_frame(state_load(state, exit->holder.place)))
        state->slots[state->slot_count++] = exit->holder;
}

/* Starts the round again if the depth of a loop explains why a merge loses the CFA. A round solves
 * one loop. */
static bool solve_loop(struct flow *flow, const struct block *block, const struct state *incoming,
                       const struct state *merged)
{
    unsigned sp = flow->convention->sp;
    uint32_t join = join_of_anchor(value_tag(incoming->registers[sp]));
    if (!flow->may_solve_loop || join == NONE || join == block->head ||
        frame_cfa_rule(merged, flow->convention).kind != RULE_UNDEFINED ||
        !find_loop_exit(&flow->loop_exit, &flow->graph, join, &block->state, incoming, sp))
        return false;
    flow->may_solve_loop = false;
    flow->must_restart = true;
    return true;
}

/* Whether a register or slot keeps an earlier stack pointer, as it does in code that allocates on
 * one path only. A rule that uses it is true whether or not a call there returns. */
static bool keeps_old_sp(const struct flow *flow, const struct block *block,
                         const struct state *merged)
{
    const struct convention *convention = flow->convention;
    struct rule cfa = frame_cfa_rule(merged, convention);
    return !frame_has_pointer(merged, convention) &&
           (cfa.kind == RULE_LOAD ||
            (cfa.kind == RULE_SUM && value_number(merged->registers[cfa.base]) >=
                                         value_number(block->state.registers[convention->sp])));
}

/* Returns whether the edge may be merged into the block in spite of a mismatch. */
static bool settle(struct flow *flow, enum mismatch mismatch, const struct block *block,
                   const struct edge *edge, const struct state *merged)
{
    if (mismatch == MISMATCH_NONE)
        return true;
    if (!edge->is_sure)
        return mismatch == MISMATCH_DEPTH &&
               flow->graph.nodes.items[edge->from].instruction.control == CONTROL_CALL &&
               keeps_old_sp(flow, block, merged);
    /* Under a frame pointer, code allocates on the stack as it pleases. */
    bool may_allocate = mismatch == MISMATCH_DEPTH && frame_has_pointer(merged, flow->convention) &&
                        !came_in_doubt(block);
    if (mismatch == MISMATCH_SAVES || may_allocate)
        return true;
    struct doubt blamed = culprit(flow, block, edge);
    if (blamed.age)
        edge_blame(flow, blamed, UNDECIDED_TWO_DEPTHS, edge->to);
    flow->outcome.has_two_depths |= mismatch == MISMATCH_FRAME;
    return !blamed.age;
}

static bool arrive(struct flow *flow, const struct state *state, const struct edge *edge)
{
    uint32_t to = edge->to, index = flow->graph.nodes.items[to].block;
    if (index < flow->first_block) {
        bool matches = matches_earlier_round(flow, state, to);
        if (!matches && edge->is_sure)
            edge_blame(flow, edge->doubt, UNDECIDED_TWO_DEPTHS, to);
        return matches;
    }
    if (index == NONE || flow->blocks.items[index].head != to) {
        open_block(flow, state, edge->doubt, edge->from, to);
        return true;
    }
    struct block *block = &flow->blocks.items[index];
    struct state merged;
    if (state_surely_includes(&block->state, state, flow->convention) ||
        !state_merge(&merged, &block->state, state, flow->convention, anchor_of_join(to)))
        return true;
    enum mismatch mismatch = mismatch_of(flow->convention, &block->state, state, &merged);
    if (edge->is_sure && solve_loop(flow, block, state, &merged))
        return false;
    if (!settle(flow, mismatch, block, edge, &merged))
        return false;
    state_copy(&block->state, &merged);
    worklist_add(&flow->pending, to);
    return true;
}

bool edge_leaves_function(const struct flow *flow, const struct state *state, uint32_t to)
{
    enum { LONGEST_PROLOGUE = 16 };
    const struct graph *graph = &flow->graph;
    unsigned link = flow->convention->return_column;
    if (!flow->convention->link ||
        !region_is_guessed(&graph->parts.items[graph->nodes.items[to].part].region))
        return false;
    enum link_use use = LINK_UNTOUCHED;
    for (unsigned i = 0; i < LONGEST_PROLOGUE && to != NONE && use == LINK_UNTOUCHED; i++) {
        const struct node *node = &graph->nodes.items[to];
        use = noreturn_link_use(link, &node->instruction, graph_effects(graph, node));
        to = node->next;
    }
    if (!value_equal(state->registers[link], value_entry(link)))
        return use == LINK_USED || use == LINK_SAVED;
    return use == LINK_SAVED && !frame_is_empty(state, flow->convention) &&
           frame_register_rule(state, flow->convention, link).kind == RULE_LOAD;
}

void edge_follow(struct flow *flow, const struct state *state, struct doubt doubt, uint32_t from,
                 uint32_t to)
{
    arrive(flow, state, &(struct edge){from, to, doubt, true});
}

bool edge_try(struct flow *flow, const struct state *state, uint32_t from, uint32_t to)
{
    return edge_is_open(flow, state, from, to) &&
           arrive(flow, state, &(struct edge){from, to, edge_doubt(flow, from, to), false});
}
