/* Decides which files of a traced program are patched, plans their patches, and accounts for every
 * function that is left out. docs/internals/patching.md describes the methods. */
#pragma once

#include "base/buffer.h"
#include "profile/writer.h"
#include "target/images.h"
#include "trace/filter.h"

/* Zeroed but for the filter, it patches only where a compiler has left room for that. */
struct patcher {
    const struct trace_filter *filter; /* what it drops is not patched */
    bool patches_programs;
    VECTOR(struct library_choice {
        const char *pattern; /* for the base name, or with a slash for the path */
        bool has_matched;
    }) libraries;
    bool times_calls;       /* in the files that are chosen by the above */
    VECTOR(char *) remarks; /* the profile's notes in brief, for the user */
};

void patcher_deinit(struct patcher *patcher);

/* These two are for a trace_planner, whose context is the patcher. */
bool patcher_plan(void *context, struct image *image, bool is_program,
                  struct profile_writer *writer, struct buffer *answer);
bool patcher_review(void *context, struct image *image, struct profile_writer *writer,
                    const struct buffer *answer);
