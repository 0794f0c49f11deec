/* What each process costs in the selected metric. */
#pragma once

#include "analysis/select/selection.h"

struct process_cost {
    struct profile_process process; /* with only its ID and name, if the profile lacks it */
    uint64_t weight;
};

struct process_costs {
    VECTOR(struct process_cost) all; /* the heaviest first; of those alike, the earliest */
    struct map word_counts; /* how many processes of a name have a word in their captions */
};

/* A process without samples is listed unless a filter chooses among the samples. The result
 * borrows the profile's texts. */
void process_costs_init(struct process_costs *costs, const struct selection *selection);

void process_costs_deinit(struct process_costs *costs);

/* The most telling text that is known: its title, its command line or its name. */
const char *process_caption(const struct profile_process *process);

/* The caption for a narrow place. A long one loses its program's folder, and the words that most
 * processes of that name have too: of a compiler's, the file is left. The caller frees it. */
char *process_brief(const struct process_costs *costs, const struct profile_process *process);
