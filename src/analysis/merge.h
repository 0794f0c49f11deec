/* Adds profiles up into one file, in which each run follows the one before. */
#pragma once

#include "analysis/compare/likeness.h"

/* The profiles must come from profile_load, with their timelines. Fails if they do not measure the
 * same things. The file is written whole or not at all, and one that it replaces is kept as
 * PATH.old. */
MUST_CHECK struct error *merge_write(const struct named_profile *inputs, size_t count,
                                     const char *path);
