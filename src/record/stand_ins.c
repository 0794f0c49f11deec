#include "record/stand_ins.h"

#include "base/clock.h"

enum { MOST_FAILURES_IN_A_ROW = 16, LARGE_COPY = 512 << 10, HUGE_COPY = 4 << 20 };

static const uint64_t farthest_ns = SECOND;

/* A longer copy is more likely to be interrupted. */
enum copy_class { COPY_UNKNOWN, COPY_USUAL, COPY_LARGE, COPY_HUGE };

struct waiting_sample {
    uint64_t time_ns, weight;
    uint16_t metric;
    enum copy_class class;
    bool was_skipped;
    struct sampled_stack stack; /* with frames of its own */
};

struct stand_in {
    struct profile_sample sample;
    enum copy_class class;
};

static enum copy_class class_of(const struct hold *hold)
{
    if (!hold->size)
        return COPY_UNKNOWN;
    return hold->size < LARGE_COPY ? COPY_USUAL : hold->size < HUGE_COPY ? COPY_LARGE : COPY_HUGE;
}

static bool may_stand_in(const struct stand_in *stand_in, const struct waiting_sample *sample)
{
    uint64_t time_ns = stand_in->sample.time_ns;
    return sample->metric == stand_in->sample.metric &&
           (sample->class == stand_in->class || sample->class == COPY_UNKNOWN) &&
           MAX(time_ns, sample->time_ns) - MIN(time_ns, sample->time_ns) < farthest_ns;
}

/* For a sample that no later one will stand in for. An earlier one may. */
static void log_alone(struct stand_ins *stand_ins, const struct waiting_sample *sample)
{
    const struct stand_in *found = NULL;
    VECTOR_EACH(stand_in, &stand_ins->recent)
        if (may_stand_in(stand_in, sample))
            found = stand_in;
    struct profile_sample logged =
        found ? found->sample : sample_log_place(stand_ins->log, &sample->stack);
    logged.time_ns = sample->time_ns;
    logged.weight = sample->weight;
    logged.metric = sample->metric;
    sample_log_put(stand_ins->log, stand_ins->thread, logged);
    free((void *)sample->stack.frames);
}

static void log_before(struct stand_ins *stand_ins, uint64_t time_ns)
{
    size_t kept = 0;
    VECTOR_EACH(sample, &stand_ins->waiting) {
        if (sample->time_ns < time_ns)
            log_alone(stand_ins, sample);
        else
            stand_ins->waiting.items[kept++] = *sample;
    }
    stand_ins->waiting.count = kept;
}

void stand_ins_review(struct stand_ins *stand_ins, uint64_t now_ns)
{
    log_before(stand_ins, now_ns - MIN(farthest_ns, now_ns));
}

void stand_ins_flush(struct stand_ins *stand_ins)
{
    log_before(stand_ins, UINT64_MAX);
    stand_ins->recent.count = 0;
}

void stand_ins_deinit(struct stand_ins *stand_ins)
{
    stand_ins_flush(stand_ins);
    vector_deinit(&stand_ins->waiting);
    vector_deinit(&stand_ins->recent);
}

void stand_ins_add(struct stand_ins *stand_ins, const struct event *sample,
                   const struct sampled_stack *stack)
{
    size_t failures = 0;
    VECTOR_EACH(earlier, &stand_ins->waiting)
        failures += !earlier->was_skipped;
    if (failures >= MOST_FAILURES_IN_A_ROW) {
        stand_ins->recent.count = 0;
        stand_ins_flush(stand_ins);
    }
    struct waiting_sample added = {sample->time_ns, sample->capture.weight, sample->capture.metric,
                                   .stack = *stack};
    size_t size = stack->count * sizeof *stack->frames;
    added.stack.frames = memcpy(xmalloc(size), stack->frames, size);
    vector_push(&stand_ins->waiting, added);
}

/* NULL if it has been logged meanwhile. */
static struct waiting_sample *sample_of(const struct stand_ins *stand_ins)
{
    return stand_ins->waiting.count ? vector_last(&stand_ins->waiting) : NULL;
}

void stand_ins_take_miss(struct stand_ins *stand_ins, const struct hold *hold)
{
    struct waiting_sample *sample = sample_of(stand_ins);
    if (!sample)
        return;
    sample->class = class_of(hold);
    sample->was_skipped = hold->outcome == HOLD_SKIPPED;
}

void stand_ins_give_up(struct stand_ins *stand_ins, const char *reason)
{
    struct waiting_sample *sample = sample_of(stand_ins);
    if (!sample)
        return;
    sample->stack.reason = reason;
    sample_log_add(stand_ins->log, stand_ins->thread, sample->time_ns, &sample->stack,
                   sample->metric, sample->weight);
    free((void *)sample->stack.frames);
    stand_ins->waiting.count--;
}

static bool agree(const struct sampled_stack *a, const struct sampled_stack *b)
{
    for (size_t i = 0; i < MIN(a->count, b->count); i++)
        if (a->frames[i].link_address != b->frames[i].link_address ||
            a->frames[i].image != b->frames[i].image)
            return false;
    return true;
}

/* Returns the weight of the samples that it stands in for, which wait no longer. */
static uint64_t take_weight(struct stand_ins *stand_ins, const struct stand_in *stand_in)
{
    uint64_t weight = 0;
    size_t kept = 0;
    VECTOR_EACH(sample, &stand_ins->waiting) {
        if (may_stand_in(stand_in, sample)) {
            weight += sample->weight;
            free((void *)sample->stack.frames);
        } else {
            stand_ins->waiting.items[kept++] = *sample;
        }
    }
    stand_ins->waiting.count = kept;
    return weight;
}

static void remember(struct stand_ins *stand_ins, const struct stand_in *latest)
{
    VECTOR_EACH(stand_in, &stand_ins->recent) {
        if (stand_in->sample.metric == latest->sample.metric && stand_in->class == latest->class) {
            *stand_in = *latest;
            return;
        }
    }
    vector_push(&stand_ins->recent, *latest);
}

bool stand_ins_take_stack(struct stand_ins *stand_ins, const struct hold *hold,
                          const struct sampled_stack *stack)
{
    stand_ins_take_miss(stand_ins, hold);
    const struct waiting_sample *own = sample_of(stand_ins);
    if (!own || !agree(&own->stack, stack))
        return false;
    struct stand_in stand_in = {sample_log_place(stand_ins->log, stack), own->class};
    stand_in.sample.time_ns = own->time_ns;
    stand_in.sample.metric = own->metric;
    stand_in.sample.weight = take_weight(stand_ins, &stand_in);
    sample_log_put(stand_ins->log, stand_ins->thread, stand_in.sample);
    remember(stand_ins, &stand_in);
    return true;
}
