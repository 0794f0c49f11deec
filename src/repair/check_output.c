#include "repair/check_output.h"

#include <inttypes.h>

#include "base/text.h"

static json_t *printable(const char *text)
{
    if (!text)
        return NULL;
    AUTO_FREE char *safe = text_printable(text);
    return memory_check(json_string(safe));
}

static void append(struct check_output *output, const char *list, json_t *item)
{
    json_array_append_new(json_object_get(output->document, list), memory_check(item));
}

/* `kind` is NULL for an undecided function. */
static json_t *diagnostic_json(const char *file, const char *kind,
                               const struct diagnostic *diagnostic)
{
    AUTO_FREE char *address = xformat("0x%" PRIx64, diagnostic->line.address);
    return json_pack("{so so ss ss* so so so* so* so*}", "file", printable(file), "function",
                     printable(diagnostic->function), "address", address, "kind", kind, "message",
                     printable(diagnostic->message), "instruction",
                     printable(diagnostic->line.text), "section", printable(diagnostic->section),
                     "source", printable(diagnostic->source_file), "line",
                     diagnostic->source_line ? json_integer(diagnostic->source_line) : NULL);
}

static void print_line(FILE *stream, char mark, const struct check_line *line)
{
    AUTO_FREE char *address = xformat("0x%" PRIx64, line->address);
    if (line->text)
        fprintf(stream, " %c %8s | %s\n", mark, address, line->text);
}

static void print_diagnostic(FILE *stream, const char *file, const char *kind,
                             const struct diagnostic *diagnostic)
{
    AUTO_FREE char *place = xformat("%s:%s%s0x%" PRIx64, file, diagnostic->section ?: "",
                                    diagnostic->section ? "+" : "", diagnostic->line.address);
    AUTO_FREE char *source =
        diagnostic->source_line
            ? xformat("%s:%" PRIu32, diagnostic->source_file, diagnostic->source_line)
            : NULL;
    AUTO_FREE char *raw =
        xformat("%s: %s: in %s%s%s%s: %s [%s]", source ?: place, kind ? "error" : "note",
                diagnostic->function, source ? " (" : "", source ? place : "", source ? ")" : "",
                diagnostic->message, kind ?: "undecided");
    AUTO_FREE char *line = text_printable(raw);
    fprintf(stream, "%s\n", line);
    print_line(stream, ' ', &diagnostic->line_before);
    print_line(stream, '>', &diagnostic->line);
}

static void put_diagnostic(struct check_output *output, const char *file, const char *kind,
                           const struct diagnostic *diagnostic)
{
    if (output->document)
        append(output, kind ? "findings" : "undecided", diagnostic_json(file, kind, diagnostic));
    else
        print_diagnostic(output->stream, file, kind, diagnostic);
}

void check_output_init(struct check_output *output, FILE *stream, bool is_json)
{
    *output = (struct check_output){.stream = stream};
    if (is_json)
        output->document =
            memory_check(json_pack("{s[] s[] s[]}", "findings", "undecided", "errors"));
}

void check_output_deinit(struct check_output *output)
{
    json_decref(output->document);
}

void check_output_finding(struct check_output *output, const char *file,
                          const struct diagnostic *finding)
{
    output->findings++;
    put_diagnostic(output, file, check_kind_name(finding->kind), finding);
}

void check_output_file(struct check_output *output, const struct check_result *result)
{
    output->files++;
    output->counts.verified += result->counts.verified;
    output->counts.undecided += result->counts.undecided;
    output->counts.faulty += result->counts.faulty;
    VECTOR_EACH(diagnostic, &result->undecided)
        put_diagnostic(output, result->file, NULL, diagnostic);
}

void check_output_error(struct check_output *output, const struct error *error)
{
    AUTO_FREE char *text = error_text(error);
    if (output->document)
        append(output, "errors", printable(text));
}

static void print_summary(const struct check_output *output)
{
    const struct check_counts *counts = &output->counts;
    fprintf(output->stream, "%zu %sfinding%s", output->findings,
            output->known_findings ? "new " : "", plural(output->findings));
    if (output->known_findings)
        fprintf(output->stream, " and %zu known", output->known_findings);
    fprintf(output->stream, " in %zu file%s; functions: %zu verified, %zu faulty, %zu undecided\n",
            output->files, plural(output->files), counts->verified, counts->faulty,
            counts->undecided);
}

void check_output_finish(struct check_output *output)
{
    const struct check_counts *counts = &output->counts;
    if (!output->document) {
        if (output->files)
            print_summary(output);
        return;
    }
    json_object_update_new(
        output->document,
        memory_check(json_pack("{sI s{sI sI sI}}", "known", (json_int_t)output->known_findings,
                               "functions", "verified", (json_int_t)counts->verified, "undecided",
                               (json_int_t)counts->undecided, "faulty",
                               (json_int_t)counts->faulty)));
    json_dumpf(output->document, output->stream, JSON_INDENT(2));
    fputc('\n', output->stream);
}
