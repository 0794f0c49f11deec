#include "analysis/selection.h"

#include <fnmatch.h>
#include <inttypes.h>

#include "analysis/near_names.h"
#include "base/text.h"

/* Something that a pattern can name. */
struct candidate {
    const char *name;
    const uint32_t *id; /* or NULL */
};

static size_t candidate_count(const struct profile *profile, enum filter_kind kind)
{
    return kind == FILTER_FUNCTION ? profile->functions.count : profile->threads.count;
}

static struct candidate candidate_at(const struct profile *profile, enum filter_kind kind, size_t i)
{
    if (kind == FILTER_FUNCTION)
        return (struct candidate){profile->functions.items[i].name};
    const struct profile_thread *thread = &profile->threads.items[i];
    return kind == FILTER_PROCESS ? (struct candidate){thread->process_name, &thread->pid}
                                  : (struct candidate){thread->name, &thread->tid};
}

static bool is_named(struct candidate candidate, const char *pattern)
{
    char id[sizeof "4294967295"];
    if (candidate.id && sprintf(id, "%" PRIu32, *candidate.id) && strcmp(id, pattern) == 0)
        return true;
    /* A user can only copy the name as it was shown. */
    AUTO_FREE char *shown = text_printable(candidate.name);
    return strcmp(candidate.name, pattern) == 0 || strcmp(shown, pattern) == 0;
}

static bool fits_wildcard(struct candidate candidate, const char *pattern)
{
    return fnmatch(pattern, candidate.name, 0) == 0;
}

/* Returns whether the test chose any. */
static bool mark(struct selection *selection, enum filter_kind kind, const char *pattern,
                 bool (*test)(struct candidate, const char *))
{
    bool found = false;
    for (size_t i = 0; i < candidate_count(selection->profile, kind); i++)
        if (test(candidate_at(selection->profile, kind, i), pattern))
            found = selection->matches[kind][i] = true;
    return found;
}

static struct error *nothing_matches(const char *what, const struct near_names *near)
{
    AUTO_FREE char *names = near_names_text(near);
    struct error *error = error_new("no %s in the profile matches '%s'", what, near->wanted);
    return near->count ? error_advise(error, "nearest: %s", names) : error;
}

static struct error *match(struct selection *selection, enum filter_kind kind, const char *pattern)
{
    size_t count = candidate_count(selection->profile, kind);
    if (!selection->matches[kind])
        selection->matches[kind] = xcalloc(count, sizeof(bool));
    if (mark(selection, kind, pattern, is_named) || mark(selection, kind, pattern, fits_wildcard))
        return NULL;
    struct near_names near = {.wanted = pattern};
    for (size_t i = 0; i < count; i++)
        near_names_offer(&near, candidate_at(selection->profile, kind, i).name);
    return nothing_matches(filter_kind_name(kind), &near);
}

static struct error *choose_metric(struct selection *selection, const char *name)
{
    struct near_names near = {.wanted = name};
    VECTOR_EACH(metric, &selection->profile->metrics) {
        selection->metric = metric - selection->profile->metrics.items;
        if (!name || strcasecmp(metric->name, name) == 0)
            return NULL;
        near_names_offer(&near, metric->name);
    }
    if (selection->profile->tracing.hooks && strcasecmp(name, metric_call_time.name) == 0)
        return error_advise(error_new("this trace has no time"),
                            "for that, build with -finstrument-functions and trace without "
                            "--counts, or use 'backstay record'");
    return nothing_matches("metric", &near);
}

/* Which nodes have one of the functions in their stack. */
static bool *nodes_under(const struct profile *profile, const bool *functions)
{
    bool *under = xcalloc(profile->nodes.count, sizeof *under);
    for (size_t i = 0; i < profile->nodes.count; i++) {
        const struct profile_node *node = &profile->nodes.items[i];
        const struct profile_frame *frame = &profile->frames.items[node->frame];
        under[i] = node->parent != PROFILE_NO_NODE && under[node->parent];
        for (uint32_t line = 0; line < frame->line_count && !under[i]; line++)
            under[i] = functions[profile->lines.items[frame->first_line + line].function];
    }
    return under;
}

struct error *selection_init(struct selection *selection, const struct profile *profile,
                             const struct filter *filter)
{
    *selection = (struct selection){.profile = profile, .filter = filter};
    TRY(choose_metric(selection, filter->metric));
    for (enum filter_kind kind = 0; kind < FILTER_KINDS; kind++)
        VECTOR_EACH(pattern, &filter->patterns[kind])
            TRY(match(selection, kind, *pattern));
    if (selection->matches[FILTER_FUNCTION])
        selection->keeps_node = nodes_under(profile, selection->matches[FILTER_FUNCTION]);
    *selection = selection_with_metric(selection, selection->metric);
    return NULL;
}

struct selection selection_with_metric(const struct selection *selection, uint16_t metric)
{
    struct selection view = *selection;
    view.metric = metric;
    view.metric_weight = 0;
    VECTOR_EACH(sample, &selection->profile->samples)
        view.metric_weight += sample->metric == metric ? sample->weight : 0;
    return view;
}

void selection_deinit(struct selection *selection)
{
    for (enum filter_kind kind = 0; kind < FILTER_KINDS; kind++)
        free(selection->matches[kind]);
    free(selection->keeps_node);
}

const char *filter_kind_name(enum filter_kind kind)
{
    static const char *const names[FILTER_KINDS] = {
        [FILTER_PROCESS] = "process",
        [FILTER_THREAD] = "thread",
        [FILTER_FUNCTION] = "function",
    };
    return names[kind];
}

void filter_deinit(struct filter *filter)
{
    for (enum filter_kind kind = 0; kind < FILTER_KINDS; kind++)
        vector_deinit(&filter->patterns[kind]);
}
