#include "export/report_figures.h"

#include <ctype.h>

#include "base/text.h"

enum column {
    NO_COLUMN,
    OWN_SHARE,
    TOTAL_SHARE,
    SHARE,  /* of the weight that orders the rows */
    WEIGHT, /* likewise */
    CALLS,
    OWN_TIME,
    TOTAL_TIME,
    TIME_PER_CALL,
    IPC,
    COLUMN_KINDS
};

static enum column column_at(const struct report *report, enum report_view view, size_t place)
{
    static const enum column usual[REPORT_VIEWS][TABLE_MAX_FIGURES] = {
        [REPORT_FLAT] = {OWN_SHARE, TOTAL_SHARE, WEIGHT, IPC, CALLS},
        [REPORT_TOP_DOWN] = {TOTAL_SHARE, OWN_SHARE, CALLS},
        [REPORT_CALLERS] = {SHARE, CALLS},
        [REPORT_SITES] = {SHARE, CALLS},
    };
    static const enum column of_calls[TABLE_MAX_FIGURES] = {SHARE, CALLS, OWN_TIME, TOTAL_TIME,
                                                            TIME_PER_CALL};
    const struct selection *selection = report->overview.selection;
    enum column column =
        metric_is_of_calls(selection_metric(selection)) ? of_calls[place] : usual[view][place];
    bool is_known = column == IPC     ? report->ipc.is_known
                    : column == CALLS ? profile_counts_calls(selection->profile)
                                      : column < CALLS || profile_times_calls(selection->profile);
    return is_known && !(column == OWN_TIME && view == REPORT_SITES) ? column : NO_COLUMN;
}

static struct figure unit_heading(const struct report *report)
{
    const char *unit =
        report->overview.unit == UNIT_NANOSECONDS ? "time" : report->overview.unit_name;
    struct figure heading;
    snprintf(heading.text, sizeof heading.text, "%s",
             strlen(unit) < sizeof heading.text ? unit : "count");
    heading.text[0] = toupper((unsigned char)heading.text[0]);
    return heading;
}

void report_figures_heading(struct table_row *row, const struct report *report,
                            enum report_view view)
{
    static const struct figure headings[COLUMN_KINDS] = {
        [OWN_SHARE] = {"Own"},
        [TOTAL_SHARE] = {"Total"},
        [SHARE] = {"Share"},
        [CALLS] = {"Calls"},
        [OWN_TIME] = {"Own"},
        [TOTAL_TIME] = {"Total"},
        [TIME_PER_CALL] = {"Per call"},
        [IPC] = {"IPC"},
    };
    for (size_t i = 0; i < TABLE_MAX_FIGURES; i++) {
        enum column column = column_at(report, view, i);
        row->figures[i] = column == WEIGHT ? unit_heading(report) : headings[column];
    }
}

void report_figures(struct table_row *row, const struct report *report, enum report_view view,
                    const struct report_amounts *amounts)
{
    const struct tally *tally = &amounts->tally;
    bool by_own = view == REPORT_FLAT && report->options.order == FLAT_BY_OWN;
    const uint64_t values[COLUMN_KINDS] = {
        [OWN_SHARE] = amounts->own,
        [TOTAL_SHARE] = amounts->total,
        [SHARE] = by_own ? amounts->own : amounts->total,
        [WEIGHT] = by_own ? amounts->own : amounts->total,
        [CALLS] = tally->calls,
        [OWN_TIME] = tally->own_ns,
        [TOTAL_TIME] = tally->total_ns,
        [TIME_PER_CALL] = tally->calls ? tally->total_ns : 0,
    };
    for (size_t i = 0; i < TABLE_MAX_FIGURES; i++) {
        enum column column = column_at(report, view, i);
        uint64_t value = values[column];
        /* Blank for nothing, which leaves the eye to the rows that matter. */
        if (column == IPC && amounts->ipc)
            snprintf(row->figures[i].text, sizeof row->figures[i].text, "%.2f", amounts->ipc);
        else if (!value)
            row->figures[i] = (struct figure){""};
        else if (column <= SHARE)
            row->figures[i] = figure_percent(value, report->overview.weight);
        else if (column == CALLS)
            row->figures[i] = figure_count(value);
        else if (column == WEIGHT)
            row->figures[i] = figure_in_unit(value, report->overview.unit);
        else
            row->figures[i] =
                figure_mean_duration(value, column == TIME_PER_CALL ? tally->calls : 1);
    }
}

struct table_row report_label_row(const struct label *label, bool is_inlined, bool is_recursive)
{
    static const char *const remarks[2][2] = {{"", " (recursive)"},
                                              {" (inlined)", " (inlined, recursive)"}};
    return (struct table_row){
        .name = label->name,
        .remark = remarks[is_inlined][is_recursive],
        .binary = text_base_name(label->binary),
        .style = label->kind == LABEL_BROKEN ? STYLE_WARNING : "",
    };
}
