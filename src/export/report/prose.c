#include "export/report/prose.h"

#include "analysis/words/figures.h"
#include "base/text.h"
#include "export/columns.h"
#include "export/report/table.h"

enum { MAX_PROSE_COLUMNS = 100, MAX_CAVEAT_LINES = 3 };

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

static const char *style_of(const struct caveat *caveat)
{
    return caveat->is_warning ? STYLE_WARNING : "";
}

static const char *mark_of(const struct caveat *caveat)
{
    return caveat->is_warning ? "! " : "- ";
}

static void write_in_full(const struct prose *prose, const struct caveat *caveats, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct caveat *caveat = &caveats[i];
        prose_paragraph(prose, style_of(caveat), mark_of(caveat), caveat->text);
        for (const char *const *place = caveat->places; *place; place++)
            prose_line(prose, "", "  ", *place);
        if (caveat->is_warning && *caveat->remedy)
            prose_paragraph(prose, "", "  ", caveat->remedy);
    }
}

static bool fits_in_full(const struct prose *prose, const struct caveat *caveats, size_t count)
{
    if (count > MAX_CAVEAT_LINES)
        return false;
    AUTO_FREE char *text = NULL;
    size_t size = 0, lines = 0;
    FILE *trial = memory_check(open_memstream(&text, &size));
    write_in_full(&(struct prose){trial, prose->layout}, caveats, count);
    fclose(trial);
    for (size_t i = 0; i < size; i++)
        lines += text[i] == '\n';
    return lines <= MAX_CAVEAT_LINES;
}

/* A caveat says first what matters most, so it is its end that gives way. */
static void write_in_one_line(const struct prose *prose, const struct caveat *caveat)
{
    size_t room = prose->layout->width ? prose->layout->width - strlen(mark_of(caveat)) : SIZE_MAX;
    bool is_cut = columns_of(caveat->text) > room;
    size_t size = is_cut ? columns_size(caveat->text, room - 1) : strlen(caveat->text);
    AUTO_FREE char *text = xformat("%.*s%s", (int)size, caveat->text, is_cut ? "…" : "");
    prose_line(prose, style_of(caveat), mark_of(caveat), text);
}

static void write_in_brief(const struct prose *prose, const struct caveat *caveats, size_t count)
{
    size_t shown = 0, hidden_warnings = 0;
    for (size_t i = 0; i < count; i++) {
        if (caveats[i].is_warning && shown < MAX_CAVEAT_LINES - 1) {
            write_in_one_line(prose, &caveats[i]);
            shown++;
        } else {
            hidden_warnings += caveats[i].is_warning;
        }
    }
    for (size_t i = 0; i < count && shown < MAX_CAVEAT_LINES - 1; i++) {
        if (!caveats[i].is_warning) {
            write_in_one_line(prose, &caveats[i]);
            shown++;
        }
    }
    AUTO_FREE char *more = xformat("And %s more: see --caveats.", figure_count(count - shown).text);
    prose_line(prose, hidden_warnings ? STYLE_WARNING : STYLE_FAINT, hidden_warnings ? "! " : "  ",
               count > shown ? more : "For the details, see --caveats.");
}

void prose_caveats(const struct prose *prose, const struct caveat *caveats, size_t count)
{
    if (prose->layout->shows_all_caveats || fits_in_full(prose, caveats, count))
        write_in_full(prose, caveats, count);
    else
        write_in_brief(prose, caveats, count);
}

const char *prose_subject_heading(const struct selection *selection)
{
    static const char *const headings[GROUPINGS] = {
        [GROUP_BY_FUNCTION] = "Function", [GROUP_BY_LINE] = "Line", [GROUP_BY_BINARY] = "Binary"};
    return headings[selection->filter->grouping];
}

const char *prose_place_heading(const struct selection *selection)
{
    if (selection->filter->grouping == GROUP_BY_BINARY)
        return "";
    return folding_applies(selection->profile) ? "File" : "Binary";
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
    if (*overview->usage)
        prose_paragraph(prose, "", "", overview->usage);
    bool is_whole = overview->trust.whole_weight == overview->trust.weight &&
                    overview->selection->profile->is_finished;
    if (*overview->wholeness)
        prose_paragraph(prose, is_whole ? STYLE_GOOD : "", "", overview->wholeness);
    AUTO_VECTOR(struct caveat) others = {0};
    vector_append(&others, &overview->caveats.all);
    vector_keep_if(caveat, &others, !caveat->is_headline);
    fputs(others.count ? "\n" : "", prose->stream);
    prose_caveats(prose, others.items, others.count);
    fputs(*overview->filtering || *overview->folding ? "\n" : "", prose->stream);
    if (*overview->filtering)
        prose_paragraph(prose, "", "", overview->filtering);
    if (*overview->folding)
        prose_paragraph(prose, STYLE_FAINT, "", overview->folding);
}
