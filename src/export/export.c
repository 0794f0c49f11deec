#include "export/export.h"

#include "analysis/load.h"
#include "analysis/redact.h"
#include "analysis/words/phrase.h"
#include "base/output.h"
#include "export/formats/formats.h"
#include "profile/writer.h"

const struct file_kind export_page_kind = {
    "page", FILE_MAGIC("<!doctype html>"),
    "<meta name=\"color-scheme\" content=\"light dark\" />\n    <title>backstay</title>",
    .usual_name = "backstay.html"};

static const struct export_format formats[] = {
    {"callgrind", export_callgrind},
    {"chrome", export_chrome, PROFILE_WITH_TIMELINE, .needs_timeline = true},
    {"firefox", export_firefox, PROFILE_WITH_TIMELINE},
    {"folded", export_folded},
    {"html", export_html, .is_private = true, .frames = FRAMES_MIXED},
    {"pprof", export_pprof, .is_binary = true},
    {"speedscope", export_speedscope, PROFILE_WITH_TIMELINE},
    {"svg", export_svg, .frames = FRAMES_MIXED},
};

struct error *export_find_format(const char *name, const struct export_format **format)
{
    AUTO_FREE char *known = NULL;
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        *format = &formats[i];
        if (strcasecmp(formats[i].name, name) == 0)
            return NULL;
        phrase_add(&known, ", ", "%s", formats[i].name);
    }
    return error_advise(error_new("unknown format '%s'", name), "the formats are %s", known);
}

/* gzip's header as libdeflate writes it: without a name, a time or an operating system. */
static bool is_pprof(const struct file_start *start)
{
    static const struct file_kind gzip = {"", FILE_MAGIC("\x1f\x8b\x08\0\0\0\0\0")};
    enum { SYSTEM_OFFSET = 9 };
    return file_start_is(start, &gzip) && start->size > SYSTEM_OFFSET &&
           (uint8_t)start->bytes[SYSTEM_OFFSET] == UINT8_MAX;
}

struct error *export_check_path(const char *path)
{
    static const struct file_kind script = {"script", FILE_MAGIC("#!")};
    if (!path)
        return NULL;
    TRY(file_kind_protect(&profile_file_kind, path));
    TRY(file_kind_protect(&script, path));
    struct file_start start;
    TRY(file_start_read(&start, path));
    if (memchr(start.bytes, '\0', start.size) && !is_pprof(&start))
        return error_advise(error_new("will not replace %s: it is a binary file", path),
                            "choose another name");
    return NULL;
}

struct error *export_write(const struct export_format *format, const struct export_source *source,
                           const char *path)
{
    const struct profile *profile = selection_recorded(source->selection);
    const struct profile_metric *metric = selection_metric(source->selection);
    if (format->needs_timeline && metric_is_of_calls(metric) && !profile->timeline.count &&
        !profile->tracing.slower_than_ns)
        return error_advise(
            error_new("the %s format needs a timeline, and this trace has none", format->name),
            "make one with 'backstay trace --timeline' on a program built with "
            "-finstrument-functions, or with --patch");
    if (format->needs_timeline && !metric_is_of_calls(metric) && metric->method != METHOD_SAMPLED &&
        metric->times != TIMES_SPAN)
        return error_advise(
            error_new("the %s format needs the time of each call, and %s has only sums",
                      format->name, metric->name),
            "choose another --metric, such as samples");
    AUTO(output_deinit) struct output output = {0};
    TRY(output_open(&output, path, format->is_private ? OUTPUT_PRIVATE : DEFFILEMODE));
    if (format->is_binary && isatty(fileno(output.stream)))
        return error_advise(error_new("the %s format is not text", format->name), "give -o OUT");
    TRY(format->write(output.stream, source));
    return output_commit(&output);
}

struct error *export_page(const char *profile_path, bool keeps_arguments,
                          struct export_source source, FILE *stream)
{
    static const struct filter everything = {.frames = FRAMES_MIXED};
    AUTO(profile_deinit) struct profile profile = {0};
    TRY(profile_load(&profile, profile_path, PROFILE_WITHOUT_TIMELINE));
    redact_kernel_addresses(&profile);
    if (!keeps_arguments)
        redact_arguments(&profile);
    AUTO(selection_deinit) struct selection selection = {0};
    TRY(selection_init(&selection, &profile, &everything));
    source.selection = &selection;
    return export_html(stream, &source);
}
