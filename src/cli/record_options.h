/* The command line of `backstay record`. */
#pragma once

#include "record/session.h"

struct record_options {
    struct session_options session; /* without its observer and its profile */
    struct counters counters;       /* the session points at these */
    bool counts_wall;
    const char *profile_path, *page_path;
    bool omits_source;
};

/* Exits if the command line is wrong. */
void record_options_parse(struct record_options *options, int argc, char **argv);
