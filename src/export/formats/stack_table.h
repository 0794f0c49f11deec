/* The stacks of samples of any metric, as other tools keep them: a table of places, and a table of
 * stacks, each a place under a caller. Both hold only what was asked for. */
#pragma once

#include "analysis/tree/labels.h"

#define STACK_NONE UINT32_MAX

/* A line of a frame, or one of the markers above a stack. */
struct stack_place {
    uint32_t label;
    uint32_t frame;        /* PROFILE_NO_FRAME for a marker */
    uint32_t inline_depth; /* which of the frame's lines */
    uint32_t line;         /* or 0 */
    const char *file;      /* the profile's, or "" */
};

struct stack_entry {
    uint32_t caller; /* an earlier entry, or STACK_NONE */
    uint32_t place;
    uint32_t depth; /* 1 for the outermost */
};

/* Set the first three members, and zero the rest. */
struct stack_table {
    const struct profile *profile;
    bool shows_tasks;  /* each stack starts with its process and its thread */
    bool merges_lines; /* a function is one place, at the lowest of its lines */

    struct labels labels;
    VECTOR(struct stack_place) places; /* unless merged, the lines of a frame are in a row */
    VECTOR(struct stack_entry) entries;
    struct map function_labels, place_numbers, entry_numbers, bases, by_node;
};

/* The entry for the sample's leaf. Equal stacks have the same. */
uint32_t stack_table_add(struct stack_table *table, const struct profile_sample *sample);

/* The place for one line of a frame. */
uint32_t stack_table_place(struct stack_table *table, uint32_t frame, uint32_t inline_depth);

static inline const struct label *stack_table_label(const struct stack_table *table,
                                                    const struct stack_place *place)
{
    return &table->labels.all.items[place->label];
}

/* Markers have none, and nor have a language's frames. */
static inline bool stack_table_has_address(const struct stack_table *table,
                                           const struct stack_place *place)
{
    return place->frame != PROFILE_NO_FRAME && !stack_table_label(table, place)->language;
}

void stack_table_deinit(struct stack_table *table);
