/* The baseline is a file of known findings, one on a line as FILE: KIND: FUNCTION. It holds no
 * addresses and no folders, so that it outlasts a rebuild. docs/internals/cfi-commands.md describes
 * it. */
#pragma once

#include "base/string_pool.h"
#include "repair/check.h"

/* A zeroed set is empty. */
struct baseline {
    struct string_pool lines;              /* in their clean form */
    VECTOR(struct baseline_entry) entries; /* by the number of the line in the pool */
    struct string_pool checked_files;
    size_t checked_count; /* later names in that pool were only asked about */
};

struct baseline_entry {
    size_t line_number; /* in the file that was read; 0 if the finding is new */
    bool has_occurred;
};

MUST_CHECK struct error *baseline_read(struct baseline *baseline, const char *path);

/* Notes that the file was checked, so that its entries can be stale. */
void baseline_note_file(struct baseline *baseline, const char *file);

/* Notes that the finding occurred, and returns whether the file that was read has it. */
bool baseline_note_finding(struct baseline *baseline, const char *file,
                           const struct diagnostic *finding);

/* After the last file: whether the entry is for one that was checked, and yet did not occur. */
bool baseline_is_stale(struct baseline *baseline, size_t index);

/* Writes all that occurred, sorted. Replaces only a file of text. */
MUST_CHECK struct error *baseline_write(const struct baseline *baseline, const char *path);

void baseline_deinit(struct baseline *baseline);
