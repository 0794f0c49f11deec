#include "analysis/compare/noise.h"

#include <math.h>

#include "base/vector.h"

/* The chances of a false finding. They add up to 2.5%. */
#define FALSE_WHOLE 0.005
#define FALSE_SELF  0.015
#define FALSE_TOTAL 0.005
#define FALSE_ANY   (FALSE_WHOLE + FALSE_SELF + FALSE_TOTAL)
#define WHOLE_LIMIT 2.807 /* standard deviations, for FALSE_WHOLE */

#define OUTLIER        2.5  /* standard deviations: such a function does not set the drift */
#define ENOUGH_SAMPLES 30.0 /* on both sides together, for a logarithm to be near normal */
#define PRIOR_FREEDOM  2.0  /* the expected drift counts as much as this many more runs */
#define LEAST_NOISE    0.01 /* of any cost that is not exact */

/* In multiples of the expected drift. docs/internals/diff-method.md has a row for each of these
 * sources of noise. */
#define MIN_UNSTEADINESS 0.25
#define MAX_UNSTEADINESS 2.5
#define KERNEL_NOISE     3.0  /* interrupts and page faults depend on all else that runs */
#define JOLT             0.01 /* of the whole */

/* What two runs show of the unsteadiness is little, and so is multiplied by this. */
#define CAUTION 3.0

enum { MAX_WITNESSES = 200, MAX_SCATTERED = 20 };

/* A cost that is heavy enough to show how the machine's speed differed between the sides: if the
 * function itself did not change, the ratio of its costs is that drift. */
struct witness {
    double log_ratio, variance; /* the variance is that of sampling */
    struct contrast *contrast;  /* NULL for the light costs, which count as one */
    bool is_outlier;
};

struct witnesses {
    VECTOR(struct witness) all;
};

/* A mean in which each value weighs the inverse of its variance. */
struct pool {
    double sum, weight;
};

static double square(double x)
{
    return x * x;
}

static struct contrast *member(const struct family *family, size_t i)
{
    return (struct contrast *)((char *)family->first + i * family->stride);
}

static double size_of(const struct contrast *contrast)
{
    return contrast->sides[SIDE_OLD].mean + contrast->sides[SIDE_NEW].mean;
}

static bool is_exact(const struct contrast *contrast)
{
    return contrast->sides[SIDE_OLD].quantum == 0 && contrast->sides[SIDE_NEW].quantum == 0;
}

/* The degrees of freedom that the runs give to an estimate of their variance. */
static double freedom(const struct noise *noise)
{
    return (double)(noise->runs[SIDE_OLD] + noise->runs[SIDE_NEW] - 2);
}

/* Turns a variance between two runs into that between the two sides. */
static double averaging(const struct noise *noise)
{
    return (1 / (double)noise->runs[SIDE_OLD] + 1 / (double)noise->runs[SIDE_NEW]) / 2;
}

/* The variance of the log of the ratio, as the differences among the runs show it. */
static double seen_variance(const struct contrast *contrast)
{
    double variance = 0;
    for (enum side side = 0; side < SIDES; side++)
        if (contrast->sides[side].mean > 0)
            variance += contrast->sides[side].spread / square(contrast->sides[side].mean);
    return variance;
}

static bool witness_of(struct contrast *contrast, struct witness *witness)
{
    const struct estimate *before = &contrast->sides[SIDE_OLD], *after = &contrast->sides[SIDE_NEW];
    if (before->mean == 0 || after->mean == 0 ||
        before->mean + after->mean < ENOUGH_SAMPLES * (before->quantum + after->quantum) / 2)
        return false;
    *witness =
        (struct witness){log(after->mean / before->mean),
                         before->quantum / before->mean + after->quantum / after->mean, contrast};
    return true;
}

static int compare_witnesses(const void *left, const void *right)
{
    const struct witness *a = left, *b = right;
    return COMPARE(a->variance, b->variance) ?: COMPARE(a->contrast, b->contrast);
}

/* The heaviest costs of a family. */
static void find_witnesses(struct witnesses *witnesses, const struct family *family)
{
    struct witness witness;
    for (size_t i = 0; i < family->count; i++)
        if (witness_of(member(family, i), &witness))
            vector_push(&witnesses->all, witness);
    vector_sort(&witnesses->all, compare_witnesses);
    witnesses->all.count = MIN(witnesses->all.count, MAX_WITNESSES);
}

/* What the machine adds to the variance of a log ratio, apart from the drift. */
static double machine_variance(const struct noise *noise, const struct contrast *contrast)
{
    if (!contrast)
        return square(LEAST_NOISE) * averaging(noise);
    double exposure = fmax(contrast->sides[SIDE_OLD].exposure, contrast->sides[SIDE_NEW].exposure);
    double kernel = contrast->is_kernel ? KERNEL_NOISE * noise->expected_drift : 0;
    return (square(LEAST_NOISE) + square(noise->unsteadiness) * exposure + square(kernel)) *
           averaging(noise);
}

static double weight_of(const struct noise *noise, const struct witness *witness)
{
    return 1 / (witness->variance + machine_variance(noise, witness->contrast));
}

/* How many standard deviations a member of the pool lies from all the others. */
static double distance(const struct noise *noise, struct pool pool, const struct witness *witness)
{
    double weight = weight_of(noise, witness), rest = pool.weight - weight;
    double mean = (pool.sum - weight * witness->log_ratio) / rest;
    return fabs(witness->log_ratio - mean) / sqrt(1 / weight + 1 / rest);
}

/* Pools the witnesses with the expectation of no drift, and drops the furthest while it is an
 * outlier. */
static struct pool pool_witnesses(const struct noise *noise, struct witnesses *witnesses)
{
    struct pool pool = {0, square(WHOLE_LIMIT / noise->drift_limit)};
    VECTOR_EACH(witness, &witnesses->all) {
        pool.sum += weight_of(noise, witness) * witness->log_ratio;
        pool.weight += weight_of(noise, witness);
    }
    for (;;) {
        struct witness *furthest = NULL;
        double limit = OUTLIER;
        VECTOR_EACH(witness, &witnesses->all) {
            if (!witness->is_outlier && distance(noise, pool, witness) > limit) {
                furthest = witness;
                limit = distance(noise, pool, witness);
            }
        }
        if (!furthest)
            return pool;
        furthest->is_outlier = true;
        pool.sum -= weight_of(noise, furthest) * furthest->log_ratio;
        pool.weight -= weight_of(noise, furthest);
    }
}

/* By how many standard deviations the witnesses scatter more than the unsteadiness allows. Between
 * the sides, the furthest does not count, since it may be a real change; among a side's runs there
 * are none. */
static double excess_scatter(const struct noise *noise, const struct witnesses *witnesses)
{
    double between = 0, furthest = 0, within = 0, count = 0;
    VECTOR_EACH(witness, &witnesses->all) {
        if (!witness->contrast)
            continue;
        double score = square(witness->log_ratio - noise->log_drift) * weight_of(noise, witness);
        between += score;
        furthest = fmax(furthest, score);
        within += seen_variance(witness->contrast) * weight_of(noise, witness);
        count++;
    }
    double excess = freedom(noise) > 1 ? within - count : between - furthest - fdim(count, 1);
    return excess / sqrt(2 * fmax(count, 1));
}

static void measure_unsteadiness(struct noise *noise, struct witnesses heaviest)
{
    double least = MIN_UNSTEADINESS * noise->expected_drift;
    double most = MAX_UNSTEADINESS * noise->expected_drift;
    double caution = 1 + (CAUTION - 1) / sqrt(1 + freedom(noise));
    heaviest.all.count = MIN(heaviest.all.count, MAX_SCATTERED);
    noise->unsteadiness = least / caution;
    /* An assumed exposure would blunt every test, so it takes clear evidence to count for more. */
    bool is_calm = !noise->knows_exposures && excess_scatter(noise, &heaviest) < 1;
    while (!is_calm && noise->unsteadiness < most && excess_scatter(noise, &heaviest) > 0)
        noise->unsteadiness *= 1.1;
    /* A machine that drifts between runs does so within them too. */
    if (!is_calm)
        noise->unsteadiness = fmax(noise->unsteadiness, fabs(noise->log_drift));
    noise->unsteadiness = fmin(caution * noise->unsteadiness, most);
}

/* Takes the drift from the witnesses, unless it is more than a machine drifts. */
static void measure_drift(struct noise *noise, struct witnesses *witnesses)
{
    VECTOR_EACH(witness, &witnesses->all)
        witness->is_outlier = false;
    struct pool pool = pool_witnesses(noise, witnesses);
    bool is_plausible = fabs(pool.sum / pool.weight) <= noise->drift_limit;
    noise->log_drift = is_plausible ? pool.sum / pool.weight : 0;
    noise->drift_variance =
        is_plausible ? 1 / pool.weight : square(noise->drift_limit / WHOLE_LIMIT);
    VECTOR_EACH(witness, &witnesses->all)
        if (witness->contrast)
            witness->contrast->sets_drift = is_plausible && !witness->is_outlier;
}

/* All the costs that are too light to be witnesses make one more. */
static void add_light_costs(struct witnesses *witnesses, const struct contrast *whole)
{
    struct contrast rest = *whole;
    VECTOR_EACH(witness, &witnesses->all)
        for (enum side side = 0; side < SIDES; side++)
            rest.sides[side].mean =
                fdim(rest.sides[side].mean, witness->contrast->sides[side].mean);
    struct witness witness;
    if (witness_of(&rest, &witness))
        vector_push(&witnesses->all, (struct witness){witness.log_ratio, witness.variance});
}

/* The square of the standard score of two Poisson counts, by the ratio of likelihoods. */
static double count_score(struct estimate before, struct estimate after)
{
    double counts[] = {before.mean / before.quantum, after.mean / after.quantum};
    double common = (counts[0] + counts[1]) / (1 / before.quantum + 1 / after.quantum);
    double score = (counts[0] > 0 ? counts[0] * log(before.mean / common) : 0) +
                   (counts[1] > 0 ? counts[1] * log(after.mean / common) : 0);
    return 2 * fmax(score, 0);
}

/* The square of the standard score of a change, given the drift. */
static double score_of(const struct noise *noise, const struct contrast *contrast, double log_drift,
                       double drift_variance)
{
    struct estimate before = contrast->sides[SIDE_OLD], after = contrast->sides[SIDE_NEW];
    double drift = exp(log_drift);
    before = (struct estimate){before.mean * drift, before.quantum * drift,
                               before.spread * square(drift)};
    if (before.mean == after.mean)
        return 0;
    double seen = square(after.mean - before.mean) /
                  (before.spread + after.spread + drift_variance * before.mean * after.mean);
    if (is_exact(contrast)) {
        /* Only the runs tell the noise, so this is Student's t: Wallace's formula normalizes it. */
        double n = freedom(noise);
        return isinf(seen) ? seen : n * log1p(seen / n) * square((8 * n + 1) / (8 * n + 3));
    }
    /* Each source of noise adds its variance, over the square of the change. */
    double machine = machine_variance(noise, contrast) + drift_variance;
    double doubt = 1 / count_score(before, after) +
                   machine / square(log(after.mean / before.mean)) +
                   square(noise->jolt / (after.mean - before.mean));
    return fmin(seen, 1 / doubt);
}

/* `allowance` is the contrast's part of the chance of a false finding. */
static void judge(const struct noise *noise, struct contrast *contrast, double log_drift,
                  double drift_variance, double allowance)
{
    double before = contrast->sides[SIDE_OLD].mean, after = contrast->sides[SIDE_NEW].mean;
    double p = erfc(sqrt(score_of(noise, contrast, log_drift, drift_variance) / 2));
    contrast->ratio = before == 0 && after == 0 ? 1 : after / before / exp(log_drift);
    contrast->p = p == 0 ? 0 : fmin(p * FALSE_ANY / allowance, 1);
    contrast->change = contrast->p > FALSE_ANY ? CHANGE_NONE
                       : contrast->ratio > 1   ? CHANGE_MORE
                                               : CHANGE_LESS;
}

/* Searches for the least ratio by which the whole would be found to have grown. */
static double find_least_ratio(const struct noise *noise, const struct contrast *whole,
                               double drift_variance)
{
    enum { HALVINGS = 50, MAX_LOG_RATIO = 16 };
    const struct estimate *before = &whole->sides[SIDE_OLD], *after = &whole->sides[SIDE_NEW];
    if (is_exact(whole) && before->spread + after->spread == 0)
        return 1;
    double low = 0, high = MAX_LOG_RATIO;
    for (int i = 0; i < HALVINGS; i++) {
        double middle = (low + high) / 2;
        struct contrast trial = *whole;
        trial.sides[SIDE_NEW].mean = before->mean * exp(middle);
        trial.sides[SIDE_NEW].spread *= square(trial.sides[SIDE_NEW].mean / after->mean);
        judge(noise, &trial, 0, drift_variance, FALSE_WHOLE);
        *(trial.change == CHANGE_MORE ? &high : &low) = middle;
    }
    return exp(high);
}

/* The variance of the summed changes of a family, were the drift known. */
static double sum_variance(const struct noise *noise, const struct family *family)
{
    double sum = square(noise->jolt), drift = exp(noise->log_drift);
    for (size_t i = 0; i < family->count; i++) {
        const struct contrast *contrast = member(family, i);
        const struct estimate *before = &contrast->sides[SIDE_OLD];
        const struct estimate *after = &contrast->sides[SIDE_NEW];
        double sampling =
            before->mean * before->quantum * square(drift) + after->mean * after->quantum;
        double machine = machine_variance(noise, contrast) *
                         (square(before->mean * drift) + square(after->mean)) / 2;
        sum += fmax(sampling + machine, before->spread * square(drift) + after->spread);
    }
    return sum;
}

static bool is_pooled(const struct witness *witness)
{
    return witness->contrast && witness->contrast->sets_drift && !witness->is_outlier;
}

/* Takes the weightiest witness that still sets the drift out of the pool, if there is one. */
static struct pool drop_weightiest(const struct noise *noise, struct pool pool,
                                   struct witnesses *witnesses)
{
    struct witness *best = NULL;
    VECTOR_EACH(witness, &witnesses->all)
        if (is_pooled(witness) && (!best || weight_of(noise, witness) > weight_of(noise, best)))
            best = witness;
    if (!best)
        return pool;
    best->is_outlier = true;
    double weight = weight_of(noise, best);
    return (struct pool){pool.sum - weight * best->log_ratio, pool.weight - weight};
}

/* The log of the least net change that stands out, if the drift is that of the pool. The noise of
 * its witnesses is in both the sum and the drift, and so mostly cancels. */
static double net_limit(const struct contrast *whole, double of_sum, struct pool pool,
                        const struct witnesses *witnesses)
{
    double pooled_share = 0;
    VECTOR_EACH(witness, &witnesses->all)
        if (is_pooled(witness))
            pooled_share += size_of(witness->contrast) / size_of(whole);
    double variance = of_sum + (1 - 2 * pooled_share) / pool.weight;
    return WHOLE_LIMIT * sqrt(fmax(variance, square(LEAST_NOISE) / 4));
}

/* Cost that moved from one function to another looks like a faster machine and one slower function.
 * So the net change must also hold without the witness that weighs most. */
static void measure_net(struct noise *noise, const struct contrast *whole,
                        const struct family *functions, struct witnesses *witnesses)
{
    double old = whole->sides[SIDE_OLD].mean, new = whole->sides[SIDE_NEW].mean;
    double expected = old * exp(noise->log_drift);
    double variance = sum_variance(noise, functions) / square(expected);
    struct pool all = {noise->log_drift / noise->drift_variance, 1 / noise->drift_variance};
    struct pool rest = drop_weightiest(noise, all, witnesses);
    double by_all = log(new / expected), by_rest = log(new / old) - rest.sum / rest.weight;
    double log_ratio = by_all * by_rest <= 0 ? 0 : fabs(by_all) < fabs(by_rest) ? by_all : by_rest;
    double limit = net_limit(whole, variance, rest, witnesses);
    noise->net.growth = new - new / exp(log_ratio);
    noise->net.change = fabs(log_ratio) <= limit ? CHANGE_NONE
                        : log_ratio > 0          ? CHANGE_MORE
                                                 : CHANGE_LESS;
    /* A function that grew would have been no witness either. */
    if (noise->net.change == CHANGE_NONE)
        limit = net_limit(whole, variance, drop_weightiest(noise, rest, witnesses), witnesses);
    noise->least_local_ratio = fmin(exp(limit), noise->least_ratio);
}

void noise_measure(struct noise *noise, struct contrast *whole, const struct family *functions)
{
    double variance = square(noise->expected_drift) * averaging(noise);
    if (variance > 0)
        variance = (PRIOR_FREEDOM * variance + freedom(noise) * seen_variance(whole)) /
                   (PRIOR_FREEDOM + freedom(noise));
    noise->drift_limit = WHOLE_LIMIT * sqrt(variance);
    noise->jolt =
        JOLT * noise->expected_drift * whole->sides[SIDE_OLD].mean * sqrt(averaging(noise));
    judge(noise, whole, 0, variance, FALSE_WHOLE);
    noise->least_ratio = noise->least_local_ratio = find_least_ratio(noise, whole, variance);
    noise->net = (struct net_change){whole->sides[SIDE_NEW].mean - whole->sides[SIDE_OLD].mean,
                                     whole->change};
    if (variance == 0)
        return;
    AUTO_FREE struct witnesses witnesses = {0};
    find_witnesses(&witnesses, functions);
    add_light_costs(&witnesses, whole);
    noise->unsteadiness = MIN_UNSTEADINESS * noise->expected_drift;
    measure_drift(noise, &witnesses);
    measure_unsteadiness(noise, witnesses);
    measure_drift(noise, &witnesses);
    measure_net(noise, whole, functions, &witnesses);
}

static void judge_family(const struct noise *noise, const struct family *family, double allowance)
{
    double sum = 0;
    for (size_t i = 0; i < family->count; i++)
        sum += size_of(member(family, i));
    for (size_t i = 0; i < family->count; i++) {
        struct contrast *contrast = member(family, i);
        struct pool others = {noise->log_drift, 1};
        double variance = noise->drift_variance;
        struct witness witness;
        /* A cost is held against the drift of the others, not against its own. */
        if (contrast->sets_drift && witness_of(contrast, &witness)) {
            double part = weight_of(noise, &witness) * variance;
            others = (struct pool){others.sum - part * witness.log_ratio, 1 - part};
        }
        judge(noise, contrast, others.sum / others.weight, variance / others.weight,
              allowance * size_of(contrast) / sum);
    }
}

void noise_judge(const struct noise *noise, const struct family *self, const struct family *total)
{
    judge_family(noise, self, FALSE_SELF);
    judge_family(noise, total, FALSE_TOTAL);
}
