/* What to record, and how: the options that `record` and `top` share. */
#pragma once

#include <argp.h>

#include "record/session.h"

#define RECORD_OPTIONS_USAGE "-- COMMAND [ARGUMENT...]\n-p PID,... | --cgroup PATH | --all"

/* It must not move. Its owner deinitializes the session's scope. */
struct recording {
    struct session_options session; /* without its observer and its profile */
    struct counters counters;       /* the session points at these */
    bool counts_wall;
};

/* A child parser, which initializes the struct recording that is its input. Parse with
 * ARGP_IN_ORDER. */
extern const struct argp record_options_argp;
