/* Infers the row at one address of code whose functions are not known, such as generated code. It
 * runs the instructions from there on symbols until one returns: where that finds its address is
 * where the address is now. */
#pragma once

#include "unwind/row_source.h"

/* A process's code, by running addresses. Each function takes the context. */
struct forward_code {
    const struct arch *arch;
    /* Returns how many of the bytes are there. */
    size_t (*read)(void *context, uint64_t address, uint8_t *out, size_t size);
    /* False unless the address is in a file whose own table has a row for it. */
    bool (*find_table_row)(void *context, uint64_t address, struct row *row);
    void *context;
};

enum forward_verdict {
    FORWARD_UNDECIDED, /* the code does not show where its caller is */
    FORWARD_FRAMELESS, /* likewise, but it shows that the frame pointer is not its own */
    FORWARD_FRAMED, /* it reaches no return, but uses a frame pointer: the row is the usual one */
    FORWARD_DECIDED,
};

/* The row has no expressions. */
enum forward_verdict forward_infer(const struct forward_code *code, struct code_address address,
                                   struct row *row);

bool forward_follows_call(const struct forward_code *code, uint64_t address);
