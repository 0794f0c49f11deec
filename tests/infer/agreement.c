/* agreement [--without-cfi] FILE
 *
 * Counts the instructions under the file's FDEs, padding apart, by how the inferred CFA compares
 * with the file's own. Prints each address at which they "differ", and then the counts. The rules
 * are compared as they are written, so that the comparison in src/infer has no say.
 * With the flag, inference does not even learn from the FDEs where functions start. */
#include <inttypes.h>

#include "cfi/program.h"
#include "infer/function_list.h"
#include "infer/subject.h"
#include "unwind/expression.h"

struct tally {
    const struct code *code; /* with the CFI */
    size_t agreed, undecided;
    size_t other_base; /* both may be right */
};

/* The CFA of a linker's stubs is an expression of the stack pointer and the address. */
static bool gives_same_cfa(const struct arch *arch, const struct rule *expression,
                           const struct rule *sum, uint64_t address)
{
    struct registers registers = {.pc = address, .known = 1U << arch->sp};
    struct step step = {arch, &registers, &(struct memory){0}};
    uint64_t cfa;
    return expression->kind == RULE_EXPRESSION && sum->kind == RULE_SUM && sum->base == arch->sp &&
           expression_evaluate(&step, expression, NULL, &cfa) == WALK_ONWARD &&
           cfa == (uint64_t)sum->offset;
}

static void count(struct tally *tally, const struct function *function, const struct row *own,
                  uint64_t address)
{
    struct row inferred;
    if (!function_find_row(function, address, &inferred))
        tally->undecided++;
    else if (rule_equal(&inferred.cfa, &own->cfa) ||
             gives_same_cfa(tally->code->arch, &own->cfa, &inferred.cfa, address))
        tally->agreed++;
    else if (inferred.cfa.kind != own->cfa.kind || inferred.cfa.base != own->cfa.base)
        tally->other_base++;
    else
        printf("differ 0x%" PRIx64 " in 0x%" PRIx64 "\n", address, function->start);
}

static void visit(void *context, struct function *function, __attribute__((unused)) double progress)
{
    struct tally *tally = context;
    const struct code_bytes *text = code_text_at(tally->code, function->start);
    struct fde fde = {0};
    struct cfi_program program;
    struct instruction instruction;
    struct effect effects[INSTRUCTION_MAX_EFFECTS];
    for (uint64_t at = function->start; at < function->end; at += instruction.size) {
        code_decode(tally->code, text, at, &instruction, effects);
        if (at >= fde.end) {
            if (!code_fde_at(tally->code, at, &fde)) {
                fde.end = 0;
                continue;
            }
            cfi_program_init(&program, &fde);
        }
        while (program.row.end <= at && cfi_program_next(&program) == CFI_OK)
            continue;
        if (!instruction.is_filler)
            count(tally, function, &program.row, at);
    }
}

int main(int argc, char **argv)
{
    AUTO(subject_deinit) struct subject truth, subject;
    subject_init(&truth, argv[argc - 1], WITH_CFI);
    subject_init(&subject, argv[argc - 1], argc > 2 ? WITHOUT_CFI : WITH_CFI);
    struct tally tally = {&truth.code};
    struct function_list *functions = function_list_new(&subject.code, 0);
    function_list_analyse_all(functions, visit, &tally);
    function_list_free(functions);
    printf("agreed %zu\nother-base %zu\nundecided %zu\n", tally.agreed, tally.other_base,
           tally.undecided);
    return 0;
}
