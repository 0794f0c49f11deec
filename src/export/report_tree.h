/* Lays out a report's tree as the rows of a table. */
#pragma once

#include "export/report.h"
#include "export/table.h"

/* A row of the tree; or, in the middle of a long chain of calls, one line for several. */
struct report_line {
    uint32_t row;
    uint32_t left_out; /* how many rows from that one on it stands for, or 0 */
};

struct report_tree {
    const struct report *report;
    struct report_rows rows;
    VECTOR(struct report_line) lines;
};

void report_tree_init(struct report_tree *tree, const struct report *report);
void report_tree_deinit(struct report_tree *tree);

/* The view whose columns the tree has: the flat view's tree of tasks has totals too. */
static inline enum report_view report_tree_view(const struct report *report)
{
    return report->options.view == REPORT_FLAT ? REPORT_CALLERS : report->options.view;
}

/* Roughly how many bytes its table takes. */
uint64_t report_tree_size(const struct report_tree *tree);

void report_tree_add_rows(const struct report_tree *tree, struct table *table);
