#include "analysis/tree/callers.h"

#include "analysis/words/figures.h"

/* Under deep recursion the tree stays small, but the work grows as the square of the depth. */
enum { BASE_STEPS = 1 << 24, STEPS_PER_CLIMBER = 128 };

/* Some weight on its way from a function to the root. All climb together, a level at a time. */
struct climber {
    uint64_t weight, total_ns;
    uint32_t start;  /* in the top-down tree: where it began */
    uint32_t last;   /* likewise: where it was, or TREE_ROOT */
    uint32_t source; /* likewise: where it goes next */
    uint32_t place;  /* in the tree of callers: where it is */
};

struct climbers {
    VECTOR(struct climber) all;
};

static void find_starts(struct climbers *climbers, const struct tree *top_down,
                        const struct callers_options *options)
{
    const struct tree_node *nodes = top_down->nodes.items;
    AUTO_FREE uint32_t *outer = tree_outer_calls(top_down);
    AUTO_FREE struct {
        uint64_t weight, ns;
    } *in_inner_calls = xcalloc(top_down->nodes.count, sizeof *in_inner_calls);
    for (uint32_t i = top_down->nodes.count - 1; i != TREE_ROOT; i--) {
        const struct tally *tally = tree_tally(top_down, i);
        in_inner_calls[outer[i]].weight += nodes[i].total;
        in_inner_calls[outer[i]].ns += tally->total_ns;
        struct climber climber = {
            .weight =
                options->weighs_callees ? nodes[i].total - in_inner_calls[i].weight : nodes[i].self,
            .total_ns = tally->total_ns - in_inner_calls[i].ns,
            .start = i,
            .source = i,
        };
        bool is_start = options->starts ? options->starts[nodes[i].label]
                                        : label_is_function(tree_label(top_down, i));
        if (is_start && (climber.weight || climber.total_ns || tally->calls))
            vector_push(&climbers->all, climber);
    }
}

static void climb(struct climbers *climbers, struct tree *callers, const struct tree *top_down,
                  uint64_t min_weight)
{
    VECTOR_EACH(climber, &climbers->all) {
        const struct tree_node *source = &top_down->nodes.items[climber->source];
        climber->place = tree_child(callers, climber->place, source->label);
        if (top_down->tallies.count) {
            struct tally *tally = tree_claim_tally(callers, climber->place);
            tally_add(tally, tree_tally(top_down, climber->start), climber->total_ns);
            tally_add_sites(tally, tree_tally(top_down, climber->last));
        }
        climber->last = climber->source;
        climber->source = source->parent;
        callers->nodes.items[climber->place].total += climber->weight;
        callers->nodes.items[climber->place].traits |= source->traits;
    }
    vector_keep_if(climber, &climbers->all,
                   climber->source != TREE_ROOT &&
                       callers->nodes.items[climber->place].total >= min_weight);
}

struct error *callers_build(struct tree *callers, const struct tree *top_down,
                            const struct callers_options *options)
{
    const struct tree_node *root = &top_down->nodes.items[TREE_ROOT];
    tree_init(callers, top_down->labels, root->label);
    callers->nodes.items[TREE_ROOT].total = root->total;
    AUTO_FREE struct climbers climbers = {0};
    find_starts(&climbers, top_down, options);
    uint64_t steps = 0, most_steps = BASE_STEPS + (uint64_t)STEPS_PER_CLIMBER * climbers.all.count;
    for (uint32_t depth = 0; depth < options->max_depth && climbers.all.count; depth++) {
        steps += climbers.all.count;
        if (steps > most_steps)
            return error_advise(
                error_new("the tree of callers passes through more than the limit of %s frames",
                          figure_count(most_steps).text),
                "raise --min or lower --depth");
        if (callers->nodes.count > CALLERS_MAX_NODES)
            return error_advise(error_new("the tree of callers has more than %s nodes",
                                          figure_count(CALLERS_MAX_NODES).text),
                                "raise --min or lower --depth");
        climb(&climbers, callers, top_down, options->min_weight);
    }
    tree_sort(callers, TREE_HEAVIEST_FIRST);
    return NULL;
}
