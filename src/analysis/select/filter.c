#include "analysis/select/filter.h"

#include <fnmatch.h>
#include <inttypes.h>

#include "analysis/words/near_names.h"
#include "base/text.h"

/* Something that a pattern can name. */
struct candidate {
    const char *name;
    const uint32_t *id;     /* or NULL */
    enum language language; /* whose tag may follow the name, as in folded stacks */
    bool is_path;           /* so its folders may be left out */
};

static size_t candidate_count(const struct profile *profile, enum filter_kind kind)
{
    if (kind == FILTER_PROCESS || kind == FILTER_THREAD)
        return profile->threads.count;
    return kind == FILTER_BINARY ? profile->binaries.count : profile->functions.count;
}

static struct candidate candidate_at(const struct profile *profile, enum filter_kind kind, size_t i)
{
    const struct profile_thread *threads = profile->threads.items;
    const struct profile_function *functions = profile->functions.items;
    const struct profile_binary *binaries = profile->binaries.items;
    switch (kind) {
    case FILTER_PROCESS:
        return (struct candidate){threads[i].process_name, &threads[i].pid};
    case FILTER_THREAD:
        return (struct candidate){threads[i].name, &threads[i].tid};
    case FILTER_BINARY:
        return (struct candidate){binaries[i].path, .is_path = true};
    default:
        return (struct candidate){functions[i].name, NULL,
                                  binary_source_language(&binaries[functions[i].binary])};
    }
}

/* Most names can be ruled out before they are made printable. */
static bool differs_in_plain_start(const char *name, const char *pattern)
{
    for (; *name >= ' ' && *name <= '~'; name++, pattern++)
        if (*name != *pattern)
            return true;
    return false;
}

static bool is_named(struct candidate candidate, const char *pattern)
{
    char id[sizeof "4294967295"];
    if (candidate.id && sprintf(id, "%" PRIu32, *candidate.id) && strcmp(id, pattern) == 0)
        return true;
    if (!candidate.is_path && differs_in_plain_start(candidate.name, pattern))
        return false;
    /* A user can only copy the name as it was shown. */
    AUTO_FREE char *shown = text_printable(candidate.name);
    if (strcmp(candidate.name, pattern) == 0 || strcmp(shown, pattern) == 0)
        return true;
    if (candidate.language) {
        AUTO_FREE char *tagged = xformat("%s_[%s]", shown, language_names[candidate.language].tag);
        return strcmp(tagged, pattern) == 0;
    }
    size_t size = strlen(shown), wanted = strlen(pattern);
    return candidate.is_path && size > wanted && shown[size - wanted - 1] == '/' &&
           strcmp(shown + size - wanted, pattern) == 0;
}

static bool fits_wildcard(struct candidate candidate, const char *pattern)
{
    return fnmatch(pattern, candidate.name, 0) == 0 ||
           (candidate.is_path && fnmatch(pattern, text_base_name(candidate.name), 0) == 0);
}

/* Returns whether the test chose any. */
static bool mark(const struct profile *profile, enum filter_kind kind, const char *pattern,
                 bool (*test)(struct candidate, const char *), bool *matches)
{
    bool found = false;
    for (size_t i = 0; i < candidate_count(profile, kind); i++)
        if (test(candidate_at(profile, kind, i), pattern))
            found = matches[i] = true;
    return found;
}

static struct error *nothing_matches(const char *what, const struct near_names *near)
{
    AUTO_FREE char *names = near_names_text(near);
    struct error *error = error_new("no %s in the profile matches '%s'", what, near->wanted);
    return near->count ? error_advise(error, "nearest: %s", names) : error;
}

struct error *filter_match(const struct profile *profile, enum filter_kind kind,
                           const char *pattern, bool **matches)
{
    size_t count = candidate_count(profile, kind);
    *matches = *matches ?: xcalloc(count, sizeof(bool));
    if (mark(profile, kind, pattern, is_named, *matches) ||
        mark(profile, kind, pattern, fits_wildcard, *matches))
        return NULL;
    struct near_names near = {.wanted = pattern};
    for (size_t i = 0; i < count; i++) {
        struct candidate each = candidate_at(profile, kind, i);
        near_names_offer(&near, each.is_path ? text_base_name(each.name) : each.name);
    }
    return nothing_matches(filter_kind_name(kind == FILTER_WITHOUT ? FILTER_FUNCTION : kind),
                           &near);
}

struct error *filter_find_metric(const struct filter *filter, const struct profile *profile,
                                 uint16_t *number)
{
    const char *name = filter->metric;
    struct near_names near = {.wanted = name};
    VECTOR_EACH(metric, &profile->metrics) {
        *number = metric - profile->metrics.items;
        if (!name || strcasecmp(metric->name, name) == 0)
            return NULL;
        near_names_offer(&near, metric->name);
    }
    if (profile->tracing.hooks && strcasecmp(name, metric_call_time.name) == 0)
        return error_advise(error_new("this trace has no time"),
                            "for that, build with -finstrument-functions and trace without "
                            "--counts, or use 'backstay record'");
    return nothing_matches("metric", &near);
}

bool filter_is_choosy(const struct filter *filter)
{
    for (enum filter_kind kind = 0; kind < FILTER_KINDS; kind++)
        if (filter->patterns[kind].count)
            return true;
    return filter_has_range(filter) || filter->hides_idle;
}

const char *filter_kind_name(enum filter_kind kind)
{
    static const char *const names[FILTER_KINDS] = {
        [FILTER_PROCESS] = "process", [FILTER_THREAD] = "thread",   [FILTER_FUNCTION] = "function",
        [FILTER_BINARY] = "binary",   [FILTER_WITHOUT] = "without",
    };
    return names[kind];
}

struct filter filter_copy(const struct filter *filter)
{
    struct filter copy = *filter;
    memset(copy.patterns, 0, sizeof copy.patterns);
    for (enum filter_kind kind = 0; kind < FILTER_KINDS; kind++)
        vector_append(&copy.patterns[kind], &filter->patterns[kind]);
    return copy;
}

void filter_deinit(struct filter *filter)
{
    for (enum filter_kind kind = 0; kind < FILTER_KINDS; kind++)
        vector_deinit(&filter->patterns[kind]);
}
