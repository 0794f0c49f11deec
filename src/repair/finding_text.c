#include "repair/finding_text.h"

#include <inttypes.h>

#include "cfi/row_text.h"

/* Completes "the register is ...". */
static void print_whereabouts(FILE *stream, const struct arch *arch, const struct rule *rule)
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
static void print_missing(FILE *stream, const struct subject *subject,
                          const struct function *function)
{
    const struct arch *arch = subject->file->arch;
    fputs("the function has no CFI", stream);
    for (size_t i = 0; i < function->rows.count; i++) {
        struct row row;
        function_row(function, i, &row);
        if (!rule_equal(&row.cfa, &arch->entry_row->cfa)) {
            fprintf(stream, ", but at 0x%" PRIx64 " the CFA becomes ",
                    object_place(&subject->layout, row.start).address);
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
    (is_cfa ? rule_print : print_whereabouts)(stream, arch, &finding->said);
    fputs(", but it is ", stream);
    (is_cfa ? rule_print : print_whereabouts)(stream, arch, &finding->truth);
}

char *finding_text(const struct subject *subject, const struct function *function,
                   const char *source, const struct finding *finding)
{
    char *text;
    size_t size;
    FILE *stream = memory_check(open_memstream(&text, &size));
    if (finding->kind == FINDING_MISSING)
        print_missing(stream, subject, function);
    else
        print_wrong(stream, subject->file->arch, source, finding);
    fclose(stream);
    return memory_check(text);
}
