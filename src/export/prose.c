#include "export/prose.h"

#include "base/text.h"
#include "export/columns.h"
#include "export/table.h"

enum { MAX_PROSE_COLUMNS = 100 };

static void set_style(const struct prose *prose, const char *style)
{
    if (prose->layout->has_color)
        fputs(style, prose->stream);
}

void prose_paragraph(const struct prose *prose, const char *style, const char *lead,
                     const char *text)
{
    set_style(prose, style);
    fputs(lead, prose->stream);
    size_t width = MIN(prose->layout->width ?: MAX_PROSE_COLUMNS, MAX_PROSE_COLUMNS);
    columns_wrap(prose->stream, text, columns_of(lead), width);
    set_style(prose, *style ? STYLE_PLAIN : "");
}

void prose_format(const struct prose *prose, const char *style, const char *lead,
                  const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *raw = xvformat(format, arguments);
    va_end(arguments);
    AUTO_FREE char *text = text_printable(raw);
    prose_paragraph(prose, style, lead, text);
}

void prose_line(const struct prose *prose, const char *style, const char *lead, const char *text)
{
    size_t width = prose->layout->width;
    AUTO_FREE char *fitted = columns_shorten(text, width ? width - columns_of(lead) : SIZE_MAX);
    set_style(prose, style);
    fprintf(prose->stream, "%s%s", lead, fitted);
    set_style(prose, *style ? STYLE_PLAIN : "");
    fputc('\n', prose->stream);
}

void prose_overview(const struct prose *prose, const struct overview *overview)
{
    prose_line(prose, STYLE_BOLD, "", overview->command);
    VECTOR_EACH(caveat, &overview->caveats.all)
        if (caveat->is_headline)
            prose_paragraph(prose, caveat->is_warning ? STYLE_WARNING : "", "", caveat->text);
    prose_paragraph(prose, "", "", overview->recording);
    if (*overview->totals)
        prose_paragraph(prose, "", "", overview->totals);
    bool is_whole = overview->trust.whole_weight == overview->trust.weight &&
                    overview->selection->profile->is_finished;
    if (*overview->wholeness)
        prose_paragraph(prose, is_whole ? STYLE_GOOD : "", "", overview->wholeness);
    bool is_first = true;
    VECTOR_EACH(caveat, &overview->caveats.all) {
        if (caveat->is_headline)
            continue;
        fputs(is_first ? "\n" : "", prose->stream);
        is_first = false;
        prose_paragraph(prose, caveat->is_warning ? STYLE_WARNING : "",
                        caveat->is_warning ? "! " : "- ", caveat->text);
        for (const char *const *place = caveat->places; *place; place++)
            prose_line(prose, "", "  ", *place);
        if (caveat->is_warning && *caveat->remedy)
            prose_paragraph(prose, "", "  ", caveat->remedy);
    }
    if (*overview->filtering) {
        fputc('\n', prose->stream);
        prose_paragraph(prose, "", "", overview->filtering);
    }
}
