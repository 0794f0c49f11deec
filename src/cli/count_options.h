/* Callgrind's options, as `count` takes them. */
#pragma once

#include <argp.h>

#include "count/count.h"
#include "export/formats/callgrind.h"

struct callgrind_options {
    struct count_options *count;
    /* These two may have %p and %q{VARIABLE}, and are NULL unless they were asked for. */
    const char *output_pattern, *log_pattern;
    struct callgrind_style style;
    bool separates_threads, combines_dumps, is_quiet;
    bool has_collect_at_start;
};

/* A child parser, whose input is the above. */
extern const struct argp callgrind_options_parser;
