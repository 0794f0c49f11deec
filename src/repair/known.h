/* A file of known findings, one on a line as FILE: KIND: FUNCTION. It holds no addresses and no
 * folders, so that it outlasts a rebuild. docs/cfi.md describes it. */
#pragma once

#include "base/string_pool.h"
#include "repair/check.h"

/* A zeroed set is empty. */
struct known {
    struct string_pool lines;           /* in their clean form */
    VECTOR(struct known_entry) entries; /* by the number of the line in the pool */
    struct string_pool checked_files;
    size_t checked_count; /* later names in that pool were only asked about */
};

struct known_entry {
    size_t line_number; /* in the file that was read; 0 if the finding is new */
    bool has_occurred;
};

MUST_CHECK struct error *known_read(struct known *known, const char *path);

/* Notes that the file was checked, so that its entries can be stale. */
void known_note_file(struct known *known, const char *file);

/* Notes that the finding occurred, and returns whether the file that was read has it. */
bool known_note_finding(struct known *known, const char *file, const struct check_remark *finding);

/* After the last file: whether the entry is for one that was checked, and yet did not occur. */
bool known_is_stale(struct known *known, size_t index);

/* Writes all that occurred, sorted. Replaces only a file of text. */
MUST_CHECK struct error *known_write(const struct known *known, const char *path);

void known_deinit(struct known *known);
