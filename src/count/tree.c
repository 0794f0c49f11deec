#include "count/tree.h"

enum lineage { NOT_WRITTEN, WHOLE, BROKEN, UNPLACED, IGNORED };

struct written_context {
    uint32_t node; /* PROFILE_NO_NODE for a root */
    uint8_t lineage;
} __attribute__((packed));

void count_tree_deinit(struct count_tree *tree)
{
    vector_deinit(&tree->contexts);
    vector_deinit(&tree->taken);
    vector_deinit(&tree->function_frames);
    map_deinit(&tree->site_frames);
    vector_deinit(&tree->path);
}

void chunk_list_init(struct chunk_list *list, uint32_t last, const uint32_t *earlier, size_t limit)
{
    for (uint32_t chunk = last; chunk && chunk < limit; limit = chunk, chunk = earlier[chunk])
        vector_push(&list->all, chunk);
    for (size_t i = 0, count = list->all.count; i < count / 2; i++) {
        uint32_t later = list->all.items[i];
        list->all.items[i] = list->all.items[count - 1 - i];
        list->all.items[count - 1 - i] = later;
    }
}

static const struct call_context *context_at(const struct count_tree *tree, uint32_t number)
{
    return (const void *)(tree->shared->contexts +
                          (size_t)number * counts_context_size(tree->settings));
}

static uint32_t frame_of_function(struct count_tree *tree, uint32_t function)
{
    if (function >= FUNCTION_FIRST_REAL + tree->functions->entries.count)
        function = FUNCTION_UNKNOWN;
    vector_fill_to(&tree->function_frames, function + 1);
    uint32_t *known = &tree->function_frames.items[function];
    if (!*known) {
        struct walk_frame entry = count_functions_entry(tree->functions, function);
        *known = log_frame(tree->log, &entry) + 1;
    }
    return *known - 1;
}

static uint32_t frame_of_site(struct count_tree *tree, uint32_t site)
{
    if (!site || site >= COUNT_OF(tree->shared->stretches))
        return PROFILE_NO_FRAME;
    uint32_t frame = map_get(&tree->site_frames, site);
    if (frame != MAP_ABSENT)
        return frame;
    const struct count_stretch *call = &tree->shared->stretches[site];
    struct walk_frame place = {call->link_address,
                               count_functions_image(tree->functions, call->image)};
    return map_intern(&tree->site_frames, site, log_frame(tree->log, &place));
}

static struct written_context write_context(struct count_tree *tree, uint32_t number,
                                            struct written_context parent)
{
    const struct call_context context = *context_at(tree, number);
    if (context.function == FUNCTION_IGNORED_ROOT || parent.lineage == IGNORED)
        return (struct written_context){PROFILE_NO_NODE, IGNORED};
    if (context.function == FUNCTION_ROOT || context.function == FUNCTION_BROKEN)
        return (struct written_context){PROFILE_NO_NODE,
                                        context.function == FUNCTION_ROOT ? WHOLE : BROKEN};
    if (context.function == FUNCTION_UNPLACED)
        return (struct written_context){PROFILE_NO_NODE, UNPLACED};
    struct profile_node node = {parent.node, frame_of_function(tree, context.function),
                                frame_of_site(tree, context.site)};
    return (struct written_context){profile_write_context(tree->log->writer, &node),
                                    parent.lineage};
}

/* Writes it and its ancestors if they are new. A parent is older than its child. */
static struct written_context written(struct count_tree *tree, uint32_t number)
{
    struct written_context *contexts = tree->contexts.items, parent = {PROFILE_NO_NODE, WHOLE};
    while (number && !contexts[number].lineage) {
        vector_push(&tree->path, number);
        uint32_t above = context_at(tree, number)->parent / counts_context_size(tree->settings);
        number = above < number ? above : 0;
    }
    parent = number ? contexts[number] : parent;
    while (tree->path.count) {
        number = tree->path.items[--tree->path.count];
        parent = contexts[number] = write_context(tree, number, parent);
    }
    return parent;
}

/* The values are the calls, and then the events. */
static void write_values(struct count_tree *tree, uint32_t number, const uint64_t *values,
                         uint32_t thread)
{
    struct written_context context = written(tree, number);
    struct profile_writer *writer = tree->log->writer;
    struct count_totals *totals = &tree->totals;
    if (context.lineage == UNPLACED &&
        context.node == PROFILE_NO_NODE) /* not even the function fitted */
        context.node = profile_write_context(
            writer, &(struct profile_node){PROFILE_NO_NODE, profile_write_unplaced_frame(writer),
                                           PROFILE_NO_FRAME});
    if (context.node == PROFILE_NO_NODE)
        return;
    totals->context_count++;
    totals->calls += values[0];
    totals->unplaced_calls += context.lineage == UNPLACED ? values[0] : 0;
    struct profile_sample sample = {.node = context.node, thread};
    if (context.lineage != WHOLE) {
        enum ending ending =
            context.lineage == BROKEN ? ENDING_MOVED_STACK : ENDING_TOO_MANY_CONTEXTS;
        sample.ending = profile_write_ending(writer, ending, ending_reason(ending));
        sample.metric = 1;
        if ((sample.weight = values[0]))
            profile_write_sample(writer, &sample);
    } else {
        profile_write_count(writer, context.node, thread, values[1 + COUNT_INSTRUCTIONS],
                            values[0]);
    }
    for (enum count_event event = 0; event < counts_events(tree->settings); event++) {
        sample.metric = tree->metrics->of_events[event];
        sample.weight = values[1 + event];
        totals->events[event] += sample.weight;
        if (sample.weight && sample.metric != COUNT_NO_METRIC && (event || sample.ending))
            profile_write_sample(writer, &sample);
    }
}

/* Leaves what is new, and returns whether anything is. A running thread can seem to go back. */
static bool keep_new(uint64_t *values, uint64_t *taken, size_t count)
{
    uint64_t any = 0;
    for (size_t i = 0; i < count; i++) {
        if (taken) {
            values[i] -= MIN(values[i], taken[i]);
            taken[i] += values[i];
        }
        any |= values[i];
    }
    return any;
}

void count_tree_take(struct count_tree *tree, uint32_t last_chunk, const struct fast_state *fast,
                     struct count_reading reading)
{
    AUTO_FREE struct chunk_list chunks = {0};
    chunk_list_init(&chunks, last_chunk, tree->shared->earlier_context_chunks,
                    COUNTS_CONTEXT_CHUNKS);
    if (!chunks.all.count)
        return;
    size_t width = 1 + counts_events(tree->settings),
           end = (last_chunk + 1) * COUNTS_CONTEXTS_IN_CHUNK;
    vector_fill_to(&tree->contexts, end);
    if (!reading.is_last || tree->taken.count)
        vector_fill_to(&tree->taken, end * width);
    uint32_t running = fast->context / counts_context_size(tree->settings);
    VECTOR_EACH(chunk, &chunks.all) {
        for (uint32_t i = 0; i < COUNTS_CONTEXTS_IN_CHUNK; i++) {
            uint32_t number = *chunk * COUNTS_CONTEXTS_IN_CHUNK + i;
            uint64_t values[1 + COUNT_EVENTS];
            memcpy(values, &context_at(tree, number)->calls, width * sizeof *values);
            values[1 + COUNT_INSTRUCTIONS] += number == running ? fast->uncharged : 0;
            uint64_t *taken = tree->taken.count ? &tree->taken.items[number * width] : NULL;
            if (keep_new(values, taken, width) && reading.profile_thread != MAP_ABSENT)
                write_values(tree, number, values, reading.profile_thread);
        }
    }
}
