#include "export/diff/diff_words.h"

#include <math.h>

#include "analysis/redact.h"
#include "analysis/words/phrase.h"
#include "base/text.h"

#define APPEND(text, ...) phrase_add(text, "", __VA_ARGS__)

struct figure diff_cost(const struct diff *diff, double cost)
{
    uint64_t rounded = fmin(round(cost), (double)INT64_MAX);
    return rounded ? figure_in_unit(rounded, diff->difference->unit) : figure_count(0);
}

struct figure diff_ratio(double ratio)
{
    struct figure figure;
    double percent = 100 * (ratio - 1);
    if (ratio == 1)
        return (struct figure){"0%"};
    if (ratio == 0)
        return (struct figure){"gone"};
    if (isinf(ratio))
        return (struct figure){"new"};
    int decimals = (int)fmax(1, 1 - floor(log10(fabs(percent)))); /* for two digits at least */
    if (ratio >= 10)
        snprintf(figure.text, sizeof figure.text, "×%.0f", ratio);
    else
        snprintf(figure.text, sizeof figure.text, "%+.*f%%", decimals, percent);
    return figure;
}

char *diff_describe_side(const struct diff *diff, enum side side, bool shows_arguments)
{
    size_t first = side == SIDE_OLD ? 0 : diff->difference->noise.runs[SIDE_OLD];
    size_t more = diff->difference->noise.runs[side] - 1;
    const struct overview *overview = &diff->overviews[first];
    AUTO_FREE char *program = redact_command(diff->runs[first].selection->profile);
    AUTO_FREE char *others = more ? xformat(" and %zu more", more) : xstrdup("");
    AUTO_FREE char *text =
        xformat("%s: %s%s: %s%s%s", side == SIDE_OLD ? "Old" : "New", diff->runs[first].path,
                others, shows_arguments ? overview->command : program, more ? "" : "; ",
                more ? "" : overview->recording);
    return text_printable(text);
}

/* What follows the figures of the whole. It calls them noise only if the rows do so too. */
static char *whole_remark(const struct diff *diff)
{
    const struct contrast *whole = &diff->difference->whole;
    const struct noise *noise = &diff->difference->noise;
    if (whole->change != CHANGE_NONE || (whole->ratio == 1 && !diff->change_count))
        return xstrdup("");
    double cost = whole->sides[SIDE_NEW].mean;
    if (diff->change_count && noise->log_drift != 0 && noise->net.growth != 0)
        return xformat(", or %s without what is taken for drift",
                       diff_ratio(cost / (cost - noise->net.growth)).text);
    if (diff->change_count)
        return xstrdup(whole->ratio == 1 ? ": cost only moved"
                                         : ": parts of it changed by more than noise");
    return xstrdup(noise->drift_limit == 0 ? ", which is within the noise"
                                           : ", which noise and drift can explain");
}

char *diff_describe_whole(const struct diff *diff)
{
    const struct contrast *whole = &diff->difference->whole;
    bool is_cpu = diff->difference->unit != diff->overviews->unit;
    AUTO_FREE char *remark = whole_remark(diff);
    return xformat(
        "%s %s: %s → %s (%s)%s.", *diff->overviews->filtering ? "The selected" : "All the",
        is_cpu ? "CPU time" : diff->overviews->noun,
        diff_cost(diff, whole->sides[SIDE_OLD].mean).text,
        diff_cost(diff, whole->sides[SIDE_NEW].mean).text, diff_ratio(whole->ratio).text, remark);
}

static const char *subject_of(const struct diff *diff)
{
    return diff->options.view == DIFF_STACKS ? "stack" : "function";
}

/* Exact counts have noise only if the runs of a side differ. */
static bool has_noise(const struct diff *diff)
{
    VECTOR_EACH(row, &diff->rows)
        if (row->costs->self.sides[SIDE_OLD].spread + row->costs->self.sides[SIDE_NEW].spread > 0)
            return true;
    return !diff->difference->is_exact;
}

char *diff_describe_rows(const struct diff *diff)
{
    const char *by = has_noise(diff) ? " by more than noise" : "";
    if (diff->change_count)
        return xformat("%s of %s %s%s changed%s.", figure_count(diff->change_count).text,
                       figure_count(diff->rows.count).text, subject_of(diff),
                       plural(diff->rows.count), by);
    if (diff->difference->whole.change)
        return xformat("The whole changed, but no single %s stands out.", subject_of(diff));
    return xformat("No %s changed%s.", subject_of(diff), by);
}

char *diff_describe_reach(const struct diff *diff)
{
    const struct noise *noise = &diff->difference->noise;
    char *text = NULL;
    if (noise->least_ratio == 1)
        return xstrdup("");
    if (diff->difference->is_exact)
        APPEND(&text, "The counts are exact, but differ among the runs of a side. ");
    APPEND(&text, "The smallest growth of the whole that could have been found is %s",
           diff_ratio(noise->least_ratio).text);
    if (noise->least_local_ratio - 1 < 0.9 * (noise->least_ratio - 1))
        APPEND(&text, ", or %s if it is all in a few functions",
               diff_ratio(noise->least_local_ratio).text);
    APPEND(&text, ".");
    if (diff->run_count == SIDES)
        APPEND(&text, " With one run a side, the noise between runs is assumed, not measured.");
    if (diff->difference->is_exact)
        return text;
    APPEND(&text, " Smaller changes need more runs (OLD... --vs NEW...), or 'backstay count'.");
    return text;
}

static char *describe_pass(const struct diff *diff)
{
    double threshold = diff->options.gate.threshold_percent;
    bool has_grown = false;
    VECTOR_EACH(row, &diff->rows) {
        const struct contrast *shown = row->shows_total ? &row->costs->total : &row->costs->self;
        has_grown |= shown->change == CHANGE_MORE && 100 * (shown->ratio - 1) > threshold;
    }
    char *text = xformat("Passed: the whole %s past the threshold of %g%%.",
                         has_noise(diff) ? "was not seen to grow" : "did not grow", threshold);
    if (has_grown)
        APPEND(&text,
               " Where a %s did, the cost moved there from others, or adds too little to "
               "the whole.",
               subject_of(diff));
    if (100 * (diff->difference->noise.least_ratio - 1) > threshold)
        APPEND(&text, " Noise could hide that much.");
    return text;
}

char *diff_describe_verdict(const struct diff *diff)
{
    bool fails = diff->verdict == VERDICT_FAILED;
    const char *word = fails ? "Failed" : "Cannot tell";
    if (diff->outcomes.fault)
        return xformat("%s: %s.", diff_has_gate(diff) ? word : "The runs may not be comparable",
                       diff->outcomes.fault);
    if (!diff_has_gate(diff))
        return xstrdup("");
    if (diff->verdict == VERDICT_PASSED)
        return describe_pass(diff);
    const struct contrast *whole = &diff->difference->whole;
    double threshold = diff->options.gate.threshold_percent;
    bool is_whole = diff->whole_verdict == diff->verdict;
    bool is_hidden = is_whole && !fails && 100 * (whole->ratio - 1) <= threshold;
    const char *doubt =
        is_whole ? ", but noise could explain that" : ", but the cost may only have moved there";
    return xformat("%s: %s%s %s grew past the threshold of %g%%%s.", word,
                   is_hidden ? "with the drift taken out, " : "", is_whole ? "the" : "a",
                   is_whole ? "whole" : subject_of(diff), threshold, fails ? "" : doubt);
}

const char *diff_describe_folding(const struct diff *diff)
{
    for (size_t i = 0; i < diff->run_count; i++)
        if (*diff->overviews[i].folding)
            return diff->overviews[i].folding;
    return "";
}
