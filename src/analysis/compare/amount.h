/* Costs in one run, with what it takes to know their noise. */
#pragma once

#include "analysis/select/selection.h"

enum { AMOUNT_PERIODS = 8 };

/* Samples are in nanoseconds if their period is known. A merged profile gives the mean of a run. */
struct amount {
    double cost;
    double variance;               /* from sampling, if samples fell at random */
    float periods[AMOUNT_PERIODS]; /* the cost in each equal part of the run */
};

/* When the selected samples were taken. */
struct amount_clock {
    const struct selection *selection;
    uint64_t start_ns, end_ns;
    bool is_known; /* false in a trace, and where samples have been summed by stack */
};

struct amount_clock amount_clock_of(const struct selection *selection);

struct amount amount_of(const struct amount_clock *clock, const struct profile_sample *sample);

void amount_add(struct amount *sum, const struct amount *part);

/* How unevenly a cost is spread over the run: the exposure of a struct estimate. */
double amount_exposure(const struct amount *part, const struct amount *whole);

/* The samples of a function that runs for many periods on end do not fall at random: only the ends
 * of each stretch are in doubt. Gives each function the factor, up to 1, by which that lowers its
 * variance. `functions` has a number below `count` for each sample. The caller frees the result. */
double *amount_regularities(const struct amount_clock *clock, const uint32_t *functions,
                            size_t count);
