/* All of a pprof profile but its samples. The parts may come in any order, and refer to each other
 * by IDs and to texts by index. */
#pragma once

#include "base/id_map.h"
#include "import/transcript.h"

struct pprof_type {
    int64_t name, unit;
};

/* Set the transcript, and zero the rest. */
struct pprof_tables {
    struct transcript *transcript;
    VECTOR(const char *) strings;
    VECTOR(struct pprof_type) types;
    struct pprof_type period_type;
    int64_t period, default_type, start_unix_ns, duration_ns;
    bool lacks_a_string;   /* that was asked for */
    size_t nameless_count; /* of the locations that were used */

    ID_MAP(struct pprof_mapping) mappings;
    ID_MAP(struct pprof_function) functions;
    ID_MAP(struct pprof_location) locations;
    VECTOR(struct pprof_line) lines;
    struct arena texts;
};

/* What a location stands for: a frame, or the marker of a broken stack. */
struct pprof_place {
    uint32_t frame; /* or PROFILE_NO_FRAME */
    uint16_t ending;
};

MUST_CHECK struct error *pprof_tables_read(struct pprof_tables *tables, struct cursor file);

void pprof_tables_deinit(struct pprof_tables *tables);

/* "" if there is no such string. */
const char *pprof_tables_string(struct pprof_tables *tables, int64_t index);

/* Adds the location's frame to the transcript when it is first asked for. */
MUST_CHECK struct error *pprof_tables_place(struct pprof_tables *tables, uint64_t location_id,
                                            struct pprof_place *place);
