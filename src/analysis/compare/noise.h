/* Tells a change in cost from the noise of sampling and of the machine.
 * docs/internals/diff-method.md gives the method. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum side { SIDE_OLD, SIDE_NEW, SIDES };

/* What the runs on one side say of one cost. */
struct estimate {
    double mean;    /* of a run */
    double quantum; /* the mean's variance from sampling, divided by the mean; 0 if it is exact */
    double spread;  /* the mean's variance, as seen among the runs with their drift taken out */
    /* The sum of squares by which its parts in each period of a run differ from the whole run's: 0
     * if it is spread like the rest, near 1 if it arises in one moment. */
    double exposure;
};

enum change { CHANGE_NONE, CHANGE_MORE, CHANGE_LESS };

/* One cost, on both sides. */
struct contrast {
    struct estimate sides[SIDES];
    bool is_kernel;
    /* The rest is found here. */
    double ratio; /* of new to old, with the drift taken out; infinite if there was no old */
    double p;     /* corrected for the number of comparisons */
    enum change change;
    bool sets_drift; /* it is among the costs from which the drift was measured */
};

/* Costs that are tested together: the chance of any false finding among them is bounded. */
struct family {
    struct contrast *first;
    size_t count, stride; /* the stride is in bytes */
};

/* The change of the whole with the drift taken out: that to which the functions' changes add up.
 * It holds even if the function that tells most about the drift has itself changed. */
struct net_change {
    double growth; /* in the unit of the costs; negative if they shrank */
    enum change change;
};

struct noise {
    size_t runs[SIDES];
    double expected_drift; /* between two runs: the standard deviation of the log of their ratio */
    bool knows_exposures;  /* otherwise all costs have one that is assumed */
    /* The rest is found here. Logarithms of ratios are natural ones. */
    double log_drift, drift_variance;
    double drift_limit;  /* the log of the largest ratio that drift is taken to explain */
    double unsteadiness; /* how far the speed wanders within a run: a deviation, as above */
    double jolt;         /* the deviation of what chance events add to any cost */
    struct net_change net;
    /* The least ratio of the new whole to the old that would stand out from the noise: however the
     * growth is spread, and if it is all in a few functions. 1 if any growth would. */
    double least_ratio, least_local_ratio;
};

/* Judges the whole program, and measures the drift from the self costs of functions. */
void noise_measure(struct noise *noise, struct contrast *whole, const struct family *functions);

/* Judges the self and the total costs of the same things. */
void noise_judge(const struct noise *noise, const struct family *self, const struct family *total);
