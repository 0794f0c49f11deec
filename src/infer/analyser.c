#include "infer/analyser.h"

#include "infer/compare.h"
#include "infer/solver.h"
#include "infer/toolchain.h"
#include "infer/unreached.h"

enum { MAX_OWNERS = 24 }; /* regions that are tried as the owner of one other */

void analyser_init(struct analyser *analyser, struct regions *regions,
                   const struct references *all_references)
{
    *analyser = (struct analyser){.all_references = all_references, .search.regions = regions};
    analyser->wanted.regions = regions;
    convention_init(&analyser->convention, regions->code->decoder);
    flow_init(&analyser->flow, regions, &analyser->convention);
    row_builder_init(&analyser->builder, regions->code);
}

static const struct code *code_of(const struct analyser *analyser)
{
    return analyser->flow.graph.regions->code;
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
        return (struct attempt){ENTRY_REFUTED, outcome->refutation};
    if (outcome->is_odd && !(outcome->is_confirmed && owner->is_declared))
        return (struct attempt){ENTRY_REFUTED, UNDECIDED_UNDECODABLE};
    if (outcome->returns || (outcome->is_confirmed && !outcome->pops_too_much))
        return (struct attempt){ENTRY_SHOWN, UNDECIDED_UNREACHED};
    if (may_lack_caller(code, owner->range.start))
        return (struct attempt){ENTRY_REFUTED, UNDECIDED_NO_CALLER};
    if (outcome->pops_too_much || (outcome->is_suspect && !outcome->builds_frame))
        return (struct attempt){ENTRY_REFUTED, UNDECIDED_NO_ENTRY};
    if (outcome->calls_aligned || outcome->builds_frame)
        return (struct attempt){ENTRY_SHOWN, UNDECIDED_UNREACHED};
    return (struct attempt){ENTRY_POSSIBLE, UNDECIDED_NO_ENTRY};
}

/* Those into a range of the region, which include all of one kind. Valid until the next call. */
static size_t find_references(struct analyser *analyser, const struct region *region,
                              enum reference_kind kind, struct range range,
                              const struct reference **first)
{
    return references_into(analyser->all_references
                               ?: reference_search_near(&analyser->search, region, kind),
                           range, first);
}

static bool is_referred_to(struct analyser *analyser, const struct region *region,
                           enum reference_kind kind)
{
    uint64_t start = region->range.start;
    const struct reference *first;
    size_t count =
        find_references(analyser, region, kind, (struct range){start, start + 1}, &first);
    for (size_t i = 0; i < count; i++)
        if (first[i].kind == kind)
            return true;
    return false;
}

/* A split-off part that jumps to another passes for a function that makes a tail call. Only its FDE
 * may tell them apart. */
static bool starts_in_frame(struct analyser *analyser, const struct region *region)
{
    return region->kind == REGION_FDE &&
           comparison_denies_entry(code_of(analyser), region->range.start) &&
           !is_referred_to(analyser, region, REFERENCE_CALL);
}

/* Follows the owner from its start as a function, with the wanted region in view. Both are in the
 * graph.
 */
static struct attempt follow(struct analyser *analyser, const struct region *owner)
{
    struct flow *flow = &analyser->flow;
    size_t part_count = flow->graph.parts.count;
    struct outcome outcome = solver_run(flow, 0, &analyser->convention.entry);
    struct evidence evidence = {
        .entry = owner->range.start,
        .proven_blocks =
            owner->kind == REGION_NEAR_DATA || owner->kind == REGION_DATA ? 0 : flow->blocks.count,
        .unrestored = outcome.unrestored,
        .returns = outcome.returns,
        .builds_frame = outcome.builds_frame,
        .loss = outcome.has_two_depths ? UNDECIDED_TWO_DEPTHS : UNDECIDED_FRAME_LOST,
    };
    bool stands = weigh(code_of(analyser), owner, &outcome).status != ENTRY_REFUTED;
    if (stands || (!outcome.refutation && flow->dispatches.count)) {
        flow_confirm(flow);
        /* Unreached code gives rows, and confirms a frame that dispatches, if either is needed. */
        if (analyser->builder.open_bytes || flow->dispatches.count)
            outcome.is_confirmed |= unreached_follow(flow, part_count);
    }
    struct attempt attempt = weigh(code_of(analyser), owner, &outcome);
    if (attempt.status != ENTRY_REFUTED && !outcome.returns && starts_in_frame(analyser, owner))
        attempt = (struct attempt){ENTRY_REFUTED, UNDECIDED_NO_ENTRY};
    attempt.evidence = evidence;
    return attempt;
}

/* A large wanted region may be tried with many owners, and is decoded once for all of them. */
static bool add_wanted(struct analyser *analyser, const struct region *wanted)
{
    struct graph *decoded = &analyser->wanted;
    if (!graph_part_at(decoded, wanted->range.start)) {
        graph_clear(decoded);
        decoded->allowance = GRAPH_MAX_BYTES;
        if (!graph_add(decoded, wanted))
            return false;
    }
    return graph_add_copy(&analyser->flow.graph, decoded);
}

static struct attempt attempt_from(struct analyser *analyser, const struct region *owner,
                                   const struct region *wanted)
{
    flow_clear(&analyser->flow);
    if (!graph_add(&analyser->flow.graph, owner) || !add_wanted(analyser, wanted))
        return (struct attempt){ENTRY_REFUTED, UNDECIDED_TOO_LARGE};
    return follow(analyser, owner);
}

/* Whether something outside the region treats its start as that of a function. Pointers also lead
 * to labels, which are seldom aligned as functions are. */
static bool is_vouched_for(struct analyser *analyser, const struct region *region)
{
    bool is_aligned = region->range.start % code_of(analyser)->decoder->function_alignment == 0;
    return region->is_declared || is_referred_to(analyser, region, REFERENCE_CALL) ||
           ((is_aligned || region->is_compact) &&
            is_referred_to(analyser, region, REFERENCE_POINTER));
}

static bool is_believed(struct analyser *analyser, const struct region *region,
                        const struct attempt *attempt)
{
    return attempt->status == ENTRY_SHOWN ||
           (attempt->status == ENTRY_POSSIBLE && is_vouched_for(analyser, region));
}

/* A tail call alone leaves doubt: a split-off part, too, can jump to where an FDE starts. */
static bool is_beyond_doubt(struct analyser *analyser, const struct region *region,
                            const struct attempt *own)
{
    return own->status == ENTRY_SHOWN && (own->evidence.returns || region_is_guessed(region) ||
                                          is_referred_to(analyser, region, REFERENCE_CALL));
}

/* The regions whose frame the wanted region may run in. The wanted region itself comes first. */
struct owners {
    size_t count;
    struct region regions[1 + MAX_OWNERS];
};

static void add_owner(struct analyser *analyser, struct owners *owners, uint64_t address)
{
    for (size_t i = 0; i < owners->count; i++)
        if (range_holds(owners->regions[i].range, address))
            return;
    struct region region;
    if (owners->count < COUNT_OF(owners->regions) &&
        regions_find(analyser->flow.graph.regions, address, &region) && region.kind >= REGION_FDE &&
        region.kind != REGION_DATA)
        owners->regions[owners->count++] = region;
}

/* Adds those that jump to a region, and the one before it, which may fall or dispatch into it. */
static void add_owners_of(struct analyser *analyser, struct owners *owners,
                          const struct region *region)
{
    const struct reference *first;
    size_t count = find_references(analyser, region, REFERENCE_JUMP, region->range, &first);
    for (size_t i = 0; i < count && owners->count < COUNT_OF(owners->regions); i++)
        if (first[i].kind == REFERENCE_JUMP)
            add_owner(analyser, owners, first[i].source);
    struct region before;
    if (!region->is_declared &&
        regions_find(analyser->flow.graph.regions, region->range.start - 1, &before))
        add_owner(analyser, owners,
                  before.kind == REGION_PADDING ? before.range.start - 1 : before.range.start);
}

/* Whether the latest flow has passed through the start of a region. */
static bool has_reached(const struct analyser *analyser, uint64_t start)
{
    const struct graph *graph = &analyser->flow.graph;
    const struct part *part = graph_part_at(graph, start);
    uint32_t node = part ? graph_node_at(graph, part, start) : NONE;
    return node != NONE && graph->nodes.items[node].block != NONE;
}

/* Adds those that may bring another frame into a function whose own flow, the latest, covers it.
 * Its split-off parts do not, and neither do tail calls. */
static void add_rivals_of(struct analyser *analyser, struct owners *owners,
                          const struct region *region, bool takes_tail_calls)
{
    const struct reference *first;
    struct range range = {region->range.start + takes_tail_calls, region->range.end};
    size_t count = find_references(analyser, region, REFERENCE_JUMP, range, &first);
    for (size_t i = 0; i < count && owners->count < COUNT_OF(owners->regions); i++)
        if (first[i].kind == REFERENCE_JUMP &&
            (region->kind != REGION_FDE || !has_reached(analyser, first[i].source)))
            add_owner(analyser, owners, first[i].source);
}

static void list_owners(struct analyser *analyser, struct owners *owners, const struct attempt *own)
{
    const struct region *wanted = &owners->regions[0];
    bool has_rows = analyser->builder.function->rows.count;
    if (has_rows && !analyser->builder.open_bytes)
        return add_rivals_of(analyser, owners, wanted,
                             own->evidence.returns || wanted->kind == REGION_FDE);
    /* A part that was split off often jumps back, which the wanted region's own attempt has
     * followed. */
    if (!has_rows && analyser->flow.graph.parts.count > 1)
        add_owner(analyser, owners, analyser->flow.graph.parts.items[1].region.range.start);
    add_owners_of(analyser, owners, wanted);
}

static void take_from(struct analyser *analyser, const struct attempt *attempt)
{
    struct row_builder *builder = &analyser->builder;
    bool is_first = !builder->function->rows.count;
    if (row_builder_add(builder, &analyser->flow, &attempt->evidence) && is_first)
        builder->function->entry = attempt->evidence.entry;
}

/* A part that is only jumped to can look like a function, for want of anything against it. */
static bool may_be_part(struct analyser *analyser, const struct region *region)
{
    return is_referred_to(analyser, region, REFERENCE_JUMP) &&
           !is_referred_to(analyser, region, REFERENCE_CALL);
}

/* Such owners are the last resort, and prove nothing. */
static void take_from_parts(struct analyser *analyser, const struct owners *parts)
{
    for (size_t i = 1; i < parts->count && analyser->builder.open_bytes; i++) {
        struct attempt attempt = attempt_from(analyser, &parts->regions[i], &parts->regions[0]);
        if (!is_believed(analyser, &parts->regions[i], &attempt))
            continue;
        row_builder_find_conflicts(&analyser->builder, &analyser->flow, &attempt.evidence);
        attempt.evidence.proven_blocks = 0;
        take_from(analyser, &attempt);
    }
}

/* A wanted region that looks like a function takes rows only from an owner that is beyond doubt. */
static void take_from_owners(struct analyser *analyser, const struct region *wanted,
                             const struct attempt *own)
{
    bool looks_like_function = own->status == ENTRY_SHOWN;
    struct owners owners, parts; /* too large to zero for each function */
    owners.count = parts.count = 1;
    owners.regions[0] = parts.regions[0] = *wanted;
    list_owners(analyser, &owners, own);
    for (size_t i = 1; i < owners.count; i++) {
        const struct region *owner = &owners.regions[i];
        struct attempt attempt = attempt_from(analyser, owner, wanted);
        bool is_sure = is_beyond_doubt(analyser, owner, &attempt);
        bool stands = is_believed(analyser, owner, &attempt);
        if (stands && !is_sure && may_be_part(analyser, owner)) {
            parts.regions[parts.count++] = *owner;
            stands = false;
        }
        if (stands)
            row_builder_find_conflicts(&analyser->builder, &analyser->flow, &attempt.evidence);
        stands &= is_sure || !looks_like_function;
        if (stands)
            take_from(analyser, &attempt);
        /* The owner may be a part itself, or a case that needs no frame. */
        if (!owner->is_declared || (!stands && analyser->builder.open_bytes))
            add_owners_of(analyser, &owners, owner);
    }
    if (!looks_like_function && owners.count < COUNT_OF(owners.regions))
        take_from_parts(analyser, &parts);
}

/* Many small functions may lead into one huge one, and must not each pay for decoding it. A
 * compiler's cold part can be tiny beside its owner, and has bounds. */
static uint64_t allowance_for(const struct region *region)
{
    enum { FACTOR = 16, FOR_GUESSED = 256 << 10, FOR_BOUNDED = 1 << 20 };
    return FACTOR * (region->range.end - region->range.start) +
           (region_is_guessed(region) ? FOR_GUESSED : FOR_BOUNDED);
}

/* Starts anew, with just the region in the graph. False if that is too large. */
static bool load(struct analyser *analyser, const struct region *region)
{
    flow_clear(&analyser->flow);
    analyser->flow.graph.allowance = allowance_for(region);
    return graph_add(&analyser->flow.graph, region);
}

/* A loader's resolver is entered from the PLT, with the frame that the first stub has built. Code
 * is taken for one if nothing else leads there, and every way out drops just that frame. */
static bool take_resolver(struct analyser *analyser, const struct region *region)
{
    struct flow *flow = &analyser->flow;
    if (!code_of(analyser)->arch->lazy_binding_push || !region->is_declared ||
        region_is_guessed(region) || is_referred_to(analyser, region, REFERENCE_JUMP) ||
        is_referred_to(analyser, region, REFERENCE_CALL))
        return false;
    if (!load(analyser, region) || !toolchain_follow_resolver(flow))
        return false;
    return row_builder_add(&analyser->builder, flow,
                           &(struct evidence){region->range.start, flow->blocks.count,
                                              .returns = true,
                                              .builds_frame = flow->outcome.builds_frame,
                                              .loss = UNDECIDED_FRAME_LOST});
}

/* False unless the region's FDE starts in a frame, and all jumps into it come from one function. */
static bool find_sole_owner(struct analyser *analyser, const struct region *region,
                            struct region *owner)
{
    const struct reference *first;
    size_t count = find_references(analyser, region, REFERENCE_JUMP, region->range, &first);
    for (size_t i = 0; i < count; i++)
        if (first[i].kind != REFERENCE_JUMP || first[i].source != first->source)
            return false;
    return count && regions_find(analyser->flow.graph.regions, first->source, owner) &&
           owner->kind == REGION_FDE && owner->is_declared &&
           owner->range.end - owner->range.start < allowance_for(region) &&
           starts_in_frame(analyser, region);
}

/* A cold part that is tried as a function leads all through its owner in vain. So the owner goes
 * first, and that is enough if it bears out every row of the part. Otherwise all is as before. */
static bool take_cold_part(struct analyser *analyser, const struct region *region)
{
    struct row_builder *builder = &analyser->builder;
    struct function *function = builder->function, blank = *function;
    struct region owner;
    if (region->kind != REGION_FDE || !region->is_declared ||
        !find_sole_owner(analyser, region, &owner))
        return false;
    struct attempt attempt =
        load(analyser, &owner) ? follow(analyser, &owner) : (struct attempt){0};
    if (is_beyond_doubt(analyser, &owner, &attempt) &&
        graph_part_at(&analyser->flow.graph, region->range.start))
        take_from(analyser, &attempt);
    if (function->rows.count && !builder->open_bytes && !function->undecided &&
        !function->findings.count) {
        analyser->followed = owner.range;
        analyser->followed_attempt = attempt;
        return true;
    }
    function_deinit(function);
    *function = blank;
    load(analyser, region);
    row_builder_start(builder, function, &analyser->flow.graph);
    return false;
}

/* The flow is the region's own. Returns why some of it may be left without rows. */
static enum undecided take_function(struct analyser *analyser, const struct region *region,
                                    struct attempt own)
{
    struct row_builder *builder = &analyser->builder;
    bool is_sure = is_beyond_doubt(analyser, region, &own);
    if (is_sure)
        row_builder_add(builder, &analyser->flow, &own.evidence);
    if (own.reason != UNDECIDED_NO_CALLER)
        take_from_owners(analyser, region, &own);
    if (own.reason == UNDECIDED_NO_ENTRY && !builder->function->rows.count &&
        take_resolver(analyser, region))
        return UNDECIDED_UNREACHED;
    if (is_sure || !is_believed(analyser, region, &own) ||
        (row_builder_has_start(builder) && !is_referred_to(analyser, region, REFERENCE_CALL)))
        return own.reason;
    analyser->flow.graph.allowance = allowance_for(region); /* so it stands as it did before */
    own = attempt_from(analyser, region, region);
    builder->function->entry = region->range.start;
    row_builder_find_conflicts(builder, &analyser->flow, &own.evidence);
    row_builder_add(builder, &analyser->flow, &own.evidence);
    return UNDECIDED_UNREACHED;
}

static void take_stubs(struct analyser *analyser, const struct region *region)
{
    toolchain_follow_stubs(&analyser->flow);
    row_builder_add(&analyser->builder, &analyser->flow,
                    &(struct evidence){region->range.start, .loss = UNDECIDED_FRAME_LOST});
}

static void give_up(struct function *function, enum undecided reason)
{
    function_leave_undecided(function, reason, function->start);
    function->verdict = VERDICT_UNDECIDED;
}

void analyser_run(struct analyser *analyser, const struct region *region, struct function *function)
{
    struct flow *flow = &analyser->flow;
    struct row_builder *builder = &analyser->builder;
    *function = (struct function){
        .start = region->range.start,
        .end = region->range.end,
        .entry = region->range.start,
        .is_toolchain = toolchain_adds(flow->graph.regions, region),
        .return_column = analyser->convention.return_column,
    };
    bool is_followed = range_holds(analyser->followed, region->range.start);
    analyser->followed = (struct range){0};
    if (region->kind == REGION_DATA && !region->is_declared)
        return give_up(function, UNDECIDED_UNDECODABLE);
    if (!is_followed && !load(analyser, region))
        return give_up(function, UNDECIDED_TOO_LARGE);
    function->is_toolchain |= toolchain_is_detour(&flow->graph);
    row_builder_start(builder, function, &flow->graph);

    enum undecided reason = UNDECIDED_UNREACHED;
    if (region->kind == REGION_STUBS)
        take_stubs(analyser, region);
    else if (is_followed)
        reason = take_function(analyser, region, analyser->followed_attempt);
    else if (!take_cold_part(analyser, region))
        reason = take_function(analyser, region, follow(analyser, region));
    row_builder_finish(builder, reason);
}

void analyser_deinit(struct analyser *analyser)
{
    flow_deinit(&analyser->flow);
    graph_deinit(&analyser->wanted);
    reference_search_deinit(&analyser->search);
    row_builder_deinit(&analyser->builder);
}
