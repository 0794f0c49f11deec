#include "analysis/node_ranges.h"

struct node_range *node_ranges(const struct profile *profile)
{
    const struct profile_node *nodes = profile->nodes.items;
    size_t count = profile->nodes.count;
    AUTO_FREE uint32_t *sizes = xcalloc(count, sizeof *sizes);
    for (size_t i = count; i--;) {
        sizes[i]++;
        if (nodes[i].parent != PROFILE_NO_NODE)
            sizes[nodes[i].parent] += sizes[i];
    }
    /* A parent's range grows by that of each child, which comes after it. */
    struct node_range *ranges = xcalloc(count, sizeof *ranges);
    uint32_t roots_end = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t *end =
            nodes[i].parent == PROFILE_NO_NODE ? &roots_end : &ranges[nodes[i].parent].end;
        ranges[i] = (struct node_range){*end, *end + 1};
        *end += sizes[i];
    }
    return ranges;
}
