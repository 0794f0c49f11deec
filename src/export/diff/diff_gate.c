#include "export/diff/diff_gate.h"

#include <math.h>

#include "analysis/words/outcome.h"
#include "base/text.h"

static struct gate_outcomes outcomes_of(enum verdict verdict, char *fault)
{
    struct gate_outcomes outcomes = {verdict, text_printable(fault)};
    free(fault);
    return outcomes;
}

static int status_of(const struct difference_run *run)
{
    return run->selection->profile->exit_status;
}

/* What is wrong with one run, or with it beside a run whose status is the usual one. */
static struct gate_outcomes judge_outcome(const struct difference_run *run,
                                          const struct difference_run *usual)
{
    const struct profile *profile = run->selection->profile;
    enum outcome outcome = outcome_of(profile->exit_status);
    enum verdict if_unlike = outcome == OUTCOME_UNKNOWN ? VERDICT_CANNOT_TELL : VERDICT_FAILED;
    AUTO_FREE char *ending = outcome_describe(profile->exit_status);
    if (outcome == OUTCOME_CRASHED)
        return outcomes_of(VERDICT_FAILED, xformat("a run in %s %s", run->path, ending));
    if (!profile->is_finished || *profile->damage)
        return outcomes_of(VERDICT_CANNOT_TELL, xformat("%s lacks a part of its run", run->path));
    if (profile->merging.statuses_differ)
        return outcomes_of(if_unlike,
                           xformat("the runs in %s ended differently: one %s", run->path, ending));
    if (profile->exit_status == status_of(usual))
        return (struct gate_outcomes){VERDICT_PASSED};
    AUTO_FREE char *usual_ending = outcome_describe(status_of(usual));
    return outcomes_of(if_unlike, xformat("the program in %s %s, but that in %s %s", run->path,
                                          ending, usual->path, usual_ending));
}

struct gate_outcomes gate_judge_outcomes(const struct difference_run *runs, size_t count)
{
    const struct difference_run *usual = runs;
    for (size_t i = 1; i < count; i++)
        if (status_of(&runs[i]) >= 0 && (status_of(usual) < 0 || outcome_of(status_of(&runs[i])) <
                                                                     outcome_of(status_of(usual))))
            usual = &runs[i];
    struct gate_outcomes worst = {VERDICT_PASSED};
    for (size_t i = 0; i < count; i++) {
        struct gate_outcomes outcomes = judge_outcome(&runs[i], usual);
        bool is_worse = outcomes.verdict > worst.verdict;
        free(is_worse ? worst.fault : outcomes.fault);
        worst = is_worse ? outcomes : worst;
    }
    return worst;
}

/* Whether a cost that came to be `cost` by this growth is past the threshold. */
static bool is_past(const struct gate *gate, double cost, double growth)
{
    const double rounding = 1 + 1e-12;
    return gate->threshold_percent >= 0 &&
           100 * growth > gate->threshold_percent * (cost - growth) * rounding;
}

static double measured_growth(const struct contrast *contrast)
{
    return contrast->sides[SIDE_NEW].mean - contrast->sides[SIDE_OLD].mean;
}

static double growth_beyond_drift(const struct contrast *contrast)
{
    double old = contrast->sides[SIDE_OLD].mean;
    return old > 0 ? old * (contrast->ratio - 1) : contrast->sides[SIDE_NEW].mean;
}

enum verdict gate_judge_whole(const struct gate *gate, const struct difference *difference)
{
    const struct contrast *whole = &difference->whole;
    const struct net_change *net = &difference->noise.net;
    double cost = whole->sides[SIDE_NEW].mean;
    bool is_past_as_measured = is_past(gate, cost, measured_growth(whole));
    bool is_past_beyond_drift = is_past(gate, cost, net->growth);
    bool is_sure =
        whole->change == CHANGE_MORE || (is_past_beyond_drift && net->change == CHANGE_MORE);
    if (is_past_as_measured && is_sure)
        return VERDICT_FAILED;
    return is_past_as_measured || is_past_beyond_drift ? VERDICT_CANNOT_TELL : VERDICT_PASSED;
}

/* A large function can give up much and stay within its noise, so the largest such loss counts. */
double gate_moved_cost(const struct difference_row *rows, size_t count)
{
    double sure = 0, unsure = 0;
    for (size_t i = 0; i < count; i++) {
        double loss = -growth_beyond_drift(&rows[i].self);
        if (rows[i].self.change == CHANGE_LESS)
            sure += loss;
        else
            unsure = fmax(unsure, loss);
    }
    return sure + unsure;
}

static bool counts_against(const struct gate *gate, const struct contrast *whole,
                           const struct contrast *part, double growth)
{
    return is_past(gate, part->sides[SIDE_NEW].mean, growth) &&
           100 * growth >= gate->min_percent * whole->sides[SIDE_OLD].mean;
}

enum verdict gate_judge_part(const struct gate *gate, const struct difference *difference,
                             const struct contrast *part, double moved_cost)
{
    const struct contrast *whole = &difference->whole;
    const struct net_change *net = &difference->noise.net;
    double growth = fmin(growth_beyond_drift(part) - moved_cost, net->growth);
    if (part->change != CHANGE_MORE || !counts_against(gate, whole, part, growth))
        return VERDICT_PASSED;
    bool is_sure = (net->change == CHANGE_MORE || whole->change == CHANGE_MORE) &&
                   counts_against(gate, whole, part, measured_growth(whole));
    return is_sure ? VERDICT_FAILED : VERDICT_CANNOT_TELL;
}
