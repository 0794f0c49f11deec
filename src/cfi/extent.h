/* Finds where .eh_frame starts and ends when no header says. Nothing here allocates. */
#pragma once

#include "cfi/entry.h"

/* Says whether a link-time address is in the file's code. */
struct code_test {
    bool (*is_code)(const void *context, uint64_t link_address);
    const void *context;
};

/* Ends the section where its FDEs stop making sense. */
void cfi_trim_to_sound_fdes(struct cfi_section *section, struct code_test test);

/* Takes .eh_frame to be the longest run of FDEs that describe the file's code. Replaces `best` if
 * the segment has a longer one. */
void cfi_search_segment(const struct cfi_section *segment, struct code_test test,
                        struct cfi_section *best);
