#include "infer/analyst.h"

#include "infer/compare.h"
#include "infer/orphans.h"
#include "infer/toolchain.h"

enum { MAX_OWNERS = 24 }; /* regions that are tried as the owner of one other */

void analyst_init(struct analyst *analyst, struct regions *regions, reference_source *references,
                  void *context)
{
    *analyst = (struct analyst){.references = references, .context = context};
    analyst->subject.regions = regions;
    convention_init(&analyst->convention, regions->code->decoder);
    flow_init(&analyst->flow, regions, &analyst->convention);
    harvest_init(&analyst->harvest, regions->code);
}

/* How well the code bears out that a region starts with a function's entry. */
enum standing {
    STANDING_REFUTED,
    STANDING_POSSIBLE, /* nothing speaks for it or against it */
    STANDING_SHOWN,
};

struct attempt {
    enum standing standing;
    enum undecided reason; /* for what it leaves without rows */
    struct yield yield;
};

static const struct code *code_of(const struct analyst *analyst)
{
    return analyst->flow.graph.regions->code;
}

/* The kernel enters a program, and the stub that ends a signal handler, without a call. */
static bool may_lack_caller(const struct code *code, uint64_t address)
{
    struct cursor bytes = code_cursor(code, address);
    return address == code->entry_point ||
           arch_signal_stub(code->arch, bytes.at, cursor_left(&bytes));
}

static struct attempt weigh(const struct code *code, const struct region *owner,
                            const struct outcome *outcome)
{
    if (outcome->refutation)
        return (struct attempt){STANDING_REFUTED, outcome->refutation};
    if (outcome->is_odd && !(outcome->is_confirmed && owner->is_declared))
        return (struct attempt){STANDING_REFUTED, UNDECIDED_UNDECODABLE};
    if (outcome->returns || (outcome->is_confirmed && !outcome->overdraws))
        return (struct attempt){STANDING_SHOWN, UNDECIDED_UNREACHED};
    if (may_lack_caller(code, owner->range.start))
        return (struct attempt){STANDING_REFUTED, UNDECIDED_NO_CALLER};
    if (outcome->overdraws || (outcome->is_suspect && !outcome->builds_frame))
        return (struct attempt){STANDING_REFUTED, UNDECIDED_NO_ENTRY};
    if (outcome->calls_aligned || outcome->builds_frame)
        return (struct attempt){STANDING_SHOWN, UNDECIDED_UNREACHED};
    return (struct attempt){STANDING_POSSIBLE, UNDECIDED_NO_ENTRY};
}

static bool is_referred_to(struct analyst *analyst, const struct region *region,
                           enum reference_kind kind)
{
    uint64_t start = region->range.start;
    const struct reference *first;
    size_t count = references_into(analyst->references(analyst->context, region, kind),
                                   (struct range){start, start + 1}, &first);
    for (size_t i = 0; i < count; i++)
        if (first[i].kind == kind)
            return true;
    return false;
}

/* A split-off part that jumps to another passes for a function that makes a tail call. Only its FDE
 * may tell them apart. */
static bool starts_in_frame(struct analyst *analyst, const struct region *region)
{
    return region->kind == REGION_FDE &&
           comparison_denies_entry(code_of(analyst), region->range.start) &&
           !is_referred_to(analyst, region, REFERENCE_CALL);
}

/* Follows the owner from its start as a function, with the subject in view. Both are in the graph.
 */
static struct attempt follow(struct analyst *analyst, const struct region *owner)
{
    struct flow *flow = &analyst->flow;
    size_t part_count = flow->graph.parts.count;
    struct outcome outcome = flow_run(flow, 0, &analyst->convention.entry);
    struct yield yield = {
        .entry = owner->range.start,
        .proven_blocks =
            owner->kind == REGION_NEAR_DATA || owner->kind == REGION_DATA ? 0 : flow->blocks.count,
        .unrestored = outcome.unrestored,
        .returns = outcome.returns,
        .builds_frame = outcome.builds_frame,
        .loss = outcome.has_two_depths ? UNDECIDED_TWO_DEPTHS : UNDECIDED_FRAME_LOST,
    };
    bool stands = weigh(code_of(analyst), owner, &outcome).standing != STANDING_REFUTED;
    if (stands || (!outcome.refutation && flow->dispatches.count)) {
        flow_confirm(flow);
        /* Orphans give rows, and confirm a frame that dispatches. Neither may be wanted. */
        if (analyst->harvest.open_bytes || flow->dispatches.count)
            outcome.is_confirmed |= orphans_adopt(flow, part_count);
    }
    struct attempt attempt = weigh(code_of(analyst), owner, &outcome);
    if (attempt.standing != STANDING_REFUTED && !outcome.returns && starts_in_frame(analyst, owner))
        attempt = (struct attempt){STANDING_REFUTED, UNDECIDED_NO_ENTRY};
    attempt.yield = yield;
    return attempt;
}

/* A large subject may be tried with many owners, and is decoded once for all of them. */
static bool add_subject(struct analyst *analyst, const struct region *subject)
{
    struct graph *decoded = &analyst->subject;
    if (!graph_part_at(decoded, subject->range.start)) {
        graph_clear(decoded);
        decoded->allowance = GRAPH_MAX_BYTES;
        if (!graph_add(decoded, subject))
            return false;
    }
    return graph_add_copy(&analyst->flow.graph, decoded);
}

static struct attempt attempt_from(struct analyst *analyst, const struct region *owner,
                                   const struct region *subject)
{
    flow_clear(&analyst->flow);
    if (!graph_add(&analyst->flow.graph, owner) || !add_subject(analyst, subject))
        return (struct attempt){STANDING_REFUTED, UNDECIDED_TOO_LARGE};
    return follow(analyst, owner);
}

/* Whether something outside the region treats its start as that of a function. Pointers also lead
 * to labels, which are seldom aligned as functions are. */
static bool is_vouched_for(struct analyst *analyst, const struct region *region)
{
    bool is_aligned = region->range.start % code_of(analyst)->decoder->function_alignment == 0;
    return region->is_declared || is_referred_to(analyst, region, REFERENCE_CALL) ||
           (is_aligned && is_referred_to(analyst, region, REFERENCE_POINTER));
}

static bool is_believed(struct analyst *analyst, const struct region *region,
                        const struct attempt *attempt)
{
    return attempt->standing == STANDING_SHOWN ||
           (attempt->standing == STANDING_POSSIBLE && is_vouched_for(analyst, region));
}

/* A tail call alone leaves doubt: a split-off part, too, can jump to where an FDE starts. */
static bool is_beyond_doubt(struct analyst *analyst, const struct region *region,
                            const struct attempt *own)
{
    return own->standing == STANDING_SHOWN && (own->yield.returns || region_is_guessed(region) ||
                                               is_referred_to(analyst, region, REFERENCE_CALL));
}

/* The regions whose frame the subject may run in. The subject itself comes first. */
struct owners {
    size_t count;
    struct region regions[1 + MAX_OWNERS];
};

static void add_owner(struct analyst *analyst, struct owners *owners, uint64_t address)
{
    for (size_t i = 0; i < owners->count; i++)
        if (range_holds(owners->regions[i].range, address))
            return;
    struct region region;
    if (owners->count < COUNT_OF(owners->regions) &&
        regions_find(analyst->flow.graph.regions, address, &region) && region.kind >= REGION_FDE &&
        region.kind != REGION_DATA)
        owners->regions[owners->count++] = region;
}

/* Adds those that jump to a region, and the one before it, which may fall or dispatch into it. */
static void add_owners_of(struct analyst *analyst, struct owners *owners,
                          const struct region *region)
{
    const struct reference *first;
    size_t count = references_into(analyst->references(analyst->context, region, REFERENCE_JUMP),
                                   region->range, &first);
    for (size_t i = 0; i < count && owners->count < COUNT_OF(owners->regions); i++)
        if (first[i].kind == REFERENCE_JUMP)
            add_owner(analyst, owners, first[i].source);
    struct region before;
    if (!region->is_declared &&
        regions_find(analyst->flow.graph.regions, region->range.start - 1, &before))
        add_owner(analyst, owners,
                  before.kind == REGION_PADDING ? before.range.start - 1 : before.range.start);
}

/* Whether the latest flow has passed through the start of a region. */
static bool has_reached(const struct analyst *analyst, uint64_t start)
{
    const struct graph *graph = &analyst->flow.graph;
    const struct part *part = graph_part_at(graph, start);
    uint32_t node = part ? graph_node_at(graph, part, start) : NONE;
    return node != NONE && graph->nodes.items[node].block != NONE;
}

/* Adds those that may bring another frame into a function whose own flow, the latest, covers it.
 * Its split-off parts do not, and neither do tail calls. */
static void add_rivals_of(struct analyst *analyst, struct owners *owners,
                          const struct region *region, bool takes_tail_calls)
{
    const struct reference *first;
    struct range range = {region->range.start + takes_tail_calls, region->range.end};
    size_t count = references_into(analyst->references(analyst->context, region, REFERENCE_JUMP),
                                   range, &first);
    for (size_t i = 0; i < count && owners->count < COUNT_OF(owners->regions); i++)
        if (first[i].kind == REFERENCE_JUMP &&
            (region->kind != REGION_FDE || !has_reached(analyst, first[i].source)))
            add_owner(analyst, owners, first[i].source);
}

static void list_owners(struct analyst *analyst, struct owners *owners, const struct attempt *own)
{
    const struct region *subject = &owners->regions[0];
    bool has_rows = analyst->harvest.function->rows.count;
    if (has_rows && !analyst->harvest.open_bytes)
        return add_rivals_of(analyst, owners, subject,
                             own->yield.returns || subject->kind == REGION_FDE);
    /* A part that was split off often jumps back, which the subject's own attempt has followed. */
    if (!has_rows && analyst->flow.graph.parts.count > 1)
        add_owner(analyst, owners, analyst->flow.graph.parts.items[1].region.range.start);
    add_owners_of(analyst, owners, subject);
}

static void take_from(struct analyst *analyst, const struct attempt *attempt)
{
    struct harvest *harvest = &analyst->harvest;
    bool is_first = !harvest->function->rows.count;
    if (harvest_add(harvest, &analyst->flow, &attempt->yield) && is_first)
        harvest->function->entry = attempt->yield.entry;
}

/* A part that is only jumped to can look like a function, for want of anything against it. */
static bool may_be_part(struct analyst *analyst, const struct region *region)
{
    return is_referred_to(analyst, region, REFERENCE_JUMP) &&
           !is_referred_to(analyst, region, REFERENCE_CALL);
}

/* Such owners are the last resort, and prove nothing. */
static void take_from_parts(struct analyst *analyst, const struct owners *parts)
{
    for (size_t i = 1; i < parts->count && analyst->harvest.open_bytes; i++) {
        struct attempt attempt = attempt_from(analyst, &parts->regions[i], &parts->regions[0]);
        if (!is_believed(analyst, &parts->regions[i], &attempt))
            continue;
        harvest_dispute(&analyst->harvest, &analyst->flow, &attempt.yield);
        attempt.yield.proven_blocks = 0;
        take_from(analyst, &attempt);
    }
}

/* A subject that looks like a function takes rows only from an owner that is beyond doubt. */
static void take_from_owners(struct analyst *analyst, const struct region *subject,
                             const struct attempt *own)
{
    bool looks_like_function = own->standing == STANDING_SHOWN;
    struct owners owners, parts; /* too large to zero for each function */
    owners.count = parts.count = 1;
    owners.regions[0] = parts.regions[0] = *subject;
    list_owners(analyst, &owners, own);
    for (size_t i = 1; i < owners.count; i++) {
        const struct region *owner = &owners.regions[i];
        struct attempt attempt = attempt_from(analyst, owner, subject);
        bool is_sure = is_beyond_doubt(analyst, owner, &attempt);
        bool stands = is_believed(analyst, owner, &attempt);
        if (stands && !is_sure && may_be_part(analyst, owner)) {
            parts.regions[parts.count++] = *owner;
            stands = false;
        }
        if (stands)
            harvest_dispute(&analyst->harvest, &analyst->flow, &attempt.yield);
        stands &= is_sure || !looks_like_function;
        if (stands)
            take_from(analyst, &attempt);
        /* The owner may be a part itself, or a case that needs no frame. */
        if (!owner->is_declared || (!stands && analyst->harvest.open_bytes))
            add_owners_of(analyst, &owners, owner);
    }
    if (!looks_like_function && owners.count < COUNT_OF(owners.regions))
        take_from_parts(analyst, &parts);
}

/* Many small functions may lead into one huge one, and must not each pay for decoding it. A
 * compiler's cold part can be tiny beside its owner, and has bounds. */
static uint64_t allowance_for(const struct region *region)
{
    enum { FACTOR = 16, FOR_GUESSED = 256 << 10, FOR_BOUNDED = 1 << 20 };
    return FACTOR * (region->range.end - region->range.start) +
           (region_is_guessed(region) ? FOR_GUESSED : FOR_BOUNDED);
}

/* The graph holds just the region. Returns why some of it may be left without rows. */
static enum undecided take_function(struct analyst *analyst, const struct region *region)
{
    struct harvest *harvest = &analyst->harvest;
    struct attempt own = follow(analyst, region);
    bool is_sure = is_beyond_doubt(analyst, region, &own);
    if (is_sure)
        harvest_add(harvest, &analyst->flow, &own.yield);
    if (own.reason != UNDECIDED_NO_CALLER)
        take_from_owners(analyst, region, &own);
    if (is_sure || !is_believed(analyst, region, &own) ||
        (harvest_has_start(harvest) && !is_referred_to(analyst, region, REFERENCE_CALL)))
        return own.reason;
    analyst->flow.graph.allowance = allowance_for(region); /* so it stands as it did before */
    own = attempt_from(analyst, region, region);
    harvest->function->entry = region->range.start;
    harvest_dispute(harvest, &analyst->flow, &own.yield);
    harvest_add(harvest, &analyst->flow, &own.yield);
    return UNDECIDED_UNREACHED;
}

/* The same for stubs. */
static enum undecided take_stubs(struct analyst *analyst, const struct region *region)
{
    toolchain_follow_stubs(&analyst->flow);
    harvest_add(&analyst->harvest, &analyst->flow,
                &(struct yield){region->range.start, .loss = UNDECIDED_FRAME_LOST});
    return UNDECIDED_UNREACHED;
}

static void give_up(struct function *function, enum undecided reason)
{
    function_leave_undecided(function, reason, function->start);
    function->verdict = VERDICT_UNDECIDED;
}

void analyst_run(struct analyst *analyst, const struct region *region, struct function *function)
{
    struct flow *flow = &analyst->flow;
    struct harvest *harvest = &analyst->harvest;
    *function = (struct function){
        .start = region->range.start,
        .end = region->range.end,
        .entry = region->range.start,
        .is_toolchain = toolchain_adds(flow->graph.regions, region),
        .return_column = analyst->convention.return_column,
    };
    if (region->kind == REGION_DATA && !region->is_declared)
        return give_up(function, UNDECIDED_UNDECODABLE);
    flow_clear(flow);
    flow->graph.allowance = allowance_for(region);
    if (!graph_add(&flow->graph, region))
        return give_up(function, UNDECIDED_TOO_LARGE);
    function->is_toolchain |= toolchain_is_detour(&flow->graph);
    harvest_start(harvest, function, &flow->graph);

    harvest_finish(harvest, region->kind == REGION_STUBS ? take_stubs(analyst, region)
                                                         : take_function(analyst, region));
}

void analyst_deinit(struct analyst *analyst)
{
    flow_deinit(&analyst->flow);
    graph_deinit(&analyst->subject);
    harvest_deinit(&analyst->harvest);
}
