/* Writes a copy of an executable or a shared library with complete and true unwind tables. */
#pragma once

#include "repair/code_file.h"

enum fix_action { FIX_KEPT, FIX_ADDED, FIX_CORRECTED, FIX_UNDECIDED, FIX_ACTIONS };

/* Hears what becomes of each function, with the share of the work that is done. FIX_UNDECIDED is
 * for one that is left with instructions that no CFI covers. */
typedef void fix_listener(void *context, const struct function *function, enum fix_action action,
                          double progress);

/* The copy gets the permissions of the original, and may not be the same file. `*can_be_stripped`
 * says whether its headers are where strip tools need them. */
MUST_CHECK struct error *fix_write(struct code_file *input, const char *path,
                                   fix_listener *listener, void *context, bool *can_be_stripped);
