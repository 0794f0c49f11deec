/* What the program and the recorder write to their terminal: kept, and shown as a pane. */
#pragma once

#include "base/buffer.h"
#include "view/pane.h"

enum { OUTPUT_KEPT_MIB = 4 };

/* A zeroed one is empty. */
struct printout {
    struct buffer text; /* the latest, as it was written */
    bool is_cut;
};

/* Reads some of what is waiting. Returns whether there was any. */
bool printout_read(struct printout *printout, int fd);

/* The printout must outlive the pane. */
struct pane *output_pane(const struct printout *printout);
