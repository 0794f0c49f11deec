/* Lists the rows of a source, in the order of their addresses and without overlap. */
#pragma once

#include "binary/rows/row_sources.h"

struct row_visitor {
    void (*visit)(void *context, const struct row *row, struct row_marks marks);
    void *context;
};

/* Each of these visits the rows that it can, and then fails if something was corrupt or if there
 * were none. With an address, it visits only the row that covers that. */
typedef struct error *row_lister(struct row_sources *sources, const uint64_t *link_address,
                                 const struct row_visitor *visitor);

/* The file's .eh_frame, .debug_frame and SFrame, each where those before it are silent. */
MUST_CHECK row_lister row_list_unpacked;

/* Its embedded table if it has one, and else the same. */
MUST_CHECK row_lister row_list_own;

MUST_CHECK struct error *row_list_packed(const struct packed_table *table,
                                         const uint64_t *link_address,
                                         const struct row_visitor *visitor);

/* The file's code, for inferring the rows of all of it. */
MUST_CHECK struct error *row_list_code(struct row_sources *sources, const struct code **code);

struct row_listing {
    const char *name; /* of the source */
    row_lister *list;
};

/* The first is the default: the file's own tables, as a walk uses them. Ends with a NULL name. */
extern const struct row_listing row_listings[];
