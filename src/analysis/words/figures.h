/* Numbers as people read them. The text lasts to the end of the expression that made it. */
#pragma once

#include "profile/metric.h"

struct figure {
    char text[32];
};

/* Such as "1,048,576". */
struct figure figure_count(uint64_t count);

/* To three digits, such as "2.95 s" or "410 µs". */
struct figure figure_duration(uint64_t ns);

/* The same for each of `count` things, which must not be 0. */
struct figure figure_mean_duration(uint64_t ns, uint64_t count);

/* To three digits, such as "1.50 MiB". */
struct figure figure_size(uint64_t bytes);

/* A duration, a size or a count, as a metric's unit says. */
struct figure figure_in_unit(uint64_t amount, enum metric_unit unit);

/* Such as "99.2%". Only all is "100%" and only none is "0%": next to them are ">99.9%" and
 * "<0.1%". */
struct figure figure_percent(uint64_t part, uint64_t whole);
