/* The rows of one process's generated code, inferred from its bytes. Those are read some time after
 * a capture, so a row is sure only if they were the same at some time before it, or if much of the
 * process's code has lasted. A zeroed set of rows is empty. */
#pragma once

#include "infer/forward.h"
#include "target/address_space.h"
#include "target/code_copy.h"

struct generated_rows {
    struct code_copy copy;
    ID_MAP(struct finding) findings;
    unsigned lasting_count; /* of the findings that have lasted since one was last replaced */
};

struct generated_question {
    const struct code_reader *reader;
    const struct address_space *space;
    struct code_address address;
    uint64_t capture_ns;
};

struct generated_verdict {
    enum forward_verdict kind; /* undecided also if the code was replaced at about that time */
    bool is_sure;              /* there is a row, and the code was the same at the capture */
};

/* Leaves them empty and usable. */
void generated_rows_deinit(struct generated_rows *rows);

struct generated_verdict generated_rows_find(struct generated_rows *rows,
                                             const struct generated_question *question,
                                             struct row *row);
