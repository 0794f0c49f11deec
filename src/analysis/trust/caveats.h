/* What a reader must know before believing a profile, in the words that every view uses. */
#pragma once

#include "analysis/select/folding.h"
#include "analysis/trust/trust.h"

enum { CAVEAT_MAX_PLACES = 5 };

/* All its text is printable, and belongs to the list. */
struct caveat {
    const char *kind;   /* for programs: docs/internals/json.md lists them */
    bool is_warning;    /* if not, it is too small to mislead, or only says how stacks were got */
    const char *text;   /* whole sentences */
    const char *remedy; /* or "" */
    bool is_headline;   /* a report opens with it */
    const char *places[CAVEAT_MAX_PLACES + 1]; /* such as "1.2% in f (libx.so)"; NULL ends them */
};

struct caveats {
    VECTOR(struct caveat) all; /* the gravest kinds first */
    struct string_pool strings;
};

void caveats_init(struct caveats *caveats, const struct profile *profile, const struct trust *trust,
                  enum frames_shown frames);

/* Accepts a zeroed list. */
void caveats_deinit(struct caveats *caveats);

/* What to do about stacks that are broken for this reason, or "". */
const char *caveats_remedy(enum ending ending);
