/* The report on a profile, for a terminal or as JSON. docs/internals/json.md describes the JSON. */
#pragma once

#include "analysis/ipc.h"
#include "analysis/tree/call_graph.h"
#include "analysis/tree/flat.h"
#include "export/export.h"
#include "export/overview.h"

#define REPORT_NO_LIMIT UINT32_MAX

enum report_view {
    REPORT_FLAT,
    REPORT_TOP_DOWN,
    REPORT_CALLERS,
    REPORT_SITES,
    REPORT_PROCESSES,
    REPORT_DURATIONS,
    REPORT_VIEWS
};

/* As --view takes them. */
extern const char *const report_view_names[REPORT_VIEWS];

struct report_options {
    enum report_view view;
    enum flat_order order;
    double min_percent;     /* lighter rows are left out */
    uint32_t max_rows;      /* of a flat table, or of functions whose callers are shown */
    uint32_t max_depth;     /* of a tree; at least 1 */
    bool shows_every_frame; /* recursion is not merged, and long chains are not shortened */
};

/* The calls from one site to one function. */
struct report_site {
    const struct label *caller, *callee; /* the caller is NULL for an outermost function */
    struct site site;
    uint64_t weight;    /* the calls, or their total in another metric */
    struct tally tally; /* without self time */
};

struct report {
    struct report_options options;
    bool shows_tasks;
    struct overview overview;
    struct labels labels;
    struct tree top_down;
    struct tree merged;  /* the same without tasks, if that has them and is cut down */
    struct tree callers; /* only for that view */
    struct flat flat;
    struct ipc ipc;
    struct sites sites;                      /* of the trees' tallies */
    struct call_graph graph;                 /* only for the view of sites, */
    VECTOR(struct report_site) called_sites; /* as are these: the heaviest first */
    uint64_t min_weight;
};

/* Initializes the report, also on failure. It must not move afterwards. */
MUST_CHECK struct error *report_init(struct report *report, const struct export_source *source,
                                     const struct report_options *options);

void report_deinit(struct report *report);

/* Instructions per cycle in a function's own code, or 0. */
static inline double report_ipc(const struct report *report, const struct flat_row *function)
{
    return ipc_of(&report->ipc, function->label - report->labels.all.items);
}

/* One row of a tree, after the cut-offs. Rows are in depth-first order. */
struct report_row {
    uint32_t node;
    uint32_t parent;   /* its row, or REPORT_NO_ROW */
    uint32_t children; /* how many rows have this one as their parent */
    bool is_last;      /* of its parent's rows */
    bool is_cut;       /* by max_depth */
};

#define REPORT_NO_ROW UINT32_MAX

struct report_rows {
    const struct tree *tree;
    VECTOR(struct report_row) all;
};

/* The view's tree; for the flat view, that of its processes and threads; for that of sites, none.
 */
void report_rows_init(struct report_rows *rows, const struct report *report);

void report_rows_deinit(struct report_rows *rows);

/* The bytes of the names, paths and call sites that a row shows. */
uint64_t report_row_text_size(const struct report *report, const struct report_rows *rows,
                              const struct report_row *row);
uint64_t report_site_text_size(const struct report_site *site);

#define REPORT_REMEDY "raise --min, lower --depth or --limit, or filter the stacks"

struct report_layout {
    unsigned width; /* in columns; 0 never shortens a name */
    bool has_color;
    bool shows_all_caveats; /* otherwise they take three lines at most */
};

/* These fail, and write nothing, if the output would be too large. */
MUST_CHECK struct error *report_write_text(FILE *stream, const struct report *report,
                                           const struct report_layout *layout);
MUST_CHECK struct error *report_write_json(FILE *stream, const struct report *report);
