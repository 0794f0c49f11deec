/* Annotations, for a terminal or as JSON. docs/internals/json.md describes the JSON. */
#pragma once

#include "analysis/code/annotation.h"
#include "export/report/report.h"

struct annotate_options {
    bool shows_source, shows_code;
    bool shows_all; /* long runs without a cost are not folded */
};

struct annotate_report {
    struct annotate_options options;
    struct overview overview;
    VECTOR(struct annotation) annotations;
};

void annotate_write_text(FILE *stream, const struct annotate_report *report,
                         const struct report_layout *layout);
void annotate_write_json(FILE *stream, const struct annotate_report *report);
