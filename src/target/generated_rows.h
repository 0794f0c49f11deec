/* The rows of one process's generated code, inferred from its bytes. Those are read some time after
 * a capture, so a row is sure only if they were the same at some time before it. A zeroed set of
 * rows is empty. */
#pragma once

#include "target/address_space.h"
#include "target/code_copy.h"

struct generated_rows {
    struct code_copy copy;
    ID_MAP(struct finding) findings;
};

struct generated_question {
    const struct code_reader *reader;
    const struct address_space *space;
    struct code_address address;
    uint64_t capture_ns;
};

enum generated_verdict {
    GENERATED_UNKNOWN,   /* there is no row */
    GENERATED_FRAMELESS, /* nor will the frame pointer do */
    GENERATED_LIKELY,    /* the code may have been another at the capture */
    GENERATED_SURE,
};

/* Leaves them empty and usable. */
void generated_rows_deinit(struct generated_rows *rows);

enum generated_verdict generated_rows_find(struct generated_rows *rows,
                                           const struct generated_question *question,
                                           struct row *row);
