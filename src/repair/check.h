/* Compares the CFI of one file with its code. */
#pragma once

#include <stdatomic.h>

#include "repair/code_file.h"

/* An instruction, at the address that `objdump -d` shows for it. */
struct check_line {
    uint64_t address;
    char *text; /* NULL if there is no such instruction */
};

/* A finding, or the reason why a function is undecided. */
struct diagnostic {
    enum finding_kind kind; /* of a finding */
    char *function;
    char *identity; /* outlasts a rebuild: the function's name, or else a digest of its code */
    char *message;
    char *section;     /* in an object file; else NULL */
    char *source_file; /* or NULL */
    uint32_t source_line;
    struct check_line line, line_before;
};

struct check_counts {
    size_t verified, undecided, faulty; /* functions, without those that the toolchain adds */
};

struct check_result {
    const char *file; /* the member's name */
    struct error *error;
    struct check_counts counts;
    VECTOR(struct diagnostic) findings, undecided;
};

struct check_options {
    bool lists_undecided;
    unsigned threads;         /* as for function_list_new */
    _Atomic double *progress; /* from 0 to 1, for another thread to watch */
};

/* Adds to a result that starts zeroed. */
void check_file(struct code_file *input, const struct check_options *options,
                struct check_result *result);

void check_result_deinit(struct check_result *result);

/* As the output spells it; NULL past the last kind. */
const char *check_kind_name(unsigned kind);
