/* What the program and the recorder write to their terminal: kept, and shown as a pane. */
#pragma once

#include "base/buffer.h"
#include "view/pane.h"

enum { OUTPUT_KEPT_MIB = 4 };

/* A zeroed one is empty. */
struct transcript {
    struct buffer text; /* the latest, as it was written */
    bool is_cut;
};

/* Reads some of what is waiting. Returns whether there was any. */
bool transcript_read(struct transcript *transcript, int fd);

/* The transcript must outlive the pane. */
struct pane *output_pane(const struct transcript *transcript);
