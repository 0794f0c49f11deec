#include "export/export.h"

#include "analysis/load.h"
#include "base/output.h"
#include "export/formats.h"

static const struct export_format formats[] = {
    {"callgrind", export_callgrind},
    {"chrome", export_chrome, PROFILE_WITH_TIMELINE, .needs_timeline = true},
    {"firefox", export_firefox, PROFILE_WITH_TIMELINE},
    {"folded", export_folded},
    {"html", export_html},
    {"pprof", export_pprof, .is_binary = true},
    {"speedscope", export_speedscope, PROFILE_WITH_TIMELINE},
    {"svg", export_svg},
};

struct error *export_find_format(const char *name, const struct export_format **format)
{
    AUTO_FREE char *known = NULL;
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        *format = &formats[i];
        if (strcasecmp(formats[i].name, name) == 0)
            return NULL;
        AUTO_FREE char *earlier = known;
        known = i ? xformat("%s, %s", earlier, formats[i].name) : xstrdup(formats[i].name);
    }
    return error_new("unknown format '%s'; the formats are %s", name, known);
}

struct error *export_write(const struct export_format *format, const struct export_source *source,
                           const char *path)
{
    const struct profile *profile = source->selection->profile;
    if (format->needs_timeline && profile->is_traced && !profile->timeline.count)
        return error_new(
            "the %s format needs a timeline, and this trace has none; make one with "
            "'backstay trace --timeline' on a program built with -finstrument-functions",
            format->name);
    const struct profile_metric *metric = &profile->metrics.items[source->selection->metric];
    if (format->needs_timeline && profile_metric_is_watched(metric))
        return error_new("the %s format needs the time of each call, and %s has only sums; choose "
                         "another --metric, such as samples",
                         format->name, metric->name);
    AUTO(output_deinit) struct output output = {0};
    TRY(output_open(&output, path, 0666));
    if (format->is_binary && isatty(fileno(output.stream)))
        return error_new("the %s format is not text; give -o OUT", format->name);
    TRY(format->write(output.stream, source));
    return output_commit(&output);
}

struct error *export_file(const char *profile_path, const char *format_name,
                          struct export_source source, const char *path)
{
    static const struct filter everything;
    const struct export_format *format;
    TRY(export_find_format(format_name, &format));
    AUTO(profile_deinit) struct profile profile = {0};
    TRY(profile_load(&profile, profile_path, format->parts));
    AUTO(selection_deinit) struct selection selection = {0};
    TRY(selection_init(&selection, &profile, &everything));
    source.selection = &selection;
    return export_write(format, &source, path);
}
