/* The readers behind import_run, and what they share. */
#pragma once

#include "base/budget.h"
#include "import/import.h"
#include "import/input_file.h"
#include "import/lines.h"
#include "profile/writer.h"

struct import {
    const struct import_options *options;
    struct import_result *result;
    struct budget budget; /* for what a reader keeps to the end */
    struct input_file input;
    struct profile_writer *writer; /* the reader opens it; import_run publishes it */
};

/* Adds a note to the profile, and passes it on as a warning. */
PRINTF_LIKE(2) void import_warn(struct import *import, const char *format, ...);

/* Whether a file that starts so is in that format. Other text is taken for folded stacks. */
bool import_is_pprof(struct cursor start);
bool import_is_callgrind(const struct lines *lines);
bool import_is_perf_script(const struct lines *lines);

MUST_CHECK struct error *import_perf_data(struct import *import);
MUST_CHECK struct error *import_pprof(struct import *import);
MUST_CHECK struct error *import_callgrind(struct import *import, struct lines *lines);
MUST_CHECK struct error *import_perf_script(struct import *import, struct lines *lines);
MUST_CHECK struct error *import_folded(struct import *import, struct lines *lines);
