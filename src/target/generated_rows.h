/* The rows of one process's generated code, inferred from its bytes. Those are read some time after
 * a capture, so each row comes with how far it can be trusted to be that of the code that ran.
 * A zeroed set of rows is empty. */
#pragma once

#include "infer/forward.h"
#include "target/address_space.h"
#include "target/code_copy.h"

struct generated_rows {
    struct code_copy copy;
    ID_MAP(struct finding) findings;
    unsigned lasting_count;      /* of the findings that have lasted since one was last replaced */
    struct map searched_regions; /* the starts of those that were tried as an unpacked file's */
};

struct generated_question {
    const struct code_reader *reader;
    const struct address_space *space;
    struct code_address address;
    uint64_t capture_ns; /* UINT64_MAX if the thread keeps still while its code is read */
};

enum code_trust {
    CODE_UNSURE,
    CODE_SEEN_SAME, /* before the capture too; or it is new, and much other code has lasted */
    CODE_STEADY,    /* and its page has been read too often for swaps to have gone unseen */
};

struct generated_verdict {
    enum forward_verdict kind; /* undecided also if the code was replaced at about that time */
    enum code_trust trust;
    uint32_t other_size; /* of the largest frame that code in this place has had of late; or 0 */
};

/* Leaves them empty and usable. */
void generated_rows_deinit(struct generated_rows *rows);

struct generated_verdict generated_rows_find(struct generated_rows *rows,
                                             const struct generated_question *question,
                                             struct row *row);

/* Whether much of the code has stayed as it was since any was last replaced. */
bool generated_rows_have_lasted(const struct generated_rows *rows);

/* Whether the address, which need be no code, comes right after a call. */
bool generated_rows_follows_call(struct generated_rows *rows,
                                 const struct generated_question *question);
