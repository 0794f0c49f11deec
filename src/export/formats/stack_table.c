#include "export/formats/stack_table.h"

static uint32_t add_place(struct stack_table *table, struct stack_place place)
{
    uint64_t key = table->merges_lines || place.frame == PROFILE_NO_FRAME
                       ? map_pair(PROFILE_NO_FRAME, place.label)
                       : map_pair(place.frame, place.inline_depth);
    uint32_t number = vector_intern(&table->places, &table->place_numbers, key, place);
    struct stack_place *known = &table->places.items[number];
    if (place.line && (!known->line || (place.file == known->file && place.line < known->line)))
        *known = place;
    return number;
}

uint32_t stack_table_place(struct stack_table *table, uint32_t frame, uint32_t inline_depth)
{
    const struct profile *profile = table->profile;
    const struct profile_line *line =
        &profile->lines.items[profile->frames.items[frame].first_line + inline_depth];
    uint32_t label = map_get(&table->function_labels, line->function);
    if (label == MAP_ABSENT) {
        label = labels_add_function(&table->labels, profile, line->function);
        map_set(&table->function_labels, line->function, label);
    }
    return add_place(table,
                     (struct stack_place){label, frame, inline_depth, line->number, line->file});
}

static uint32_t add_entry(struct stack_table *table, uint32_t caller, uint32_t place)
{
    uint32_t depth = caller == STACK_NONE ? 1 : table->entries.items[caller].depth + 1;
    uint32_t number = vector_intern(&table->entries, &table->entry_numbers, map_pair(caller, place),
                                    (struct stack_entry){caller, place, depth});
    return number;
}

/* The entry for the markers above the sample's frames, if it has any. */
static uint32_t base_of(struct stack_table *table, const struct profile_sample *sample)
{
    uint64_t key = map_pair(table->shows_tasks ? sample->thread : 0, sample->ending);
    uint32_t base = map_get(&table->bases, key);
    if (base != MAP_ABSENT)
        return base;
    uint32_t markers[LABELS_MAX_MARKERS];
    size_t count =
        labels_add_markers(&table->labels, table->profile, sample, table->shows_tasks, markers);
    if (!count)
        return STACK_NONE;
    base = STACK_NONE;
    for (size_t i = 0; i < count; i++) {
        struct stack_place marker = {markers[i], PROFILE_NO_FRAME, .file = ""};
        base = add_entry(table, base, add_place(table, marker));
    }
    return map_intern(&table->bases, key, base);
}

uint32_t stack_table_add(struct stack_table *table, const struct profile_sample *sample)
{
    const struct profile *profile = table->profile;
    uint32_t base = base_of(table, sample), entry = base;
    AUTO_VECTOR(uint32_t) fresh = {0};
    for (uint32_t node = sample->node; node != PROFILE_NO_NODE;
         node = profile->nodes.items[node].parent) {
        uint32_t known = map_get(&table->by_node, map_pair(base, node));
        if (known != MAP_ABSENT) {
            entry = known;
            break;
        }
        vector_push(&fresh, node);
    }
    while (fresh.count) {
        uint32_t node = fresh.items[--fresh.count], frame = profile->nodes.items[node].frame;
        for (uint32_t i = 0; i < profile->frames.items[frame].line_count; i++)
            entry = add_entry(table, entry, stack_table_place(table, frame, i));
        map_set(&table->by_node, map_pair(base, node), entry);
    }
    return entry;
}

void stack_table_deinit(struct stack_table *table)
{
    labels_deinit(&table->labels);
    vector_deinit(&table->places);
    vector_deinit(&table->entries);
    map_deinit(&table->function_labels);
    map_deinit(&table->place_numbers);
    map_deinit(&table->entry_numbers);
    map_deinit(&table->bases);
    map_deinit(&table->by_node);
}
