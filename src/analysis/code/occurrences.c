#include "analysis/code/occurrences.h"

#include <inttypes.h>

#include "base/sort.h"
#include "profile/dense.h"

/* The links below are one more than the number of what they lead to, and 0 ends a chain. A use of
 * a frame is twice the number of a node, plus one if the frame is that node's site. */
struct node_sums {
    uint64_t self, total, calls;
    struct node_range range;
    uint32_t earlier_use[2];
    bool is_selected;
};

struct line_link {
    uint32_t frame;
    uint32_t earlier; /* of the same function */
};

static void find_firsts(struct occurrences *index)
{
    const struct profile *profile = index->profile;
    AUTO(string_pool_deinit) struct string_pool names = {0};
    AUTO(map_deinit) struct map binaries = {0};
    AUTO(map_deinit) struct map functions = {0};
    for (size_t i = 0; i < profile->binaries.count; i++) {
        const struct profile_binary *binary = &profile->binaries.items[i];
        AUTO_FREE char *identity = xformat("%d %s %" PRIx64 " %s", binary_source_language(binary),
                                           binary->build_id, binary->code_digest, binary->path);
        index->first_binary[i] = map_intern(&binaries, string_pool_number(&names, identity), i);
    }
    for (size_t i = 0; i < profile->functions.count; i++) {
        const struct profile_function *function = &profile->functions.items[i];
        uint64_t key = map_pair(index->first_binary[function->binary],
                                string_pool_number(&names, function->name));
        index->first_function[i] = map_intern(&functions, key, i);
    }
}

static void sum_nodes(struct occurrences *index, const struct selection *selection)
{
    const struct profile *profile = index->profile;
    VECTOR_EACH(sample, &profile->samples) {
        struct node_sums *node = &index->nodes[sample->node];
        node->self += sample->metric == selection->metric ? sample->weight : 0;
        node->calls += profile_weight_of(profile, sample, QUANTITY_CALLS);
        node->is_selected |= selection->metric == OCCURRENCES_EVERY_METRIC && sample->weight;
    }
    for (size_t i = profile->nodes.count; i--;) {
        struct node_sums *node = &index->nodes[i];
        uint32_t parent = profile->nodes.items[i].parent;
        node->total += node->self;
        node->is_selected |= node->self || node->calls;
        if (parent == PROFILE_NO_NODE)
            continue;
        index->nodes[parent].total += node->total;
        index->nodes[parent].is_selected |= node->is_selected;
    }
}

static void rank_and_link_nodes(struct occurrences *index)
{
    const struct profile *profile = index->profile;
    AUTO_FREE struct node_range *ranges = node_ranges(profile);
    for (size_t i = 0; i < profile->nodes.count; i++) {
        const struct profile_node *node = &profile->nodes.items[i];
        struct node_sums *sums = &index->nodes[i];
        sums->range = ranges[i];
        const uint32_t frames[] = {node->frame, node->site};
        for (size_t role = 0; role < COUNT_OF(frames); role++) {
            if (!sums->is_selected || frames[role] == PROFILE_NO_FRAME)
                continue;
            sums->earlier_use[role] = index->last_use[frames[role]];
            index->last_use[frames[role]] = 2 * i + role + 1;
        }
    }
}

static void link_lines(struct occurrences *index)
{
    const struct profile *profile = index->profile;
    VECTOR_EACH(frame, &profile->frames) {
        for (uint32_t line = frame->first_line; line < frame->first_line + frame->line_count;
             line++) {
            uint32_t function = index->first_function[profile->lines.items[line].function];
            index->lines[line] =
                (struct line_link){frame - profile->frames.items, index->last_line[function]};
            index->last_line[function] = line + 1;
        }
    }
}

static uint64_t *sum_own_costs(const struct selection *selection)
{
    if (!selection_has_own_costs(selection))
        return NULL;
    uint64_t *sums = xcalloc(selection->profile->frames.count, sizeof *sums);
    VECTOR_EACH(cost, &selection->profile->own_costs)
        if ((cost->metric == selection->metric || selection->metric == OCCURRENCES_EVERY_METRIC) &&
            selection_admits_own_cost(selection, cost))
            sums[cost->frame] += cost->weight;
    return sums;
}

void occurrences_init(struct occurrences *index, const struct selection *selection)
{
    const struct profile *profile = selection->profile;
    *index = (struct occurrences){
        .profile = profile,
        .first_binary = xcalloc(profile->binaries.count, sizeof(uint32_t)),
        .first_function = xcalloc(profile->functions.count, sizeof(uint32_t)),
        .nodes = dense_array(profile->nodes.count, sizeof(struct node_sums)),
        .lines = xcalloc(profile->lines.count, sizeof(struct line_link)),
        .last_line = xcalloc(profile->functions.count, sizeof(uint32_t)),
        .last_use = xcalloc(profile->frames.count, sizeof(uint32_t)),
        .own_costs = sum_own_costs(selection),
    };
    find_firsts(index);
    sum_nodes(index, selection);
    rank_and_link_nodes(index);
    link_lines(index);
}

void occurrences_list(const struct occurrences *index, uint32_t function,
                      struct occurrence_list *list)
{
    for (uint32_t line = index->last_line[index->first_function[function]]; line--;
         line = index->lines[line].earlier) {
        uint32_t frame = index->lines[line].frame;
        uint64_t own = index->own_costs ? index->own_costs[frame] : 0;
        uint64_t rank = index->profile->nodes.count + frame;
        if (own)
            vector_push(&list->all, (struct occurrence){rank, rank + 1, own, own, 0, frame, line,
                                                        .is_own = true});
        for (uint32_t use = index->last_use[frame]; use--;) {
            const struct node_sums *node = &index->nodes[use / 2];
            vector_push(&list->all,
                        (struct occurrence){node->range.rank, node->range.end, node->self,
                                            node->total, node->calls, frame, line, use % 2});
            use = node->earlier_use[use % 2];
        }
    }
    vector_sort_by(&list->all, rank);
}

void occurrences_deinit(struct occurrences *index)
{
    free(index->first_binary);
    free(index->first_function);
    free(index->nodes);
    free(index->lines);
    free(index->last_line);
    free(index->last_use);
    free(index->own_costs);
}
