/* Writes a profile in a format that people or other tools read. */
#pragma once

#include "analysis/code/originals.h"
#include "analysis/select/selection.h"
#include "base/file_kind.h"

/* What to export. */
struct export_source {
    const struct selection *selection;
    bool shows_tasks; /* each stack starts with its process and its thread */
    /* For the page, which holds source text and assembly. */
    bool omits_source;
    struct originals_options originals;
    size_t *source_files; /* or NULL; gets the number of files whose text is in it */
};

struct export_format {
    const char *name; /* as --format takes it, and as a file name's extension */
    /* Fails, before it writes, if the output would be too large. A failed write shows in the
     * stream's error flag. */
    struct error *(*write)(FILE *stream, const struct export_source *source);
    enum profile_parts parts; /* that it shows */
    bool is_binary;
    bool needs_timeline;      /* to show anything of a trace */
    bool is_private;          /* as a profile is, since it holds source text and code */
    enum frames_shown frames; /* unless the user chooses; another tool gets all */
};

extern const struct file_kind export_page_kind;

/* Ignores case. The error lists the formats. */
MUST_CHECK struct error *export_find_format(const char *name, const struct export_format **format);

/* Fails if the path has a profile, a program, or other binary data than an export. Accepts NULL. */
MUST_CHECK struct error *export_check_path(const char *path);

/* The file is written whole or not at all. A NULL path is standard output. */
MUST_CHECK struct error *export_write(const struct export_format *format,
                                      const struct export_source *source, const char *path);

/* Reads a profile file, and makes a page of all of it. The source needs no selection. */
MUST_CHECK struct error *export_page(const char *profile_path, bool keeps_arguments,
                                     struct export_source source, FILE *stream);
