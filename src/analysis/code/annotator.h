/* What the files that make an annotation share. */
#pragma once

#include "analysis/code/annotation.h"
#include "analysis/code/disassembly.h"
#include "analysis/words/phrase.h"

/* One of the profile's binaries, as this machine has it. */
struct local_binary {
    const char *fault; /* why its code cannot be shown, or ""; NULL until it is looked for */
    struct disassembly disassembly; /* its binary is NULL if none was found */
    bool has_read_sums;
    struct source_sums sums;
};

struct local_source {
    const char *fault; /* or "" */
    struct source_file file;
};

struct annotator {
    const struct profile *profile;
    const struct originals_options *options;
    bool reads_sources;
    struct occurrences occurrences;
    struct local_binary *binaries;
    VECTOR(struct local_source) sources;
    struct map source_numbers;   /* by binary and path */
    struct map recorded_sources; /* likewise: the numbers of the profile's sources */
    struct string_pool strings;
    struct arena places;
    struct place **frame_places; /* by frame of the profile; NULL until they are needed */
};

/* One function, on its way to an annotation. */
struct annotating {
    struct annotator *annotator;
    uint32_t binary;
    struct occurrence_list list;
    struct annotation *annotation;
};

static inline uint64_t annotator_source_key(struct annotator *annotator, uint32_t binary,
                                            const char *path)
{
    return map_pair(binary, string_pool_number(&annotator->strings, path));
}

void annotate_code(const struct annotating *work);

/* After the code, from which it learns of the lines that have no cost. */
void annotate_sources(const struct annotating *work);

/* Whether an occurrence says where in the function its cost arose. An entry does not. */
static inline bool annotating_is_placed(const struct annotating *work,
                                        const struct occurrence *occurrence)
{
    return occurrence->is_site || occurrence->is_own ||
           !work->annotator->profile->origin.has_call_sites;
}

static inline const struct profile_frame *annotating_frame(const struct annotating *work,
                                                           const struct occurrence *occurrence)
{
    return &work->annotator->profile->frames.items[occurrence->frame];
}

/* Whether nothing is inlined into the function at this place. */
static inline bool annotating_is_innermost(const struct annotating *work,
                                           const struct occurrence *occurrence)
{
    const struct profile_frame *frame = annotating_frame(work, occurrence);
    return occurrence->line + 1 == frame->first_line + frame->line_count;
}
