#include <inttypes.h>

#include "analysis/words/phrase.h"
#include "base/text.h"
#include "export/columns.h"
#include "export/report/annotate.h"
#include "export/report/prose.h"
#include "export/report/table.h"

enum {
    HOT_PERCENT = 5, /* of the function's total */
    HOTTEST_LINES = 5,
    UNFOLDED_ROWS = 120, /* a listing this short is shown whole */
    CONTEXT_ROWS = 4,    /* otherwise, this many on each side of a cost */
    FIGURE_COLUMNS = 7,
    COUNT_COLUMNS = 15,
    CALLS_COLUMNS = 13,
};

struct sheet {
    struct prose prose;
    const struct annotate_report *report;
    const struct annotation *annotation;
    bool has_call_sites; /* and so no costs but there: calls take the place of self cost */
    bool shows_counts;   /* for self costs, in place of shares, since they are exact */
};

static struct figure amount(const struct sheet *sheet, uint64_t weight)
{
    return figure_in_unit(weight, sheet->report->overview.unit);
}

static struct figure share(const struct sheet *sheet, uint64_t weight)
{
    return weight ? figure_percent(weight, sheet->annotation->cost.total) : (struct figure){""};
}

static bool has_cost(const struct cost *cost)
{
    return cost->total || cost->calls;
}

/* A row of a listing. The text is cut at the edge of the terminal. */
static void write_row(const struct sheet *sheet, const char *style, const char *mark,
                      const char *first, const char *second, const char *text)
{
    int first_columns = sheet->has_call_sites ? CALLS_COLUMNS
                        : sheet->shows_counts ? COUNT_COLUMNS
                                              : FIGURE_COLUMNS;
    AUTO_FREE char *row =
        xformat("%s %*s %*s  %s", mark, first_columns, first, FIGURE_COLUMNS, second, text);
    size_t width = sheet->prose.layout->width, size = strlen(row);
    while (size && row[size - 1] == ' ')
        row[--size] = '\0';
    bool is_cut = width && columns_of(row) > width;
    AUTO_FREE char *fitted = xformat("%.*s%s", (int)(is_cut ? columns_size(row, width - 1) : size),
                                     row, is_cut ? "…" : "");
    prose_line(&sheet->prose, style, "", fitted);
}

static struct figure first_figure(const struct sheet *sheet, const struct cost *cost)
{
    if (sheet->has_call_sites && cost->calls)
        return figure_count(cost->calls);
    return sheet->shows_counts && cost->self ? amount(sheet, cost->self) : share(sheet, cost->self);
}

static void write_costed(const struct sheet *sheet, const struct cost *cost, const char *text)
{
    bool is_hot = cost->total &&
                  (double)cost->total * 100 >= (double)sheet->annotation->cost.total * HOT_PERCENT;
    write_row(sheet, is_hot ? STYLE_HOT : "", is_hot ? "*" : " ", first_figure(sheet, cost).text,
              share(sheet, cost->total).text, text);
}

static void write_aside(const struct sheet *sheet, const char *text)
{
    write_row(sheet, STYLE_FAINT, " ", "", "", text);
}

static void write_heading(const struct sheet *sheet, const char *text)
{
    fputc('\n', sheet->prose.stream);
    write_row(sheet, STYLE_BOLD, " ", sheet->has_call_sites ? "Calls made" : "Self", "Total", text);
}

/* Which rows of a listing to show, given the cost of the first and the size of a row. The caller
 * frees the result. */
static bool *choose_rows(const struct sheet *sheet, const struct cost *first, size_t count,
                         size_t stride)
{
    bool *is_shown = xcalloc(count, sizeof *is_shown);
    if (sheet->report->options.shows_all || count <= UNFOLDED_ROWS)
        return memset(is_shown, true, count);
    for (size_t i = 0; i < count; i++) {
        size_t start = i - MIN(i, CONTEXT_ROWS), end = MIN(i + CONTEXT_ROWS + 1, count);
        if (has_cost((const struct cost *)((const char *)first + i * stride)))
            memset(is_shown + start, true, end - start);
    }
    return is_shown;
}

#define CHOOSE_ROWS(sheet, rows)                                                                   \
    choose_rows(sheet, &(rows)->items->cost, (rows)->count, sizeof *(rows)->items)

static void write_source(const struct sheet *sheet, const struct annotated_source *source)
{
    const char *path = *source->found_at ? source->found_at : source->path;
    AUTO_FREE char *heading = xformat("%6s  %s", "Line", *path ? path : "(no file)");
    write_heading(sheet, heading);
    AUTO_FREE bool *is_shown = CHOOSE_ROWS(sheet, &source->lines);
    uint32_t previous = 0;
    VECTOR_EACH(line, &source->lines) {
        if (!has_cost(&line->cost) && (!line->text || !is_shown[line - source->lines.items]))
            continue;
        if (line->text && previous && line->number > previous + 1)
            write_aside(sheet, "     …");
        previous = line->number;
        AUTO_FREE char *text = line->number
                                   ? xformat("%6" PRIu32 "  %s", line->number, line->text ?: "")
                                   : xformat("%6s  (code without a line)", "");
        write_costed(sheet, &line->cost, text);
    }
}

static int compare_line_number(const void *number, const void *line)
{
    return COMPARE(*(const uint32_t *)number, ((const struct annotated_line *)line)->number);
}

/* Of the instruction's line in the annotated function, without its indentation; or "". */
static const char *text_of_line(const struct annotation *annotation,
                                const struct annotated_instruction *instruction)
{
    const struct place *place = &instruction->places[instruction->depth];
    const struct annotated_source *source = &annotation->sources.items[instruction->source];
    if (source->path != place->file || !source->lines.count)
        return "";
    const struct annotated_line *line = bsearch(
        &place->line, source->lines.items, source->lines.count, sizeof *line, compare_line_number);
    return line && line->text ? line->text + strspn(line->text, " ") : "";
}

static bool shares_place(const struct annotated_instruction *a,
                         const struct annotated_instruction *b, uint32_t level)
{
    return a && level < a->place_count && a->places[level].function == b->places[level].function &&
           a->places[level].file == b->places[level].file &&
           a->places[level].line == b->places[level].line;
}

/* Says what is new about the place of an instruction: its line, and the calls inlined there. */
static void write_places(const struct sheet *sheet, const struct annotated_instruction *previous,
                         const struct annotated_instruction *instruction)
{
    uint32_t level = 0;
    while (level + 1 < instruction->place_count && shares_place(previous, instruction, level))
        level++;
    if (shares_place(previous, instruction, level) && previous->place_count == level + 1)
        return;
    for (; level < instruction->place_count; level++) {
        const struct place *place = &instruction->places[level];
        AUTO_FREE char *where =
            place->line ? xformat("%s:%" PRIu32, text_base_name(place->file), place->line)
                        : xstrdup("no line");
        AUTO_FREE char *text =
            level < instruction->depth ? xformat("inlined into %s at %s", place->function, where)
            : level == instruction->depth
                ? xformat("%s  %s", where, text_of_line(sheet->annotation, instruction))
                : xformat("%*sinlined %s, %s", 2 * (int)MIN(level - instruction->depth, 8), "",
                          place->function, where);
        if (place->line || instruction->place_count > 1 || (previous && previous->places->line))
            write_aside(sheet, text);
    }
}

static void write_instruction(const struct sheet *sheet,
                              const struct annotated_instruction *instruction, int digits)
{
    bool is_named = *instruction->target_name;
    const char *arrow = !instruction->target || is_named                  ? ""
                        : instruction->target > instruction->link_address ? " ↓"
                                                                          : " ↑";
    AUTO_FREE char *text =
        xformat("  %s %*" PRIx64 "  %s%s%s%s%s", instruction->is_jump_target ? "→" : " ", digits,
                instruction->link_address, instruction->text, arrow, is_named ? " <" : "",
                instruction->target_name, is_named ? ">" : "");
    write_costed(sheet, &instruction->cost, text);
}

static void write_code(const struct sheet *sheet)
{
    const struct annotation *annotation = sheet->annotation;
    int digits =
        snprintf(NULL, 0, "%" PRIx64, vector_last(&annotation->instructions)->link_address);
    AUTO_FREE bool *is_shown = CHOOSE_ROWS(sheet, &annotation->instructions);
    const struct annotated_instruction *previous = NULL;
    VECTOR_EACH(instruction, &annotation->instructions) {
        if (!is_shown[instruction - annotation->instructions.items])
            continue;
        if (!previous || previous->piece != instruction->piece) {
            AUTO_FREE char *heading = xformat("Code of %s", instruction->piece);
            write_heading(sheet, heading);
            previous = NULL;
        } else if (previous->size &&
                   previous->link_address + previous->size != instruction->link_address) {
            write_aside(sheet, "  …");
        }
        write_places(sheet, previous, instruction);
        write_instruction(sheet, instruction, digits);
        previous = instruction;
    }
}

struct hot_line {
    const char *path;
    const struct annotated_line *line;
};

static int compare_hot_lines(const void *left, const void *right)
{
    const struct hot_line *a = left, *b = right;
    return COMPARE(b->line->cost.total, a->line->cost.total)
               ?: strcmp(a->path, b->path) ?: COMPARE(a->line->number, b->line->number);
}

static void write_hottest(const struct sheet *sheet)
{
    AUTO_VECTOR(struct hot_line) hot = {0};
    VECTOR_EACH(source, &sheet->annotation->sources)
        VECTOR_EACH(line, &source->lines)
            if (line->number && line->cost.total)
                vector_push(&hot, (struct hot_line){source->path, line});
    vector_sort(&hot, compare_hot_lines);
    AUTO_FREE char *text = NULL;
    for (size_t i = 0; i < MIN(hot.count, HOTTEST_LINES); i++)
        phrase_add(&text, ", ", "%s:%" PRIu32 " (%s)", text_base_name(hot.items[i].path),
                   hot.items[i].line->number, share(sheet, hot.items[i].line->cost.total).text);
    if (text)
        prose_paragraph(&sheet->prose, "", "Hottest lines: ", text);
}

static void write_summary(const struct sheet *sheet)
{
    const struct annotation *annotation = sheet->annotation;
    const struct overview *overview = &sheet->report->overview;
    const struct cost *cost = &annotation->cost;
    fputc('\n', sheet->prose.stream);
    prose_format(&sheet->prose, STYLE_BOLD, "", "%s%s in %s", annotation->name,
                 annotation->is_inlined ? " (inlined)" : "", annotation->binary);
    prose_format(&sheet->prose, "", "",
                 "Self %s (%s of the %s), total %s (%s). Shares below are of this total.",
                 amount(sheet, cost->self).text, figure_percent(cost->self, overview->weight).text,
                 overview->noun, amount(sheet, cost->total).text,
                 figure_percent(cost->total, overview->weight).text);
    write_hottest(sheet);
    if (sheet->has_call_sites)
        prose_format(&sheet->prose, "", "- ",
                     overview->selection->profile->tracing.hooks
                         ? "A trace has costs only where traced functions are called."
                         : "With this metric or these filters, a count has costs only at calls.");
    bool wants_only_code = !sheet->report->options.shows_source;
    if (*annotation->code_fault && sheet->report->options.shows_code &&
        (!annotation->language || wants_only_code))
        prose_format(&sheet->prose, STYLE_WARNING, "! ", "Instructions are not shown: %s.",
                     annotation->code_fault);
    for (size_t i = 0; i < annotation->sources.count && sheet->report->options.shows_source; i++) {
        const struct annotated_source *source = &annotation->sources.items[i];
        if (*source->fault && (*source->path || annotation->sources.count == 1))
            prose_format(&sheet->prose, STYLE_WARNING, "! ", "Source is not shown: %s.",
                         source->fault);
        else if (!*source->fault && !source->is_proven)
            prose_format(&sheet->prose, "", "- ", "No digest proves that %s is what %s.",
                         source->found_at, annotation->language ? "ran" : "was compiled");
    }
}

static bool is_worth_listing(const struct annotated_source *source)
{
    VECTOR_EACH(line, &source->lines)
        if (line->text || (line->number && has_cost(&line->cost)))
            return true;
    return false;
}

void annotate_write_text(FILE *stream, const struct annotate_report *report,
                         const struct report_layout *layout)
{
    const struct selection *selection = report->overview.selection;
    bool has_call_sites =
        selection->profile->origin.has_call_sites &&
        (metric_is_of_calls(selection_metric(selection)) || !selection_has_own_costs(selection));
    bool is_exact = selection_metric(selection)->method == METHOD_EXACT;
    struct sheet sheet = {
        {stream, layout}, report, NULL, has_call_sites, is_exact && !has_call_sites};
    prose_overview(&sheet.prose, &report->overview);
    VECTOR_EACH(annotation, &report->annotations) {
        sheet.annotation = annotation;
        write_summary(&sheet);
        VECTOR_EACH(source, &annotation->sources)
            if (report->options.shows_source && is_worth_listing(source))
                write_source(&sheet, source);
        if (report->options.shows_code && annotation->instructions.count)
            write_code(&sheet);
    }
}
