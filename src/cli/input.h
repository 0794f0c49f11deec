/* What the commands that read a profile share: the FILE argument, the metric and the filters. */
#pragma once

#include <argp.h>

#include "analysis/code/originals.h"
#include "analysis/select/selection.h"

struct input {
    const char *path; /* NULL until it is given */
    struct filter filter;
    struct originals_options originals;
    struct profile profile;
    struct selection selection;
};

/* For the options of a command that can split stacks by thread. */
#define INPUT_BY_THREAD_OPTION(key)                                                                \
    {                                                                                              \
        "by-thread", key, NULL, 0, "Start each stack with its process and thread"                  \
    }

/* For one that writes a report's caveats. */
#define INPUT_CAVEATS_OPTION(key)                                                                  \
    {                                                                                              \
        "caveats", key, NULL, 0, "Show all caveats, with their places and remedies"                \
    }

#define INPUT_FRAMES_OPTION(key)                                                                   \
    {                                                                                              \
        "frames", key, "WHICH", 0,                                                                 \
            "In stacks of Python, Java and the like. mixed: the language's functions and the "     \
            "native code "                                                                         \
            "that they call (the default, but for JSON stacks and other tools' formats); "         \
            "builtins: also the "                                                                  \
            "runtime's work for the innermost function; language: only its functions; all: every " \
            "frame"                                                                                \
    }

/* For a command's argp. On ARGP_KEY_INIT, point the first child input at a zeroed struct input. */
extern const struct argp_child input_parsers[];

/* The same, and where to find source files and binaries. Point the second child input there too. */
extern const struct argp_child input_parsers_with_originals[];

/* Reads the profile. */
MUST_CHECK struct error *input_load(struct input *input, enum profile_parts parts);

/* Applies the filter, after any change to the profile. `frames` holds unless the user chose. */
MUST_CHECK struct error *input_select(struct input *input, enum frames_shown frames);

void input_deinit(struct input *input);
