#include "repair/suggest.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>

#include "base/map.h"
#include "base/text.h"
#include "binary/debug/demangle.h"
#include "cfi/directive.h"
#include "repair/code_file.h"

/* Finds the functions that a user means, and else the names that come closest. */
enum { LOOKUP_NEAREST = 3 };

/* Zeroed but for `wanted`, it is ready. */
struct lookup {
    const char *wanted;     /* a name, mangled or not; 0xADDRESS; or FILE+0xADDRESS */
    VECTOR(uint64_t) found; /* link-time addresses in the last file */
    struct lookup_near {
        char *name;
        size_t distance;
    } nearest[LOOKUP_NEAREST]; /* of all files so far; the best first, and NULL past the last */
};

enum { LONGEST_COMPARED = 128, COST_OF_EDIT = 8 };

/* The edits that make `wanted` a part of `name`, and then a little for the rest of the name. */
static size_t distance(const char *wanted, const char *name)
{
    size_t length = strnlen(wanted, LONGEST_COMPARED), edits[LONGEST_COMPARED + 1], fewest = length;
    for (size_t i = 0; i <= length; i++)
        edits[i] = i;
    size_t name_length = strnlen(name, LONGEST_COMPARED);
    for (size_t j = 0; j < name_length; j++) {
        for (size_t i = 1, diagonal = 0; i <= length; i++) {
            bool differs = tolower((unsigned char)wanted[i - 1]) != tolower((unsigned char)name[j]);
            size_t best = MIN(diagonal + differs, MIN(edits[i], edits[i - 1]) + 1);
            diagonal = edits[i];
            edits[i] = best;
        }
        fewest = MIN(fewest, edits[length]);
    }
    return 2 * fewest > length ? SIZE_MAX
                               : fewest * COST_OF_EDIT + MAX(name_length, length) - length;
}

static void offer(struct lookup *lookup, const char *name)
{
    struct lookup_near *nearest = lookup->nearest;
    size_t cost = distance(lookup->wanted, name), at = 0;
    for (; at < LOOKUP_NEAREST && nearest[at].name && nearest[at].distance <= cost; at++)
        if (strcmp(nearest[at].name, name) == 0)
            return;
    if (at == LOOKUP_NEAREST || cost == SIZE_MAX)
        return;
    free(nearest[LOOKUP_NEAREST - 1].name);
    memmove(&nearest[at + 1], &nearest[at], (LOOKUP_NEAREST - 1 - at) * sizeof *nearest);
    nearest[at] = (struct lookup_near){xstrdup(name), cost};
}

static void search_names(struct lookup *lookup, const struct code_file *input)
{
    VECTOR_EACH(symbol, &input->symbols.symbols) {
        if (symbol->traits & SYMBOL_DATA)
            continue;
        AUTO_FREE char *name = demangle(symbol->name);
        if (strcmp(name, lookup->wanted) == 0 || strcmp(symbol->name, lookup->wanted) == 0)
            vector_push(&lookup->found, symbol->start);
        else
            offer(lookup, name);
    }
    /* The table has only one name for each address. */
    struct symbol alias;
    if (!lookup->found.count &&
        (symbol_lookup(input->file, lookup->wanted, &alias) ||
         (input->debug && symbol_lookup(input->debug, lookup->wanted, &alias))))
        vector_push(&lookup->found, alias.start);
}

/* In an object file, each section counts from 0. */
static void search_address(struct lookup *lookup, const struct code_file *input, uint64_t address)
{
    if (!input->layout.is_object)
        vector_push(&lookup->found, address);
    VECTOR_EACH(section, &input->layout.sections)
        if (address < section->end - section->start)
            vector_push(&lookup->found, section->start + address);
}

static bool parse_address(const char *text, uint64_t *address)
{
    char *end;
    errno = 0;
    *address = strtoull(text, &end, 16);
    return strncasecmp(text, "0x", 2) == 0 && !errno && !*end;
}

static void lookup_search(struct lookup *lookup, const struct code_file *input)
{
    const char *plus = strrchr(lookup->wanted, '+');
    uint64_t address;
    lookup->found.count = 0;
    if (!parse_address(plus ? plus + 1 : lookup->wanted, &address)) {
        search_names(lookup, input);
        return;
    }
    /* A library goes by several names, so FILE only has to tell the members of an archive apart. */
    AUTO_FREE char *own = xformat("%s%s", text_base_name(input->file->path), plus ? plus : "");
    if (!plus || !input->layout.is_object || strcmp(own, text_base_name(lookup->wanted)) == 0)
        search_address(lookup, input, address);
}

/* Says that the file has no such function, and which names it has instead. */
static struct error *lookup_failure(const struct lookup *lookup, const char *path)
{
    uint64_t address;
    const char *plus = strrchr(lookup->wanted, '+');
    if (parse_address(plus ? plus + 1 : lookup->wanted, &address))
        return error_new("%s has no function at %s", path, lookup->wanted);
    if (!lookup->nearest[0].name)
        return error_advise(error_new("%s has no function '%s'", path, lookup->wanted),
                            "if it is stripped, give an address as 0xADDRESS");
    AUTO_FREE char *names = xstrdup(lookup->nearest[0].name);
    for (size_t i = 1; i < LOOKUP_NEAREST && lookup->nearest[i].name; i++) {
        AUTO_FREE char *earlier = names;
        names = xformat("%s, %s", earlier, lookup->nearest[i].name);
    }
    return error_advise(error_new("%s has no function '%s'", path, lookup->wanted),
                        "the nearest: %s", names);
}

static void lookup_deinit(struct lookup *lookup)
{
    for (size_t i = 0; i < LOOKUP_NEAREST; i++)
        free(lookup->nearest[i].name);
    vector_deinit(&lookup->found);
}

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
