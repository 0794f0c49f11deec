/* Callgrind's format, with the choices that Callgrind itself offers. */
#pragma once

#include "export/export.h"

struct callgrind_style {
    bool numbers_names; /* each is spelled out once */
    bool has_lines, has_addresses;
};

extern const struct callgrind_style callgrind_usual_style;

/* Which piece of a run a file is about. */
struct callgrind_part {
    uint32_t pid, number;
    uint32_t thread; /* or 0 for all */
    const char *trigger;
};

/* The part may be NULL. */
void callgrind_write(FILE *stream, const struct export_source *source,
                     const struct callgrind_style *style, const struct callgrind_part *part);
