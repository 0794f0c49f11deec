#include "record/stand_ins.h"

#include <limits.h>

#include "base/clock.h"

/* On a busy machine, the proof can doubt the scheduler for a few dozen samples. */
enum { MOST_FAILURES_IN_A_ROW = 64, FARTHEST_SIZE_STEPS = 4, UNLIKE = INT_MAX };

static const uint64_t farthest_ns = SECOND;

/* What the success of a hold depends on. */
struct hold_kind {
    bool in_kernel;
    int size_step; /* two to a doubling; 0 if the size is not known */
};

struct waiting_sample {
    uint64_t time_ns, weight;
    uint16_t metric;
    enum { AWAITS_HOLD, WAS_SKIPPED, WAS_TRIED } state;
    struct hold_kind kind;      /* of the hold that was tried for it, or in its place */
    struct sampled_stack stack; /* with frames of its own */
};

struct stand_in {
    struct profile_sample sample;
    struct hold_kind kind;
};

static int size_step_of(uint64_t size)
{
    return size ? 64 - __builtin_clzll(size * size) : 0;
}

/* 0 if it is as good a stand-in as can be. */
static int distance(const struct stand_in *stand_in, const struct waiting_sample *sample)
{
    uint64_t time_ns = stand_in->sample.time_ns;
    if (sample->metric != stand_in->sample.metric ||
        MAX(time_ns, sample->time_ns) - MIN(time_ns, sample->time_ns) >= farthest_ns)
        return UNLIKE;
    if (sample->state == WAS_SKIPPED)
        return 0;
    if (sample->kind.in_kernel != stand_in->kind.in_kernel)
        return UNLIKE;
    return sample->kind.size_step ? abs(sample->kind.size_step - stand_in->kind.size_step) : 0;
}

/* For a sample that no later one will stand in for. An earlier one may. */
static void log_alone(struct stand_ins *stand_ins, const struct waiting_sample *sample)
{
    const struct stand_in *found = NULL;
    VECTOR_EACH(stand_in, &stand_ins->recent)
        if (distance(stand_in, sample) <= (found ? distance(found, sample) : FARTHEST_SIZE_STEPS))
            found = stand_in;
    struct profile_sample logged =
        found ? found->sample : log_place(stand_ins->log, &sample->stack);
    logged.time_ns = sample->time_ns;
    logged.weight = sample->weight;
    logged.metric = sample->metric;
    log_put(stand_ins->log, stand_ins->thread, logged);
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
                   const struct sampled_stack *stack, bool is_simultaneous)
{
    VECTOR_EACH(earlier, &stand_ins->waiting)
        if (earlier->state == AWAITS_HOLD && !is_simultaneous)
            earlier->state = WAS_TRIED; /* its reader came too late */
    stand_ins->tries += !is_simultaneous;
    if (stand_ins->tries > MOST_FAILURES_IN_A_ROW) {
        stand_ins->recent.count = 0;
        stand_ins->tries = 1;
        stand_ins_flush(stand_ins);
    }
    const struct capture *capture = &sample->capture;
    struct waiting_sample added = {sample->time_ns, capture->weight,      capture->metric,
                                   AWAITS_HOLD,     {capture->in_kernel}, *stack};
    added.stack.frames = xcopy(stack->frames, stack->count * sizeof *stack->frames);
    vector_push(&stand_ins->waiting, added);
}

/* NULL once all have had their hold, or have been logged. They are the last ones. */
static struct waiting_sample *next_awaiting(const struct stand_ins *stand_ins)
{
    VECTOR_EACH(sample, &stand_ins->waiting)
        if (sample->state == AWAITS_HOLD)
            return sample;
    return NULL;
}

static void note_try(struct stand_ins *stand_ins, struct waiting_sample *tried,
                     const struct hold *hold)
{
    tried->state = WAS_TRIED;
    tried->kind.size_step = size_step_of(hold->size);
    VECTOR_EACH(sample, &stand_ins->waiting) {
        if (sample->state == WAS_SKIPPED && sample->metric == tried->metric) {
            sample->state = WAS_TRIED;
            sample->kind = tried->kind;
        }
    }
}

void stand_ins_take_miss(struct stand_ins *stand_ins, const struct hold *hold)
{
    stand_ins->tries -= hold->outcome == HOLD_SKIPPED && stand_ins->tries;
    for (struct waiting_sample *sample; (sample = next_awaiting(stand_ins));) {
        if (hold->outcome == HOLD_SKIPPED)
            sample->state = WAS_SKIPPED;
        else
            note_try(stand_ins, sample, hold);
    }
}

void stand_ins_give_up(struct stand_ins *stand_ins, enum ending ending)
{
    while (next_awaiting(stand_ins)) {
        struct waiting_sample *sample = &stand_ins->waiting.items[--stand_ins->waiting.count];
        sample->stack.ending = ending;
        log_sample(stand_ins->log, stand_ins->thread, sample->time_ns, &sample->stack,
                   sample->metric, sample->weight);
        free((void *)sample->stack.frames);
    }
}

static const struct walk_frame *skip_runtime_frames(const struct walk_frame *at,
                                                    const struct walk_frame *end)
{
    while (at < end && at->image == IMAGE_LANGUAGES)
        at++;
    return at;
}

/* In their native frames, as far as both go. */
static bool agree(const struct sampled_stack *one, const struct sampled_stack *other)
{
    const struct walk_frame *a = one->frames, *a_end = a + one->count;
    const struct walk_frame *b = other->frames, *b_end = b + other->count;
    for (;
         (a = skip_runtime_frames(a, a_end)) < a_end && (b = skip_runtime_frames(b, b_end)) < b_end;
         a++, b++)
        if (a->link_address != b->link_address || a->image != b->image)
            return false;
    return true;
}

/* Returns the weight of the samples that it stands in for, which wait no longer. */
static uint64_t take_weight(struct stand_ins *stand_ins, const struct stand_in *stand_in)
{
    uint64_t weight = 0;
    size_t kept = 0;
    VECTOR_EACH(sample, &stand_ins->waiting) {
        if (sample->state != AWAITS_HOLD && distance(stand_in, sample) == 0) {
            weight += sample->weight;
            free((void *)sample->stack.frames);
        } else {
            stand_ins->waiting.items[kept++] = *sample;
        }
    }
    stand_ins->waiting.count = kept;
    return weight;
}

/* The list stays in the order of time. */
static void remember(struct stand_ins *stand_ins, const struct stand_in *latest)
{
    vector_keep_if(old, &stand_ins->recent,
                   old->sample.metric != latest->sample.metric ||
                       old->kind.in_kernel != latest->kind.in_kernel ||
                       old->kind.size_step != latest->kind.size_step);
    vector_push(&stand_ins->recent, *latest);
}

bool stand_ins_take_stack(struct stand_ins *stand_ins, const struct hold *hold,
                          const struct sampled_stack *stack)
{
    if (!next_awaiting(stand_ins) || !agree(&vector_last(&stand_ins->waiting)->stack, stack)) {
        stand_ins_take_miss(stand_ins, hold);
        return false;
    }
    struct profile_sample placed = log_place(stand_ins->log, stack);
    for (struct waiting_sample *own; (own = next_awaiting(stand_ins));) {
        note_try(stand_ins, own, hold);
        struct stand_in stand_in = {placed, own->kind};
        stand_in.sample.time_ns = own->time_ns;
        stand_in.sample.metric = own->metric;
        stand_in.sample.weight = take_weight(stand_ins, &stand_in);
        log_put(stand_ins->log, stand_ins->thread, stand_in.sample);
        remember(stand_ins, &stand_in);
    }
    stand_ins->tries = 0;
    return true;
}
