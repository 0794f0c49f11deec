#include "repair/suggest.h"

#include <inttypes.h>

#include "base/map.h"
#include "base/text.h"
#include "cfi/directive.h"
#include "repair/lookup.h"

enum { COMMENT_COLUMN = 40 };

struct suggester {
    FILE *stream;
    struct lookup lookup;
    size_t printed;
    struct error *first_error;
};

/* The addresses that the function's own instructions name. */
static void find_labels(const struct code_file *input, const struct function *function,
                        struct map *labels)
{
    struct effect effects[INSTRUCTION_MAX_EFFECTS];
    struct instruction instruction;
    for (uint64_t at = function->start; at < function->end; at += instruction.size) {
        instruction = code_file_decode(input, at, effects);
        if (instruction.control == CONTROL_JUMP || instruction.control == CONTROL_CALL)
            map_set(labels, instruction.target, true);
        for (size_t i = 0; i < instruction.effect_count; i++)
            if (effects[i].kind == EFFECT_ADDRESS)
                map_set(labels, effects[i].offset, true);
    }
}

static void print_heading(FILE *stream, struct code_file *input, const struct function *function)
{
    AUTO_FREE char *name = code_file_function_name(input, function->start);
    AUTO_FREE char *raw = xformat("%s, in %s", name, input->file->path);
    AUTO_FREE char *heading = text_printable(raw);
    for (char *end = heading; (end = strstr(end, "*/"));)
        *end = '?';
    fprintf(stream, "/* %s */\n", heading);
    if (function->undecided != DECIDED)
        fprintf(stream, "/* Review the directives at 0x%" PRIx64 ": %s. */\n",
                object_place(&input->layout, function->undecided_address).address,
                undecided_text(function->undecided));
    struct fde fde;
    if (code_fde_at(&input->code, function->start, &fde) && fde.lsda)
        fputs("/* It handles exceptions: keep its .cfi_personality and .cfi_lsda. */\n", stream);
}

static void print_function(FILE *stream, struct code_file *input, const struct function *function)
{
    const struct arch *arch = input->file->arch;
    AUTO(cfi_plan_deinit) struct cfi_plan plan;
    cfi_plan_init(&plan, arch->entry_row);
    for (size_t i = 0; i < function->rows.count; i++) {
        struct row row;
        function_row(function, i, &row);
        code_file_adapt_row(input, &row);
        cfi_plan_add(&plan, &row);
    }
    AUTO(map_deinit) struct map labels = {0};
    find_labels(input, function, &labels);

    print_heading(stream, input, function);
    fputs("\t.cfi_startproc\n", stream);
    fputs(function->has_b_key ? "\t.cfi_b_key_frame\n" : "", stream);
    struct effect effects[INSTRUCTION_MAX_EFFECTS];
    size_t next = 0;
    for (uint64_t at = function->start; at < function->end;
         at += code_file_decode(input, at, effects).size) {
        for (; next < plan.changes.count && plan.changes.items[next].link_address <= at; next++) {
            fputc('\t', stream);
            cfi_directive_print(stream, arch, &plan.changes.items[next]);
            fputc('\n', stream);
        }
        if (map_get(&labels, at) != MAP_ABSENT) {
            AUTO_FREE char *label = code_file_label(input, at);
            fprintf(stream, "%s:\n", label);
        }
        AUTO_FREE char *text = code_file_instruction_text(input, function, at, LISTING_LABELS);
        fprintf(stream, "\t%-*s /* 0x%" PRIx64 " */\n", COMMENT_COLUMN, text,
                object_place(&input->layout, at).address);
    }
    fputs("\t.cfi_endproc\n", stream);
}

static void note_error(struct suggester *suggester, struct error *error)
{
    if (suggester->first_error)
        error_free(error);
    else
        suggester->first_error = error;
}

static void suggest(struct suggester *suggester, struct code_file *input,
                    const struct function *function)
{
    if (function_is_covered(function)) {
        fputs(suggester->printed++ ? "\n" : "", suggester->stream);
        print_function(suggester->stream, input, function);
        return;
    }
    AUTO_FREE char *name = code_file_function_name(input, function->start);
    note_error(suggester,
               error_new("%s is undecided at 0x%" PRIx64 " of %s: %s", name,
                         object_place(&input->layout, function->undecided_address).address,
                         input->file->path, undecided_text(function->undecided)));
}

static struct error *search_member(struct suggester *suggester, const struct member *member)
{
    AUTO(code_file_deinit) struct code_file input;
    TRY(code_file_open(&input, member));
    lookup_search(&suggester->lookup, &input);
    if (!suggester->lookup.found.count)
        return NULL;
    struct function_list *functions = function_list_new(&input.code, 0);
    VECTOR_EACH(address, &suggester->lookup.found) {
        AUTO(function_deinit) struct function function = {0};
        if (function_list_analyse_at(functions, *address, &function))
            suggest(suggester, &input, &function);
    }
    function_list_free(functions);
    return NULL;
}

struct error *suggest_print(FILE *stream, const char *path, const char *wanted)
{
    AUTO(member_list_deinit) struct member_list list = {0};
    TRY(member_list_add(&list, path));
    struct suggester suggester = {.stream = stream, .lookup.wanted = wanted};
    VECTOR_EACH(member, &list.members)
        note_error(&suggester, search_member(&suggester, member));
    if (!suggester.printed && !suggester.first_error)
        suggester.first_error = lookup_failure(&suggester.lookup, path);
    lookup_deinit(&suggester.lookup);
    return suggester.first_error;
}
