#include "import/call_flow.h"

enum {
    FINEST_SHARE = 4096, /* less of the total than that is not split, where it need not be */
    SLACK_SHARE = 100,   /* by so little of its cost, a function's calls may miss it as clocks do */
    FREE_WORK = 2 << 20, /* for all metrics together */
    WORK_PER_SITE = 16,
};

static const uint32_t none = UINT32_MAX;

/* Some of a function's cost, with the stack of its callers. */
struct context {
    uint64_t cost;
    uint32_t node;
    uint32_t next; /* of the same function, or none */
    uint16_t ending;
    bool is_estimated;
};

enum visit { UNSEEN, OPEN, CLOSED };

struct function {
    uint32_t first_site, next_site; /* of a list; the second for the search */
    uint32_t first_call;            /* of the list of sites that call it, but for recursive ones */
    uint32_t first_context;
    uint64_t total;
    enum visit visit;
    bool is_called, is_recursive;
    bool is_inexact;   /* its total is in doubt, as above recursion */
    bool has_one_path; /* so far, as callers are done first */
    uint32_t caller;   /* one of those so far, or none */
};

struct site {
    uint64_t cost; /* as in the file; then as its callee bears it out; then what is left to share */
    uint32_t next, next_call;
    bool is_estimated;
};

struct flow {
    struct transcript *transcript;
    const struct flow_graph *graph;
    uint16_t metric;
    struct function *functions;
    struct site *sites;
    VECTOR(uint32_t) order; /* callees before their callers */
    VECTOR(struct context) contexts;
    uint64_t finest, work_left;
};

static void flow_deinit(struct flow *flow)
{
    free(flow->functions);
    free(flow->sites);
    vector_deinit(&flow->order);
    vector_deinit(&flow->contexts);
}

static void link_sites(struct flow *flow, const uint64_t *costs)
{
    const struct flow_graph *graph = flow->graph;
    flow->functions = xcalloc(graph->function_count, sizeof *flow->functions);
    flow->sites = xcalloc(graph->site_count, sizeof *flow->sites);
    for (size_t i = 0; i < graph->function_count; i++)
        flow->functions[i] =
            (struct function){none, none, none, none, .has_one_path = true, .caller = none};
    for (uint32_t i = graph->site_count; i--;) {
        const struct flow_site *site = &graph->sites[i];
        struct function *function = &flow->functions[site->function];
        if (!costs[i])
            continue;
        flow->sites[i] = (struct site){costs[i], function->first_site};
        function->first_site = function->next_site = i;
        if (site->callee == FLOW_SELF)
            flow->finest += costs[i];
        else
            flow->functions[site->callee].is_called |= site->callee != site->function;
    }
    flow->finest /= FINEST_SHARE;
}

/* A depth-first search. A call to a function that is still open is recursive, and is dropped. */
static void search_from(struct flow *flow, uint32_t root)
{
    AUTO_VECTOR(uint32_t) path = {0};
    vector_push(&path, root);
    while (path.count) {
        struct function *function = &flow->functions[*vector_last(&path)];
        uint32_t at = function->next_site;
        function->visit = at == none ? CLOSED : OPEN;
        if (at == none) {
            vector_push(&flow->order, path.items[--path.count]);
            continue;
        }
        function->next_site = flow->sites[at].next;
        if (flow->graph->sites[at].callee == FLOW_SELF)
            continue;
        struct function *callee = &flow->functions[flow->graph->sites[at].callee];
        if (callee->visit == OPEN) {
            flow->sites[at].cost = 0;
            function->is_recursive = callee->is_recursive = true;
            function->is_inexact |= callee != function;
            continue;
        }
        flow->sites[at].next_call = callee->first_call;
        callee->first_call = at;
        if (callee->visit == UNSEEN)
            vector_push(&path, flow->graph->sites[at].callee);
    }
}

static void order_functions(struct flow *flow)
{
    for (int takes_called = false; takes_called <= true; takes_called++)
        for (uint32_t i = 0; i < flow->graph->function_count; i++)
            if (flow->functions[i].visit == UNSEEN && flow->functions[i].is_called == takes_called)
                search_from(flow, i);
}

/* What falls to one of several parts. Both the amount and their sum are then of the others, so that
 * the shares add up exactly, and none exceeds its part unless the amount exceeds the sum. */
static uint64_t take_share(uint64_t *amount, uint64_t part, unsigned __int128 *sum)
{
    uint64_t share = part ? (unsigned __int128)*amount * part / *sum : 0;
    *amount -= share;
    *sum -= part;
    return share;
}

static void add_context(struct flow *flow, struct function *function, struct context context)
{
    context.next = function->first_context;
    function->first_context = flow->contexts.count;
    vector_push(&flow->contexts, context);
}

static bool is_near(uint64_t total, unsigned __int128 claimed)
{
    return (total > claimed ? total - claimed : claimed - total) <= total / SLACK_SHARE;
}

/* Shares the function's total among the calls to it. What they do not claim is its own as a root,
 * such as when the recording began inside it. */
static void settle_calls(struct flow *flow, struct function *function)
{
    unsigned __int128 claimed = 0;
    for (uint32_t at = function->first_site; at != none; at = flow->sites[at].next)
        function->total += flow->sites[at].cost;
    for (uint32_t at = function->first_call; at != none; at = flow->sites[at].next_call)
        claimed += flow->sites[at].cost;
    uint64_t left = function->total;
    bool fits = is_near(left, claimed);
    if (claimed < left && (!claimed || !(fits || function->is_inexact))) {
        add_context(flow, function,
                    (struct context){left - claimed, PROFILE_NO_NODE,
                                     .is_estimated = function->is_inexact && function->is_called});
        function->has_one_path = !claimed;
        left = claimed;
        fits = true;
    }
    for (uint32_t at = function->first_call; at != none; at = flow->sites[at].next_call) {
        flow->sites[at].cost = take_share(&left, flow->sites[at].cost, &claimed);
        flow->sites[at].is_estimated = !fits;
        flow->functions[flow->graph->sites[at].function].is_inexact |=
            function->is_inexact || !fits;
    }
}

static struct error *add_sample(struct flow *flow, struct context context)
{
    struct transcript *transcript = flow->transcript;
    if (context.is_estimated)
        context.ending = transcript_ending(transcript, ending_reason(ENDING_ESTIMATED));
    if (context.node == PROFILE_NO_NODE)
        context.node = transcript_empty_stack(transcript);
    return weights_add(&transcript->weights,
                       (struct profile_sample){0, context.cost, context.node, flow->graph->thread,
                                               flow->metric, context.ending});
}

/* Gives a site some of a context's cost. */
static struct error *pass_on(struct flow *flow, struct context context, uint32_t at, uint64_t cost)
{
    const struct flow_site *site = &flow->graph->sites[at];
    flow->work_left -= flow->work_left > 0;
    if (!cost)
        return NULL;
    flow->sites[at].cost -= cost;
    context.cost = cost;
    context.ending = site->ending ?: context.ending;
    context.is_estimated |= flow->sites[at].is_estimated;
    if (site->frame != PROFILE_NO_FRAME)
        context.node = transcript_node(flow->transcript, context.node, site->frame);
    if (site->callee == FLOW_SELF)
        return add_sample(flow, context);
    add_context(flow, &flow->functions[site->callee], context);
    return NULL;
}

/* Whether the graph tells what each of its callers' costs went to. Tells its callees of it. */
static bool is_determined(struct flow *flow, uint32_t number)
{
    const struct function *function = &flow->functions[number];
    const struct flow_site *last = NULL;
    bool has_one_target = true;
    for (uint32_t at = function->first_site; at != none; at = flow->sites[at].next) {
        const struct flow_site *site = &flow->graph->sites[at];
        if (!flow->sites[at].cost)
            continue;
        has_one_target &= !last || last->callee == site->callee;
        last = site;
        if (site->callee == FLOW_SELF)
            continue;
        struct function *callee = &flow->functions[site->callee];
        callee->has_one_path &=
            function->has_one_path && (callee->caller == none || callee->caller == number);
        callee->caller = number;
    }
    return !function->is_recursive && (function->has_one_path || has_one_target);
}

/* Splits a context in the proportions of what the function's sites have left. */
static struct error *spread(struct flow *flow, struct function *function, struct context context)
{
    unsigned __int128 sum = function->total;
    function->total -= context.cost;
    for (uint32_t at = function->first_site; at != none; at = flow->sites[at].next)
        TRY(pass_on(flow, context, at, take_share(&context.cost, flow->sites[at].cost, &sum)));
    return NULL;
}

/* Fills one site after the other, which makes hardly more stacks than there were. */
static struct error *pour(struct flow *flow, struct function *function, struct context context)
{
    function->total -= context.cost;
    while (context.cost) {
        uint32_t at = function->first_site;
        uint64_t cost = MIN(context.cost, flow->sites[at].cost);
        TRY(pass_on(flow, context, at, cost));
        context.cost -= cost;
        if (!flow->sites[at].cost)
            function->first_site = flow->sites[at].next;
    }
    return NULL;
}

static struct error *share_out(struct flow *flow, uint32_t number)
{
    struct function *function = &flow->functions[number];
    bool is_estimated = !is_determined(flow, number);
    for (int takes_small = false; takes_small <= true; takes_small++) {
        for (uint32_t i = function->first_context; i != none; i = flow->contexts.items[i].next) {
            struct context context = flow->contexts.items[i];
            context.is_estimated |= is_estimated;
            if (flow->work_left && (context.cost <= flow->finest) == takes_small)
                TRY((takes_small ? pour : spread)(flow, function, context));
        }
    }
    struct context rest = {function->total, PROFILE_NO_NODE, .is_estimated = true};
    TRY(pour(flow, function, rest));
    return transcript_check(flow->transcript);
}

struct error *call_flow_add_samples(struct transcript *transcript, const struct flow_graph *graph,
                                    uint16_t metric, const uint64_t *costs)
{
    AUTO(flow_deinit)
    struct flow flow = {transcript, graph, metric,
                        .work_left = FREE_WORK / transcript->weights.metrics.count +
                                     WORK_PER_SITE * graph->site_count};
    link_sites(&flow, costs);
    order_functions(&flow);
    VECTOR_EACH(number, &flow.order)
        settle_calls(&flow, &flow.functions[*number]);
    for (size_t i = flow.order.count; i--;)
        TRY(share_out(&flow, flow.order.items[i]));
    return NULL;
}
