/* The sentences around the tables of a report. All text must be printable, but for that which is
 * formatted here. */
#pragma once

#include "export/report/report.h"

struct prose {
    FILE *stream;
    const struct report_layout *layout;
};

/* Wraps the text, and indents it as far as the lead. The style is one of table.h, or "". */
void prose_paragraph(const struct prose *prose, const char *style, const char *lead,
                     const char *text);

PRINTF_LIKE(4)
void prose_format(const struct prose *prose, const char *style, const char *lead,
                  const char *format, ...);

/* Shortens the text to one line. */
void prose_line(const struct prose *prose, const char *style, const char *lead, const char *text);

/* In three lines at most, unless the layout asks for all. */
void prose_caveats(const struct prose *prose, const struct caveat *caveats, size_t count);

/* For a table's column of names, and for that of their binaries or files. */
const char *prose_subject_heading(const struct selection *selection);
const char *prose_place_heading(const struct selection *selection);

/* What was recorded, its caveats, the filters, and what is folded away. */
void prose_overview(const struct prose *prose, const struct overview *overview);
