/* Checks many files on all cores: small ones side by side, and a large one by its functions. */
#pragma once

#include "repair/check.h"

/* Called on the thread that called batch_check. */
struct batch_listener {
    /* Gets each result in the order of the members. It is released afterwards. */
    void (*result)(void *context, struct check_result *result);
    /* Called ten times a second, with the awaited member and the share of it that is done. */
    void (*progress)(void *context, size_t index, double share);
    void *context;
};

MUST_CHECK struct error *batch_check(const struct member_list *list, bool lists_undecided,
                                     const struct batch_listener *listener);
