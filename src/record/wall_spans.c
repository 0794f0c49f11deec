#include "record/wall_spans.h"

#include "base/clock.h"
#include "base/sort.h"

enum {
    SPANS_IN_A_TIMELINE =
        100, /* long stretches are cut up, so that a range of time gets its part */
    LEAST_PERIODS_IN_A_PART = 16,
    MOST_STRETCHES_IN_A_BLUR = 8,
    MOST_PERIODS_FOR_A_FOUND_SLEEP = 64, /* of missed sleeps before it, and again after it */
    MOST_PERIODS_OF_CREDIT = 16,
    MOST_STRETCHES = 4096, /* in one list */
    MOST_CLASSES = 1024,   /* of short sleeps, before they are logged and start anew */
};

/* Stretches move within this time if there are many, or the profile would grow with each switch. */
static const uint64_t blur_ns = MILLISECOND;

/* A look finds a short sleep with a chance that grows with its length. So those that are found are
 * a fair sample of the time of their class. */
struct sleep_class {
    struct stretches missed;
    struct wall_stack found; /* the latest */
    uint64_t credit_ns;      /* for which that may still stand */
};

static const char *const states[] = {[STRETCH_RUN] = "[running]",
                                     [STRETCH_WAIT] = WALL_WAITING_STATE,
                                     [STRETCH_SLEEP] = "[sleeping]"};

static uint64_t end_of(const struct stretch *stretch)
{
    return stretch->start_ns + stretch->ns;
}

static uint64_t counted_ns(const struct stretch *stretch)
{
    return stretch->kind == STRETCH_WAIT && !stretch->class ? 0 : stretch->ns;
}

static void append(struct stretches *list, struct stretch stretch)
{
    struct stretch *last = list->all.count ? vector_last(&list->all) : NULL;
    list->ns += counted_ns(&stretch);
    if (last && last->kind == stretch.kind && last->class == stretch.class &&
        end_of(last) == stretch.start_ns)
        last->ns += stretch.ns;
    else
        vector_push(&list->all, stretch);
}

/* Cuts a stretch in two, of which the first is so long. */
static void split(struct stretches *list, size_t index, uint64_t ns)
{
    vector_reserve(&list->all, 1);
    struct stretch *first = &list->all.items[index];
    memmove(first + 1, first, (list->all.count++ - index) * sizeof *first);
    first[0].ns = ns;
    first[1].start_ns += ns;
    first[1].ns -= ns;
}

static void drop(struct stretches *list, size_t from, size_t to)
{
    if (from == to)
        return;
    struct stretch *items = list->all.items;
    for (size_t i = from; i < to; i++)
        list->ns -= counted_ns(&items[i]);
    memmove(items + from, items + to, (list->all.count - to) * sizeof *items);
    list->all.count -= to - from;
}

struct wall_stack wall_stack_under(const struct wall_metric *metric, struct profile_sample stack,
                                   const char *state)
{
    uint32_t frame = log_label(metric->log, LABEL_STATE, state);
    return (struct wall_stack){profile_write_node(metric->log->writer, stack.node, frame),
                               stack.ending, true};
}

static void log_stretch(struct wall_spans *spans, struct stretch stretch, struct wall_stack stack)
{
    const struct wall_metric *metric = spans->metric;
    uint64_t end_ns = end_of(&stretch), age_ns = end_ns - MIN(metric->log->start_ns, end_ns);
    uint64_t longest_ns =
        MAX(LEAST_PERIODS_IN_A_PART * metric->period_ns, age_ns / SPANS_IN_A_TIMELINE);
    for (uint64_t at_ns = stretch.start_ns; at_ns < end_ns; at_ns += longest_ns)
        log_put(metric->log, spans->thread,
                (struct profile_sample){at_ns, MIN(end_ns - at_ns, longest_ns), stack.node, 0,
                                        metric->number, stack.ending});
}

static void log_broken(struct wall_spans *spans, struct stretch stretch, enum ending ending)
{
    struct profile_sample nothing =
        log_place(spans->metric->log, &(struct sampled_stack){.ending = ending});
    log_stretch(spans, stretch, wall_stack_under(spans->metric, nothing, states[stretch.kind]));
}

/* For sleeps that no later one will stand for. */
static void give_up_missed(struct wall_spans *spans, struct sleep_class *class)
{
    VECTOR_EACH(sleep, &class->missed.all) {
        if (sleep->ns <= class->credit_ns)
            log_stretch(spans, *sleep, class->found);
        else
            log_broken(spans, *sleep, ENDING_WAIT_NOT_SEEN);
        class->credit_ns -= MIN(sleep->ns, class->credit_ns);
    }
    drop(&class->missed, 0, class->missed.all.count);
}

static void give_up_classes(struct wall_spans *spans)
{
    VECTOR_EACH(class, &spans->classes) {
        give_up_missed(spans, class);
        vector_deinit(&class->missed.all);
    }
    vector_deinit(&spans->classes);
    map_deinit(&spans->class_positions);
}

static struct sleep_class *class_of(struct wall_spans *spans, const struct stretch *sleep)
{
    if (spans->classes.count == MOST_CLASSES)
        give_up_classes(spans);
    uint32_t position = vector_intern(&spans->classes, &spans->class_positions, sleep->class,
                                      (struct sleep_class){0});
    return &spans->classes.items[position];
}

static void add_missed(struct wall_spans *spans, struct stretch sleep)
{
    struct sleep_class *class = class_of(spans, &sleep);
    append(&class->missed, sleep);
    if (class->missed.ns > MOST_PERIODS_FOR_A_FOUND_SLEEP * spans->metric->period_ns ||
        class->missed.all.count >= MOST_STRETCHES)
        give_up_missed(spans, class);
}

static void give_up_unsampled(struct wall_spans *spans, size_t from, size_t to, bool is_in_kernel)
{
    for (size_t i = from; i < to; i++) {
        struct stretch stretch = spans->unsampled.all.items[i];
        log_broken(spans, stretch,
                   is_in_kernel                   ? ENDING_RUN_NOT_SAMPLED
                   : stretch.kind == STRETCH_WAIT ? ENDING_WAIT_NOT_SEEN
                                                  : ENDING_RUN_BETWEEN_SAMPLES);
    }
    drop(&spans->unsampled, from, to);
}

/* Goes back from the stretch before `*end` over so much running time, or as much as there is.
 * Returns the first stretch of that, which it may have to split off; `*end` then moves along. */
static size_t reach_back(struct stretches *list, size_t *end, uint64_t ns)
{
    size_t first = *end;
    for (; first && ns; first--) {
        uint64_t run_ns = counted_ns(&list->all.items[first - 1]);
        if (run_ns > ns) {
            split(list, first - 1, run_ns - ns);
            ++*end;
            break;
        }
        ns -= run_ns;
    }
    return first;
}

static void give_up_all_but(struct wall_spans *spans, uint64_t periods)
{
    size_t end = spans->unsampled.all.count;
    size_t kept = reach_back(&spans->unsampled, &end, periods * spans->metric->period_ns);
    give_up_unsampled(spans, 0, kept, !spans->metric->sees_kernel);
}

static int compare_kinds(const void *left, const void *right)
{
    const struct stretch *a = left, *b = right;
    return COMPARE(a->kind, b->kind) ?: COMPARE(a->class, b->class);
}

/* Lays them out anew, so that those of a kind follow each other. */
static void blur(struct stretches *list)
{
    uint64_t at_ns = list->all.items[0].start_ns;
    vector_sort(&list->all, compare_kinds);
    VECTOR_EACH(stretch, &list->all) {
        stretch->start_ns = at_ns;
        at_ns += stretch->ns;
    }
}

static void pass_on_recent(struct wall_spans *spans)
{
    struct stretches *recent = &spans->recent;
    if (recent->all.count > MOST_STRETCHES_IN_A_BLUR)
        blur(recent);
    VECTOR_EACH(stretch, &recent->all) {
        if (stretch->class)
            add_missed(spans, *stretch);
        else
            append(&spans->unsampled, *stretch);
    }
    drop(recent, 0, recent->all.count);
    if (spans->unsampled.all.count < MOST_STRETCHES)
        return;
    give_up_all_but(spans, 1);
    if (spans->unsampled.all.count > MOST_STRETCHES / 2)
        give_up_unsampled(spans, 0, MOST_STRETCHES / 2, false);
}

void wall_spans_add(struct wall_spans *spans, struct stretch stretch)
{
    const struct stretches *recent = &spans->recent;
    if (recent->all.count && end_of(&stretch) - recent->all.items[0].start_ns > blur_ns)
        pass_on_recent(spans);
    append(&spans->recent, stretch);
}

void wall_spans_add_found(struct wall_spans *spans, struct stretch found, struct wall_stack stack)
{
    pass_on_recent(spans);
    struct sleep_class *class = class_of(spans, &found);
    class->found = stack;
    class->credit_ns = class->missed.ns;
    give_up_missed(spans, class);
    log_stretch(spans, found, stack);
    class->credit_ns = MOST_PERIODS_FOR_A_FOUND_SLEEP * spans->metric->period_ns;
}

/* The number of stretches before that time. One that spans it is split. */
static size_t count_before(struct stretches *list, uint64_t time_ns)
{
    size_t count = list->all.count;
    while (count && list->all.items[count - 1].start_ns >= time_ns)
        count--;
    if (count && end_of(&list->all.items[count - 1]) > time_ns)
        split(list, count - 1, time_ns - list->all.items[count - 1].start_ns);
    return count;
}

static uint64_t run_ns_of(const struct stretches *list, size_t from, size_t to)
{
    uint64_t ns = 0;
    for (size_t i = from; i < to; i++)
        ns += counted_ns(&list->all.items[i]);
    return ns;
}

/* Others take a thread's CPU wherever it runs, so the sample is a fair one of that too. */
static void give_to_sample(struct wall_spans *spans, size_t from, size_t to,
                           struct profile_sample sample)
{
    for (size_t i = from; i < to; i++) {
        struct stretch stretch = spans->unsampled.all.items[i];
        log_stretch(spans, stretch,
                    stretch.kind == STRETCH_WAIT
                        ? wall_stack_under(spans->metric, sample, states[STRETCH_WAIT])
                        : (struct wall_stack){sample.node, sample.ending, true});
    }
    drop(&spans->unsampled, from, to);
}

/* Samples come a little early or late, and each CPU times its own, so one gets all since the
 * previous sample if that is about its due. Much more means that the timer also fell due where no
 * sample could be taken. */
void wall_spans_take_sample(struct wall_spans *spans, struct profile_sample sample)
{
    pass_on_recent(spans);
    struct stretches *list = &spans->unsampled;
    uint64_t period_ns = spans->metric->period_ns;
    uint64_t due_ns = sample.weight * period_ns + spans->credit_ns;
    bool is_late = sample.time_ns < spans->open_ns;
    size_t first = count_before(list, MIN(spans->open_ns, sample.time_ns));
    size_t end = count_before(list, sample.time_ns);
    if (is_late || sample.weight > 1 || run_ns_of(list, first, end) > due_ns + period_ns / 2)
        first = reach_back(list, &end, due_ns);
    int64_t credit_ns = due_ns - run_ns_of(list, first, end);
    /* What is left of a first sample's period was before the sleep, and has been dealt with. */
    spans->credit_ns =
        MIN(credit_ns, spans->latest.weight ? MOST_PERIODS_OF_CREDIT * (int64_t)period_ns : 0);
    give_to_sample(spans, first, end, sample);
    if (is_late)
        return;
    spans->latest = sample;
    spans->open_ns = sample.time_ns;
}

/* No later sample will stand for what the thread has run since its latest. If that is too little
 * for one to have fallen due, nothing says that it was the kernel's. */
static void close_period(struct wall_spans *spans, uint64_t now_ns)
{
    pass_on_recent(spans);
    struct stretches *list = &spans->unsampled;
    size_t first = count_before(list, spans->open_ns), end = list->all.count;
    bool is_short = run_ns_of(list, first, end) < spans->metric->period_ns * 3 / 2;
    if (is_short && spans->latest.weight)
        give_to_sample(spans, first, end, spans->latest);
    else if (is_short)
        give_up_unsampled(spans, first, end, false);
    spans->latest.weight = spans->credit_ns = 0;
    spans->open_ns = now_ns;
}

void wall_spans_add_alone(struct wall_spans *spans, struct stretch stretch, struct wall_stack stack)
{
    close_period(spans, stretch.start_ns);
    if (stack.is_known)
        log_stretch(spans, stretch, stack);
    else
        log_broken(spans, stretch, ENDING_WAIT_NOT_SEEN);
}

void wall_spans_catch_up(struct wall_spans *spans, uint64_t open_periods)
{
    pass_on_recent(spans);
    if (spans->unsampled.ns > open_periods * spans->metric->period_ns)
        give_up_all_but(spans, open_periods);
}

void wall_spans_finish(struct wall_spans *spans)
{
    close_period(spans, UINT64_MAX);
    give_up_unsampled(spans, 0, spans->unsampled.all.count, !spans->metric->sees_kernel);
    give_up_classes(spans);
    vector_deinit(&spans->recent.all);
    vector_deinit(&spans->unsampled.all);
    *spans = (struct wall_spans){spans->metric, spans->thread};
}
