/* Whether a difference should fail a build. docs/internals/diff-method.md gives the rules. */
#pragma once

#include "analysis/compare/difference.h"

/* From the best to the worst. */
enum verdict { VERDICT_PASSED, VERDICT_CANNOT_TELL, VERDICT_FAILED };

struct gate {
    double threshold_percent; /* of a cost's growth; negative if there is no gate, and all passes */
    double min_percent;       /* of the whole: a part that adds less does not count */
};

/* Whether the runs ended so that their costs can be compared. */
struct gate_outcomes {
    enum verdict verdict; /* as it would be with a threshold */
    char *fault;          /* a printable clause that the caller frees, or NULL if they did */
};

struct gate_outcomes gate_judge_outcomes(const struct difference_run *runs, size_t count);

enum verdict gate_judge_whole(const struct gate *gate, const struct difference *difference);

/* How much of any part's growth may merely have moved there from these rows. */
double gate_moved_cost(const struct difference_row *rows, size_t count);

/* Judges the self or total cost of a function or stack. */
enum verdict gate_judge_part(const struct gate *gate, const struct difference *difference,
                             const struct contrast *part, double moved_cost);
