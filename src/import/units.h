/* The units in which other tools give their figures. */
#pragma once

#include "profile/metric.h"

struct import_unit {
    enum metric_unit unit;
    uint64_t factor; /* from the file's figures to that unit */
};

/* For a name such as "ms", "10ns" or "kilobytes". One that is not known is a count. */
struct import_unit import_unit_named(const char *name);

/* Saturates, so that the sum of a metric is refused. */
static inline uint64_t import_unit_convert(struct import_unit unit, uint64_t figure)
{
    return __builtin_mul_overflow(figure, unit.factor, &figure) ? UINT64_MAX : figure;
}
