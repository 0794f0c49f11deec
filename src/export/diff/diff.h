/* A difference, for a terminal, as JSON or as a flame graph. docs/diff.md describes them. */
#pragma once

#include "analysis/compare/difference.h"
#include "analysis/words/figures.h"
#include "export/diff/diff_gate.h"
#include "export/report/report.h"

enum diff_view { DIFF_FUNCTIONS, DIFF_STACKS, DIFF_VIEWS };

/* As --view takes them. */
extern const char *const diff_view_names[DIFF_VIEWS];

struct diff_options {
    enum diff_view view;
    bool shows_noise;     /* also the rows that did not change */
    bool draws_arguments; /* of the programs, in the flame graph */
    uint32_t max_rows;
    struct gate gate;
};

/* A function or a stack. */
struct diff_row {
    uint32_t subject; /* a label or a node, by the view */
    const struct difference_row *costs;
    enum verdict verdict; /* of the gate, on the worse of its two costs */
    bool shows_total;     /* since that, and not its self cost, is the one to look at */
};

struct diff {
    struct diff_options options;
    const struct difference *difference;
    const struct difference_run *runs;
    size_t run_count;
    struct overview *overviews;   /* by run */
    VECTOR(struct diff_row) rows; /* all: by verdict, then changes, and the largest first */
    size_t change_count;          /* of the rows */
    struct gate_outcomes outcomes;
    enum verdict whole_verdict, verdict; /* the latter is on all of it */
};

/* The difference and its runs must outlive the diff. */
void diff_init(struct diff *diff, const struct difference *difference,
               const struct difference_run *runs, size_t run_count,
               const struct diff_options *options);

void diff_deinit(struct diff *diff);

const struct label *diff_label(const struct diff *diff, const struct diff_row *row);

static inline bool diff_has_gate(const struct diff *diff)
{
    return diff->options.gate.threshold_percent >= 0;
}

/* The names on the stack of a row, outermost first. The caller frees it. */
char *diff_stack_text(const struct diff *diff, const struct diff_row *row, const char *separator);

/* As bounds_check_output, by the largest of the runs. */
MUST_CHECK struct error *diff_check_output(const struct diff *diff, uint64_t size,
                                           const char *remedy);

/* These fail, and write nothing, if the output would be too large. */
MUST_CHECK struct error *diff_write_text(FILE *stream, const struct diff *diff,
                                         const struct report_layout *layout);
MUST_CHECK struct error *diff_write_json(FILE *stream, const struct diff *diff);
MUST_CHECK struct error *diff_write_svg(FILE *stream, const struct diff *diff);

/* Whether an earlier run has the same path, so that what there is to say of it has been said. */
bool diff_repeats_run(const struct diff *diff, size_t run);
