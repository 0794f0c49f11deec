/* What a walk asks about each address, and the answer that it gets. */
#pragma once

#include "unwind/step.h"

/* An instruction pointer and a return address are different things: the second belongs to the call
 * before it, which may be the last instruction of its function. */
struct code_address {
    uint64_t link_address;
    bool is_return;
};

/* An address inside the instruction that is running. */
static inline uint64_t code_address_inside(struct code_address address)
{
    return address.link_address - address.is_return;
}

enum row_origin {
    ROW_FROM_TABLE,
    ROW_FROM_FRAME_POINTER, /* assumed, not known */
    ROW_INFERRED,
    ROW_CORRECTED, /* inferred, in place of a table's row that is proven wrong */
};

struct row_answer {
    /* WALK_ONWARD if there is a row; or WALK_ROOT, WALK_NO_RULE, WALK_BAD_RULE, WALK_BAD_RETURN. */
    enum walk_end verdict;
    enum row_origin origin;
    /* A return address that no call pushed, such as a signal's stub, stands for itself. */
    bool is_synthetic;
    struct row row;
};

/* Equal questions about an image get equal answers, until the rule cache is cleared. */
struct row_source {
    void (*find)(void *context, uint32_t image, struct code_address address,
                 struct row_answer *answer);
    void *context;
};
