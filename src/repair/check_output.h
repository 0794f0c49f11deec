/* The output of `cfi check`: lines like a compiler's, or one JSON document. */
#pragma once

#include <jansson.h>

#include "repair/check.h"

struct check_output {
    FILE *stream;
    json_t *document; /* NULL for text */
    struct check_counts counts;
    size_t files, findings, known_findings;
};

void check_output_init(struct check_output *output, FILE *stream, bool is_json);
void check_output_deinit(struct check_output *output);

void check_output_finding(struct check_output *output, const char *file,
                          const struct diagnostic *finding);

/* Counts the file's functions, and lists those undecided ones that the result has. */
void check_output_file(struct check_output *output, const struct check_result *result);

/* Only JSON includes it: for a person, errors go to standard error. */
void check_output_error(struct check_output *output, const struct error *error);

/* The summary, or the whole document. */
void check_output_finish(struct check_output *output);
