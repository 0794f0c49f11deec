#include "trace/filter.h"

#include <fnmatch.h>

#include "base/text.h"

void trace_filter_deinit(struct trace_filter *filter)
{
    vector_deinit(&filter->functions.only);
    vector_deinit(&filter->functions.skipped);
    vector_deinit(&filter->libraries.only);
    vector_deinit(&filter->libraries.skipped);
}

bool trace_filter_has_patterns(const struct trace_filter *filter)
{
    return filter->functions.only.count || filter->functions.skipped.count ||
           filter->libraries.only.count || filter->libraries.skipped.count;
}

/* A name such as operator[] is no pattern for itself. */
static bool matches(const char *pattern, const char *name, const char *path)
{
    const char *text = strchr(pattern, '/') ? path : name;
    return strcmp(pattern, text) == 0 || fnmatch(pattern, text, 0) == 0;
}

static bool allow(const struct trace_patterns *patterns, const char *name, const char *path)
{
    VECTOR_EACH(pattern, &patterns->skipped)
        if (matches(*pattern, name, path))
            return false;
    VECTOR_EACH(pattern, &patterns->only)
        if (matches(*pattern, name, path))
            return true;
    return !patterns->only.count;
}

bool trace_filter_keeps(const struct trace_filter *filter, const char *function, const char *path)
{
    return allow(&filter->libraries, text_base_name(path), path) &&
           allow(&filter->functions, function, function);
}
