/* Shows a profile in the terminal until the user has seen enough. */
#pragma once

#include "view/desk.h"

/* The filter is copied, and the options must outlive the desk. It takes the pane of a recording's
 * output, which is NULL for a file. */
void viewer_init(struct desk *desk, const struct filter *filter,
                 const struct originals_options *originals, struct pane *output);
void viewer_deinit(struct desk *desk);

/* Serves the keys that are waiting, and brings the screen up to date. Those that mean nothing to
 * the viewer go to `other`, unless that is NULL. */
void viewer_serve(struct desk *desk, void (*other)(void *context, struct key key), void *context);

/* A signal that asks for an end is obeyed here, once the terminal is restored. */
MUST_CHECK struct error *viewer_run(const struct profile *profile, const struct filter *filter,
                                    const struct originals_options *originals);
