/* The rows in the tables of a report. Their figures differ between samples and traces. */
#pragma once

#include "export/report.h"
#include "export/table.h"

/* What one row stands for. */
struct report_amounts {
    uint64_t own, total; /* of the selected metric */
    struct tally tally;
    double ipc; /* or 0 */
};

/* These fill in the row's figures, for a table of that view. */
void report_figures_heading(struct table_row *row, const struct report *report,
                            enum report_view view);
void report_figures(struct table_row *row, const struct report *report, enum report_view view,
                    const struct report_amounts *amounts);

/* A row with no figures yet. */
struct table_row report_label_row(const struct label *label, bool is_inlined, bool is_recursive);
