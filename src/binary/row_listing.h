/* Lists the rows of a source, in the order of their addresses. */
#pragma once

#include "binary/row_sources.h"

struct row_visitor {
    void (*visit)(void *context, const struct row *row);
    void *context;
};

/* Each function visits the rows that it can, and then fails if something was corrupt or if there
 * were none. With an address, it visits only the row that covers that. */
struct row_listing {
    const char *name; /* of the source */
    struct error *(*list)(struct row_sources *sources, const uint64_t *link_address,
                          const struct row_visitor *visitor);
};

/* The first is the default: the file's own tables, as a walk uses them. Ends with a NULL name. */
extern const struct row_listing row_listings[];
