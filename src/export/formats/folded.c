/* One line for each distinct stack: its frames from the root, joined by ";", and its self weight.
 */
#include <inttypes.h>

#include "analysis/bounds.h"
#include "analysis/tree/top_down.h"
#include "base/buffer.h"
#include "export/formats/formats.h"

static uint64_t written_size(const struct tree *tree)
{
    AUTO_FREE uint64_t *sizes = tree_stack_sizes(tree, strlen(";"));
    unsigned __int128 size = 0;
    for (uint32_t node = 0; node < tree->nodes.count; node++)
        size += tree->nodes.items[node].self ? sizes[node] : 0;
    return MIN(size, UINT64_MAX);
}

static void write_stacks(FILE *stream, const struct tree *tree)
{
    AUTO(buffer_deinit) struct buffer stack = {0};
    AUTO_VECTOR(size_t) ends = {0}; /* of the text for each depth */
    vector_push(&ends, 0);
    TREE_EACH(number, tree) {
        const struct tree_node *node = &tree->nodes.items[number];
        const struct label *label = tree_label(tree, number);
        ends.count = node->depth;
        stack.size = *vector_last(&ends);
        buffer_bytes(&stack, ";", 1);
        buffer_bytes(&stack, label->name, label->name_size);
        vector_push(&ends, stack.size);
        if (!node->self)
            continue;
        fwrite(stack.bytes + 1, 1, stack.size - 1, stream);
        if (fprintf(stream, " %" PRIu64 "\n", node->self) < 0)
            return;
    }
}

struct error *export_folded(FILE *stream, const struct export_source *source)
{
    AUTO(labels_deinit) struct labels labels = {.are_folded = true};
    AUTO(tree_deinit) struct tree tree;
    top_down_build(&tree, &labels, source->selection,
                   &(struct top_down_options){.shows_tasks = source->shows_tasks});
    TRY(bounds_check_output(source->selection->profile, written_size(&tree),
                            BOUNDS_REMEDY_FILTER ", or the format html"));
    write_stacks(stream, &tree);
    return NULL;
}
