/* Which profiles can be compared or added up, and which of their functions are the same one. */
#pragma once

#include "analysis/select/selection.h"
#include "analysis/tree/labels.h"

/* A profile, and its path for messages. */
struct named_profile {
    const struct profile *profile;
    const char *path;
};

/* Fails unless the nodes of both mean the same. */
MUST_CHECK struct error *likeness_check_stacks(struct named_profile a, struct named_profile b);

/* Fails, with the reason, unless also a metric of each does. The periods may differ. */
MUST_CHECK struct error *likeness_check(struct named_profile a, uint16_t metric_a,
                                        struct named_profile b, uint16_t metric_b);

/* Gives one label to a function in all builds. A zeroed table is empty. */
struct likeness {
    struct string_pool strings;
    VECTOR(struct binary_family) families;
    struct map family_numbers;     /* by the number of the family's name */
    struct map shared_names;       /* those that one profile has in several families */
    struct map labels;             /* by family and name */
    struct map shared_in_language; /* those that one profile has in several files of a language */
    uint32_t profile_count;
};

/* Shows it, and the common labels, a profile. All must be shown before a label is asked for. */
void likeness_learn(struct likeness *likeness, struct labels *labels,
                    const struct profile *profile);

/* The common label for one of any profile's. It has the binary of the first that asks, or none if
 * it stands for the nameless code of several. */
uint32_t likeness_label(struct likeness *likeness, struct labels *labels, const struct label *own);

void likeness_deinit(struct likeness *likeness);
