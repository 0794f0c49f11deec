#include "repair/check.h"

#include <inttypes.h>

#include "base/hash.h"
#include "base/map.h"
#include "binary/rows/sframe_table.h"
#include "cfi/row_text.h"

struct checker {
    struct code_file *input;
    const struct check_options *options;
    struct check_result *result;
    struct map faulty_in_sframe; /* a set of the starts of functions */
};

const char *check_kind_name(unsigned kind)
{
    static const char *const names[] = {
        [FINDING_MISSING] = "missing",
        [FINDING_WRONG_CFA] = "wrong-cfa",
        [FINDING_WRONG_RETURN_ADDRESS] = "wrong-return-address",
        [FINDING_WRONG_REGISTER] = "wrong-register",
    };
    return kind < COUNT_OF(names) ? names[kind] : NULL;
}

/* Of what the instructions do to which registers: no address or padding enters it. */
static char *digest(const struct code_file *input, const struct function *function)
{
    uint64_t hash = 0;
    struct effect effects[INSTRUCTION_MAX_EFFECTS];
    struct instruction instruction;
    for (uint64_t at = function->start; at < function->end; at += instruction.size) {
        instruction = code_file_decode(input, at, effects);
        if (instruction.is_filler)
            continue;
        hash = hash_number(hash ^ hash >> 32) + (instruction.clobbered << 16) +
               (instruction.control << 8) + instruction.condition;
        for (const struct effect *e = effects; e < effects + instruction.effect_count; e++)
            hash = hash_number(hash ^ hash >> 32) + (e->kind << 16) + (e->reg << 8) + e->base;
    }
    return xformat("unnamed-%08" PRIx64, hash_number(hash) >> 32);
}

static struct check_line line_at(struct code_file *input, const struct function *function,
                                 uint64_t link_address)
{
    return (struct check_line){
        object_place(&input->layout, link_address).address,
        code_file_instruction_text(input, function, link_address, LISTING_ADDRESSES)};
}

/* A row takes effect after an instruction, so the one before is most often the cause. */
static struct check_line line_before(struct code_file *input, const struct function *function,
                                     uint64_t link_address)
{
    struct row row;
    struct effect effects[INSTRUCTION_MAX_EFFECTS];
    if (!function_find_row(function, link_address - 1, &row))
        return (struct check_line){0};
    for (uint64_t at = row.start, next; at < link_address; at = next) {
        next = at + code_file_decode(input, at, effects).size;
        if (next == link_address)
            return line_at(input, function, at);
    }
    return (struct check_line){0};
}

static struct diagnostic diagnostic_at(struct code_file *input, const struct function *function,
                                       uint64_t link_address, char *message)
{
    const char *section = object_place(&input->layout, link_address).section;
    struct diagnostic diagnostic = {
        .function = code_file_function_name(input, function->start),
        .identity = code_file_symbol_name(input, function->start) ?: digest(input, function),
        .message = message,
        .section = section ? xstrdup(section) : NULL,
        .line = line_at(input, function, link_address),
        .line_before = line_before(input, function, link_address),
    };
    struct place source = code_file_source(input, link_address);
    diagnostic.source_file = source.line ? xstrdup(source.file) : NULL;
    diagnostic.source_line = source.line;
    return diagnostic;
}

/* Completes "the register is ...". */
static void print_location(FILE *stream, const struct arch *arch, const struct rule *rule)
{
    if (rule->kind == RULE_SAME) {
        fputs("unchanged", stream);
    } else if (rule->kind == RULE_UNDEFINED) {
        fputs("lost", stream);
    } else if (rule->kind == RULE_SUM && rule->base != BASE_CFA && !rule->offset) {
        fputs("in ", stream);
        register_print(stream, arch, rule->base);
    } else {
        fputs(rule->kind == RULE_LOAD || rule->kind == RULE_LOAD_EXPRESSION ? "at " : "", stream);
        rule_print(stream, arch, rule);
    }
}

/* Shows why the function needs CFI: the first place where its frame is not that of its entry. */
static void print_missing(FILE *stream, const struct code_file *input,
                          const struct function *function)
{
    const struct arch *arch = input->file->arch;
    fputs("the function has no CFI", stream);
    for (size_t i = 0; i < function->rows.count; i++) {
        struct row row;
        function_row(function, i, &row);
        if (!rule_equal(&row.cfa, &arch->entry_row->cfa)) {
            fprintf(stream, ", but at 0x%" PRIx64 " the CFA becomes ",
                    object_place(&input->layout, row.start).address);
            rule_print(stream, arch, &row.cfa);
            return;
        }
    }
    fputs(", but it calls another or uses the stack", stream);
}

static void print_wrong(FILE *stream, const struct arch *arch, const char *source,
                        const struct finding *finding)
{
    bool is_cfa = finding->kind == FINDING_WRONG_CFA;
    fprintf(stream, "%s says that ", source);
    if (finding->signing != SIGNING_RIGHT) {
        fputs(finding->signing == SIGNING_OMITTED ? "the return address is not signed, but it is"
                                                  : "the return address is signed, but it is not",
              stream);
        return;
    }
    if (finding->kind == FINDING_WRONG_REGISTER) {
        fputs("the caller's ", stream);
        register_print(stream, arch, finding->column);
    } else {
        fputs(is_cfa ? "the CFA" : "the return address", stream);
    }
    fputs(" is ", stream);
    (is_cfa ? rule_print : print_location)(stream, arch, &finding->said);
    fputs(", but it is ", stream);
    (is_cfa ? rule_print : print_location)(stream, arch, &finding->truth);
}

/* `source` names the table, as in "the CFI says that ...". */
static char *finding_text(const struct code_file *input, const struct function *function,
                          const char *source, const struct finding *finding)
{
    char *text;
    size_t size;
    FILE *stream = memory_check(open_memstream(&text, &size));
    if (finding->kind == FINDING_MISSING)
        print_missing(stream, input, function);
    else
        print_wrong(stream, input->file->arch, source, finding);
    fclose(stream);
    return memory_check(text);
}

static void add_findings(const struct checker *checker, const struct function *function,
                         const char *source)
{
    struct code_file *input = checker->input;
    struct check_result *result = checker->result;
    VECTOR_EACH(finding, &function->findings) {
        vector_push(&result->findings,
                    diagnostic_at(input, function, finding->address,
                                  finding_text(input, function, source, finding)));
        vector_last(&result->findings)->kind = finding->kind;
    }
}

static void visit(void *context, struct function *function, double progress)
{
    const struct checker *checker = context;
    struct code_file *input = checker->input;
    struct check_result *result = checker->result;
    atomic_store_explicit(checker->options->progress, progress, memory_order_relaxed);
    if (function->is_toolchain)
        return;
    if (map_get(&checker->faulty_in_sframe, function->start) != MAP_ABSENT)
        function->verdict = VERDICT_FAULTY;
    result->counts.verified += function->verdict == VERDICT_VERIFIED;
    result->counts.undecided += function->verdict == VERDICT_UNDECIDED;
    result->counts.faulty += function->verdict == VERDICT_FAULTY;
    if (function->verdict == VERDICT_UNDECIDED && checker->options->lists_undecided)
        vector_push(&result->undecided,
                    diagnostic_at(input, function, function->undecided_address,
                                  xstrdup(undecided_text(function->undecided))));
    add_findings(checker, function, "the CFI");
}

static void visit_sframe(void *context, struct function *function, double progress)
{
    (void)progress;
    struct checker *checker = context;
    if (function->is_toolchain || !function->disproved.count)
        return;
    map_set(&checker->faulty_in_sframe, function->start, true);
    add_findings(checker, function, "SFrame");
}

/* SFrame may leave out any function, so only its wrong rows are findings. */
static void check_sframe(struct checker *checker)
{
    static const struct cfi_table no_table;
    struct code_file *input = checker->input;
    AUTO(sframe_table_deinit) struct sframe_table sframe = {0};
    if (input->layout.is_object)
        return; /* assemblers differ in what its relocations are relative to */
    checker->result->error =
        error_wrap(sframe_table_load(input->file, true, &sframe), "%s", input->file->path);
    if (!sframe.table.count)
        return;
    struct code code = input->code;
    code.tables[0] = &sframe.table;
    code.tables[1] = &no_table;
    struct function_list *functions = function_list_new(&code, checker->options->threads);
    function_list_analyse_all(functions, visit_sframe, checker);
    function_list_free(functions);
}

void check_file(struct code_file *input, const struct check_options *options,
                struct check_result *result)
{
    struct checker checker = {input, options, result};
    check_sframe(&checker);
    struct function_list *functions = function_list_new(&input->code, options->threads);
    function_list_analyse_all(functions, visit, &checker);
    function_list_free(functions);
    map_deinit(&checker.faulty_in_sframe);
}

static void diagnostic_deinit(struct diagnostic *diagnostic)
{
    free(diagnostic->function);
    free(diagnostic->identity);
    free(diagnostic->message);
    free(diagnostic->section);
    free(diagnostic->source_file);
    free(diagnostic->line.text);
    free(diagnostic->line_before.text);
}

void check_result_deinit(struct check_result *result)
{
    VECTOR_EACH(diagnostic, &result->findings)
        diagnostic_deinit(diagnostic);
    VECTOR_EACH(diagnostic, &result->undecided)
        diagnostic_deinit(diagnostic);
    vector_deinit(&result->findings);
    vector_deinit(&result->undecided);
    error_free(result->error);
}
