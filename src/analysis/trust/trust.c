#include "analysis/trust/trust.h"

#include "base/clock.h"
#include "base/sort.h"
#include "profile/dense.h"
#include "profile/profile.h"

/* The longest that a kernel's tick can be. */
static const uint64_t longest_tick_ns = 10 * MILLISECOND;

/* Each CPU times a thread's periods apart, and a short thread seldom gets to more than two. */
static uint64_t most_in_first_periods(const struct profile_origin *origin, uint64_t threads)
{
    uint64_t each_ns =
        origin->period_ns + (origin->is_tick_bound ? longest_tick_ns : origin->period_ns);
    return each_ns && threads > UINT64_MAX / each_ns ? UINT64_MAX : threads * each_ns;
}

static void blame(struct unseen_time *unseen, enum unseen_cause cause, uint64_t most_ns)
{
    unseen->cause_ns[cause] = MIN(most_ns, unseen->cause_ns[UNSEEN_UNEXPLAINED]);
    unseen->cause_ns[UNSEEN_UNEXPLAINED] -= unseen->cause_ns[cause];
}

/* What was measured goes first, and what is only bounded after it. But exits are the kernel's. */
static void find_causes(struct unseen_time *unseen, const struct profile_origin *origin,
                        const struct profile_totals *totals)
{
    unseen->cause_ns[UNSEEN_KERNEL] = unseen->kernel_ns;
    unseen->cause_ns[UNSEEN_UNEXPLAINED] = unseen->other_ns;
    blame(unseen, UNSEEN_UNFOLLOWED,
          totals->unfollowed_ns - MIN(unseen->kernel_ns, totals->unfollowed_ns));
    blame(unseen, UNSEEN_BETWEEN_TICKS, totals->between_ticks_ns);
    blame(unseen, UNSEEN_FIRST_PERIODS, most_in_first_periods(origin, totals->threads));
    for (enum unseen_cause cause = 0; cause < UNSEEN_CAUSES; cause++)
        if (unseen->cause_ns[cause] > unseen->cause_ns[unseen->main_cause])
            unseen->main_cause = cause;
}

struct unseen_time trust_unseen_time(const struct profile_origin *origin,
                                     const struct profile_totals *totals, uint64_t weight)
{
    /* The sampler's clock and the kernel's accounts drift apart by up to a percent. */
    uint64_t noise_ns = MAX(2 * origin->period_ns, totals->cpu_ns / 100);
    uint64_t seen_ns = (weight + totals->lost_samples) * origin->period_ns;
    uint64_t unseen_ns = totals->cpu_ns - MIN(seen_ns, totals->cpu_ns);
    uint64_t kernel_ns = origin->sees_kernel ? 0 : MIN(totals->kernel_ns, unseen_ns);
    uint64_t other_ns = unseen_ns - kernel_ns;
    struct unseen_time unseen = {.kernel_ns = kernel_ns > noise_ns ? kernel_ns : 0,
                                 .other_ns = other_ns > noise_ns ? other_ns : 0};
    find_causes(&unseen, origin, totals);
    return unseen;
}

static void shares_add(struct trust_shares *shares, uint32_t subject, uint32_t detail,
                       uint64_t weight)
{
    uint32_t number = vector_intern(&shares->all, &shares->numbers, map_pair(subject, detail),
                                    (struct trust_share){.subject = subject, .detail = detail});
    shares->all.items[number].weight += weight;
}

static int compare_shares(const void *left, const void *right)
{
    const struct trust_share *a = left, *b = right;
    return COMPARE(b->weight, a->weight)
               ?: COMPARE(map_pair(a->subject, a->detail), map_pair(b->subject, b->detail));
}

static void shares_finish(struct trust_shares *shares)
{
    map_deinit(&shares->numbers);
    vector_sort(&shares->all, compare_shares);
}

/* For each node, the function at the outer end of its stack. */
static uint32_t *outermost_functions(const struct profile *profile)
{
    uint32_t *functions = xcalloc(profile->nodes.count, sizeof *functions);
    for (size_t i = 0; i < profile->nodes.count; i++) {
        uint32_t parent = profile->nodes.items[i].parent;
        functions[i] =
            parent == PROFILE_NO_NODE
                ? profile->lines.items[profile_node_frame(profile, i)->first_line].function
                : functions[parent];
    }
    return functions;
}

/* Adds each sample's weight to its leaf in `node_weights`. */
static void count_samples(struct trust *trust, const struct profile *profile,
                          uint64_t *node_weights)
{
    AUTO_FREE uint32_t *outermost = NULL;
    VECTOR_EACH(sample, &profile->samples) {
        if (sample->metric != trust->metric)
            continue;
        trust->samples++;
        trust->weight += sample->weight;
        node_weights[sample->node] += sample->weight;
        if (sample->ending == PROFILE_WHOLE) {
            trust->whole_weight += sample->weight;
        } else {
            outermost = outermost ?: outermost_functions(profile);
            shares_add(&trust->reasons, sample->ending, 0, sample->weight);
            shares_add(&trust->breaks, sample->ending, outermost[sample->node], sample->weight);
        }
    }
    shares_finish(&trust->reasons);
    shares_finish(&trust->breaks);
}

struct stepping_node {
    uint64_t rank, end; /* as in a node_range */
    uint64_t weight;    /* with the nodes below it */
    const struct profile_frame *frame;
};

struct stepping_nodes {
    VECTOR(struct stepping_node) all; /* by rank */
};

/* The nodes in a counted stack whose callers were not found by a table. */
static struct stepping_nodes find_stepping_nodes(const struct profile *profile,
                                                 const uint64_t *total_weights)
{
    struct stepping_nodes nodes = {0};
    AUTO_FREE struct node_range *ranges = NULL;
    for (size_t i = 0; i < profile->nodes.count; i++) {
        if (profile_node_frame(profile, i)->step == PROFILE_STEP_TABLE || !total_weights[i])
            continue;
        ranges = ranges ?: node_ranges(profile);
        vector_push(&nodes.all,
                    (struct stepping_node){ranges[i].rank, ranges[i].end, total_weights[i],
                                           profile_node_frame(profile, i)});
    }
    vector_sort_by(&nodes.all, rank);
    return nodes;
}

/* A stack counts once for a step, and once for each binary in which it takes it: at the outermost
 * node that does. */
static void count_step(struct trust *trust, const struct profile *profile, enum profile_step step,
                       const struct stepping_nodes *nodes)
{
    uint64_t counted_end = 0;
    AUTO_FREE uint64_t *counted_ends = xcalloc(profile->binaries.count, sizeof *counted_ends);
    VECTOR_EACH(node, &nodes->all) {
        uint32_t binary = node->frame->binary;
        if (node->frame->step != step || node->rank < counted_ends[binary])
            continue;
        counted_ends[binary] = node->end;
        shares_add(&trust->step_binaries[step], binary, 0, node->weight);
        if (node->rank >= counted_end) {
            counted_end = node->end;
            trust->step_weights[step] += node->weight;
        }
    }
    shares_finish(&trust->step_binaries[step]);
}

static void count_calls(struct trust *trust, const struct profile *profile)
{
    uint64_t unplaced = profile->tracing.unplaced_calls;
    VECTOR_EACH(sample, &profile->samples) {
        trust->weight += profile_weight_of(profile, sample, QUANTITY_CALLS);
        unplaced += sample->ending ? profile_weight_of(profile, sample, QUANTITY_CALLS) : 0;
        trust->call_ns += profile_weight_of(profile, sample, QUANTITY_CALL_TIME);
    }
    trust->whole_weight = trust->weight - MIN(unplaced, trust->weight);
}

static void count_periods(struct trust *trust, const struct profile *profile)
{
    const struct profile_metric *metric = &profile->metrics.items[trust->metric];
    uint64_t period_ns = profile->origin.period_ns;
    trust->taken = trust->samples;
    if (metric->method != METHOD_SAMPLED)
        return;
    if (metric->quantity == QUANTITY_CPU_PERIODS && !profile->origin.is_tick_bound)
        trust->taken = trust->weight;
    else if (metric->unit == UNIT_NANOSECONDS && period_ns)
        trust->taken = trust->weight / period_ns;
    const struct profile_metric *periods = profile_find_metric(profile, QUANTITY_CPU_PERIODS);
    /* A counter has a total of its own to be held against. */
    if (periods && !metric->counting.wanted_ns)
        trust->unseen =
            trust_unseen_time(&profile->origin, &profile->totals,
                              profile_metric_total(profile, periods - profile->metrics.items));
}

void trust_init_for(struct trust *trust, const struct profile *profile, uint16_t metric)
{
    *trust = (struct trust){.metric = metric};
    if (metric_is_of_calls(&profile->metrics.items[metric])) {
        count_calls(trust, profile);
        return;
    }
    AUTO_FREE uint64_t *weights = dense_array(profile->nodes.count, sizeof *weights);
    count_samples(trust, profile, weights);
    for (size_t i = profile->nodes.count; i--;)
        if (profile->nodes.items[i].parent != PROFILE_NO_NODE)
            weights[profile->nodes.items[i].parent] += weights[i];
    AUTO_FREE struct stepping_nodes stepping = find_stepping_nodes(profile, weights);
    for (enum profile_step step = PROFILE_STEP_TABLE + 1; step < PROFILE_STEP_KINDS; step++)
        count_step(trust, profile, step, &stepping);
    count_periods(trust, profile);
}

void trust_deinit(struct trust *trust)
{
    vector_deinit(&trust->reasons.all);
    vector_deinit(&trust->breaks.all);
    for (enum profile_step step = 0; step < PROFILE_STEP_KINDS; step++)
        vector_deinit(&trust->step_binaries[step].all);
}

const char *trust_step_name(enum profile_step step)
{
    static const char *const names[PROFILE_STEP_KINDS] = {
        [PROFILE_STEP_TABLE] = "table",
        [PROFILE_STEP_FRAME_POINTER] = "frame-pointer",
        [PROFILE_STEP_INFERRED] = "inferred",
        [PROFILE_STEP_CORRECTED] = "corrected",
    };
    return names[step];
}
