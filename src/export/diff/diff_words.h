/* The figures and sentences that the text, the JSON and the flame graph of a difference share. */
#pragma once

#include "export/diff/diff.h"

/* A cost in its unit, and a change such as "+20.4%", "×31", "new" or "gone". */
struct figure diff_cost(const struct diff *diff, double cost);
struct figure diff_ratio(double ratio);

/* These give printable sentences, which the caller frees; "" if there is nothing to say. */

char *diff_describe_side(const struct diff *diff, enum side side, bool shows_arguments);
char *diff_describe_whole(const struct diff *diff);

/* How many functions or stacks changed. */
char *diff_describe_rows(const struct diff *diff);

/* The smallest growth that could have been found. */
char *diff_describe_reach(const struct diff *diff);

/* The verdict and its reason. Without a gate, only why the runs are not alike. */
char *diff_describe_verdict(const struct diff *diff);

/* Which frames are folded away, or "". It is not to be freed. */
const char *diff_describe_folding(const struct diff *diff);
