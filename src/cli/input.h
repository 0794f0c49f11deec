/* What the commands that read a profile share: the FILE argument, the metric and the filters. */
#pragma once

#include <argp.h>

#include "analysis/originals.h"
#include "analysis/selection.h"

struct input {
    const char *path; /* NULL until it is given */
    struct filter filter;
    struct originals_options originals;
    struct profile profile; /* these two after input_open */
    struct selection selection;
};

/* For the options of a command that can split stacks by thread. */
#define INPUT_BY_THREAD_OPTION(key)                                                                \
    {                                                                                              \
        "by-thread", key, NULL, 0, "Start each stack with its process and thread"                  \
    }

/* For a command's argp. On ARGP_KEY_INIT, point the first child input at a zeroed struct input. */
extern const struct argp_child input_parsers[];

/* The same, and where to find source files and binaries. Point the second child input there too. */
extern const struct argp_child input_parsers_with_originals[];

/* Reads the profile and applies the filter. */
MUST_CHECK struct error *input_open(struct input *input, enum profile_parts parts);

void input_deinit(struct input *input);
