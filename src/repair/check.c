#include "repair/check.h"

#include <inttypes.h>

#include "base/hash.h"
#include "base/map.h"
#include "binary/rows/sframe_table.h"
#include "repair/finding_text.h"
#include "repair/listing.h"

struct checker {
    struct subject *subject;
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
static char *digest(const struct subject *subject, const struct function *function)
{
    uint64_t hash = 0;
    struct effect effects[INSTRUCTION_MAX_EFFECTS];
    struct instruction instruction;
    for (uint64_t at = function->start; at < function->end; at += instruction.size) {
        instruction = subject_decode(subject, at, effects);
        if (instruction.is_filler)
            continue;
        hash = hash_number(hash ^ hash >> 32) + (instruction.clobbered << 16) +
               (instruction.control << 8) + instruction.condition;
        for (const struct effect *e = effects; e < effects + instruction.effect_count; e++)
            hash = hash_number(hash ^ hash >> 32) + (e->kind << 16) + (e->reg << 8) + e->base;
    }
    return xformat("unnamed-%08" PRIx64, hash_number(hash) >> 32);
}

static struct check_line line_at(struct subject *subject, const struct function *function,
                                 uint64_t link_address)
{
    return (struct check_line){
        object_place(&subject->layout, link_address).address,
        listing_instruction(subject, function, link_address, LISTING_ADDRESSES)};
}

/* A row takes effect after an instruction, so the one before is most often the cause. */
static struct check_line line_before(struct subject *subject, const struct function *function,
                                     uint64_t link_address)
{
    struct row row;
    struct effect effects[INSTRUCTION_MAX_EFFECTS];
    if (!function_find_row(function, link_address - 1, &row))
        return (struct check_line){0};
    for (uint64_t at = row.start, next; at < link_address; at = next) {
        next = at + subject_decode(subject, at, effects).size;
        if (next == link_address)
            return line_at(subject, function, at);
    }
    return (struct check_line){0};
}

static struct check_remark remark_at(struct subject *subject, const struct function *function,
                                     uint64_t link_address, char *message)
{
    const char *section = object_place(&subject->layout, link_address).section;
    struct check_remark remark = {
        .function = subject_function_name(subject, function->start),
        .identity = subject_symbol_name(subject, function->start) ?: digest(subject, function),
        .message = message,
        .section = section ? xstrdup(section) : NULL,
        .line = line_at(subject, function, link_address),
        .line_before = line_before(subject, function, link_address),
    };
    struct place source = subject_source(subject, link_address);
    remark.source_file = source.line ? xstrdup(source.file) : NULL;
    remark.source_line = source.line;
    return remark;
}

static void add_findings(const struct checker *checker, const struct function *function,
                         const char *source)
{
    struct subject *subject = checker->subject;
    struct check_result *result = checker->result;
    VECTOR_EACH(finding, &function->findings) {
        vector_push(&result->findings, remark_at(subject, function, finding->address,
                                                 finding_text(subject, function, source, finding)));
        vector_last(&result->findings)->kind = finding->kind;
    }
}

static void visit(void *context, struct function *function, double progress)
{
    const struct checker *checker = context;
    struct subject *subject = checker->subject;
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
        vector_push(&result->undecided, remark_at(subject, function, function->undecided_address,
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
    struct subject *subject = checker->subject;
    AUTO(sframe_table_deinit) struct sframe_table sframe = {0};
    if (subject->layout.is_object)
        return; /* assemblers differ in what its relocations are relative to */
    checker->result->error =
        error_wrap(sframe_table_load(subject->file, true, &sframe), "%s", subject->file->path);
    if (!sframe.table.count)
        return;
    struct code code = subject->code;
    code.tables[0] = &sframe.table;
    code.tables[1] = &no_table;
    struct census *census = census_new(&code, checker->options->threads);
    census_run(census, visit_sframe, checker);
    census_free(census);
}

void check_subject(struct subject *subject, const struct check_options *options,
                   struct check_result *result)
{
    struct checker checker = {subject, options, result};
    check_sframe(&checker);
    struct census *census = census_new(&subject->code, options->threads);
    census_run(census, visit, &checker);
    census_free(census);
    map_deinit(&checker.faulty_in_sframe);
}

static void remark_deinit(struct check_remark *remark)
{
    free(remark->function);
    free(remark->identity);
    free(remark->message);
    free(remark->section);
    free(remark->source_file);
    free(remark->line.text);
    free(remark->line_before.text);
}

void check_result_deinit(struct check_result *result)
{
    VECTOR_EACH(remark, &result->findings)
        remark_deinit(remark);
    VECTOR_EACH(remark, &result->undecided)
        remark_deinit(remark);
    vector_deinit(&result->findings);
    vector_deinit(&result->undecided);
    error_free(result->error);
}
