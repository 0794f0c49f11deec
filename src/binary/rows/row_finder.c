#include "binary/rows/row_finder.h"

#include "cfi/row_policy.h"

enum root_kind {
    ROOT_FUNCTION,    /* it starts a stack */
    ROOT_STACK_MAKER, /* it makes a stack, with a code address that it computes at the bottom */
};

static const struct runtime_root {
    enum root_kind kind;
    const char *section; /* that only binaries with this runtime have */
    const char *name;
} runtime_roots[] = {
    {ROOT_FUNCTION, ".go.buildinfo", "runtime.goexit"},
    {ROOT_FUNCTION, ".go.buildinfo", "runtime.rt0_go"},
    {ROOT_FUNCTION, ".go.buildinfo", "runtime.clone"},
    {ROOT_FUNCTION, ".go.buildinfo", "runtime.mstart"},
    {ROOT_STACK_MAKER, NULL, "makecontext"},
};

static void roots_deinit(struct roots *roots)
{
    vector_deinit(&roots->functions);
    vector_deinit(&roots->first_returns);
}

static bool find_root(const struct elf_file *file, const struct runtime_root *root,
                      enum root_kind kind, struct symbol *symbol)
{
    if (root->kind != kind ||
        (root->section && !elf_file_find_section(file, root->section, &(GElf_Shdr){0})))
        return false;
    /* Go gives an assembly function this suffix, and its plain name to a wrapper. */
    AUTO_FREE char *assembly_name = xformat("%s.abi0", root->name);
    return (root->section && symbol_lookup(file, assembly_name, symbol)) ||
           symbol_lookup(file, root->name, symbol);
}

/* Whether the address is in a function that begins a stack. */
static bool roots_cover(struct roots *roots, uint64_t link_address)
{
    struct symbol symbol;
    for (size_t i = 0; !roots->has_functions && i < COUNT_OF(runtime_roots); i++)
        if (find_root(roots->sources->file, &runtime_roots[i], ROOT_FUNCTION, &symbol))
            vector_push(&roots->functions, symbol);
    roots->has_functions = true;
    VECTOR_EACH(function, &roots->functions)
        if (function->start <= link_address && link_address < function->end)
            return true;
    return false;
}

static void add_first_returns(struct roots *roots, const struct symbol *maker)
{
    enum { MOST_ADDRESSES = 4 };
    struct inference *inference = row_sources_inference(roots->sources);
    vector_reserve(&roots->first_returns, MOST_ADDRESSES);
    if (inference)
        roots->first_returns.count += inference_taken_addresses(
            inference, maker->start, roots->first_returns.items + roots->first_returns.count,
            MOST_ADDRESSES);
}

/* Whether a runtime puts this return address at the bottom of the stacks that it makes. */
static bool roots_is_first_return(struct roots *roots, uint64_t link_address)
{
    struct symbol symbol;
    for (size_t i = 0; !roots->has_first_returns && i < COUNT_OF(runtime_roots); i++)
        if (find_root(roots->sources->file, &runtime_roots[i], ROOT_STACK_MAKER, &symbol))
            add_first_returns(roots, &symbol);
    roots->has_first_returns = true;
    VECTOR_EACH(address, &roots->first_returns)
        if (*address == link_address)
            return true;
    return false;
}

void row_finder_init(struct row_finder *finder, struct row_sources *sources)
{
    *finder =
        (struct row_finder){.sources = sources, .roots.sources = sources, .calls.sources = sources};
}

void row_finder_deinit(struct row_finder *finder)
{
    roots_deinit(&finder->roots);
    go_runtime_deinit(&finder->go);
    calls_deinit(&finder->calls);
    map_deinit(&finder->audited);
    map_deinit(&finder->audited_functions);
    map_deinit(&finder->callers);
    map_deinit(&finder->distrusted);
}

static enum cfi_status find_fde(void *context, uint64_t link_address, struct fde *fde)
{
    struct row_finder *finder = context;
    return row_sources_find_fde(finder->sources, link_address, fde);
}

static struct nearby_code code_near(void *context, struct code_address address)
{
    struct row_finder *finder = context;
    const struct elf_file *file = finder->sources->file;
    uint8_t *bytes = finder->nearby_bytes;
    const GElf_Phdr *segment = elf_file_segment_at(file, code_address_inside(address));
    if (!segment || !(segment->p_flags & PF_X))
        return (struct nearby_code){file->arch, bytes};
    size_t before = MIN(address.link_address - segment->p_vaddr, ARCH_CODE_CONTEXT);
    size_t size =
        elf_file_peek(file, address.link_address - before, bytes, before + ARCH_CODE_CONTEXT);
    if (size < before)
        return (struct nearby_code){file->arch, bytes};
    struct nearby_code code = {file->arch, bytes + before, before, size - before};
    if (address.is_return)
        calls_note(&finder->calls, address.link_address, code);
    return code;
}

static bool is_root(void *context, struct code_address address, bool is_synthetic)
{
    struct row_finder *finder = context;
    if (!is_synthetic)
        return roots_cover(&finder->roots, code_address_inside(address));
    return roots_cover(&finder->roots, address.link_address) ||
           roots_is_first_return(&finder->roots, address.link_address);
}

/* That inference has lost track of a return address does not make a root. */
static bool infer_row(struct row_finder *finder, uint64_t link_address, struct row *row)
{
    struct inference *inference = row_sources_inference(finder->sources);
    return inference && inference_row(inference, link_address, row) == DECIDED &&
           !row_lacks_return_address(row);
}

/* Padding runs where one function falls into the next, and changes nothing on the way. So it has
 * the first row of that one. */
static bool find_row_after_padding(struct row_finder *finder, uint64_t link_address,
                                   struct row *row)
{
    enum { LONGEST_PADDING = 128 };
    const struct code *code = &finder->sources->code;
    const struct code_bytes *text = code_text_at(code, link_address);
    if (!text || !code->is_readable(code->owner))
        return false;
    for (uint64_t at = link_address; at < MIN(text->end, link_address + LONGEST_PADDING);) {
        struct instruction instruction;
        struct effect effects[INSTRUCTION_MAX_EFFECTS];
        struct fde fde;
        code_decode(code, text, at, &instruction, effects);
        if (!instruction.is_filler || instruction.control != CONTROL_NEXT)
            return false;
        at += instruction.size;
        if (row_sources_find_fde(finder->sources, at, &fde) == CFI_OK)
            return fde.start == at && cfi_fde_row(&fde, at, row) == CFI_OK &&
                   !row_lacks_return_address(row);
    }
    return false;
}

static enum walk_end infer(void *context, uint64_t link_address, struct row *row)
{
    struct row_finder *finder = context;
    struct inference *inference = row_sources_inference(finder->sources);
    const struct function *function =
        inference ? inference_function(inference, link_address) : NULL;
    if (function && finder->entry && function->entry == finder->entry)
        return WALK_ROOT;
    bool is_found = function ? infer_row(finder, link_address, row)
                             : inference && find_row_after_padding(finder, link_address, row);
    return is_found ? WALK_ONWARD : WALK_NO_RULE;
}

/* SFrame leaves out most saved registers, and a caller's CFA may be in one of them. */
static void complete(struct row *row, const struct row *inferred)
{
    for (unsigned column = 0; column < ARCH_WALKED_REGISTERS; column++)
        if (column != row->return_column && row_rule(row, column).kind == RULE_UNDEFINED)
            row_set_rule(row, column, row_rule(inferred, column));
}

/* Assembly may have subroutines under the FDE of the code that calls them, and so under its row.
 * Inference from the FDE's start never gets there. A direct call proves such an entry. */
static bool infer_subroutine(struct row_finder *finder, uint64_t link_address,
                             const struct row *said, struct row *row)
{
    const struct function *whole = inference_function(finder->sources->inference, link_address);
    if (!whole || whole->verdict == VERDICT_VERIFIED)
        return false;
    const struct function *part =
        inference_function(row_sources_bare_inference(finder->sources), link_address);
    return part && part->entry > whole->start && part->entry < whole->end &&
           function_find_row(part, link_address, row) && !row_lacks_return_address(row) &&
           !rule_equal(&row->cfa, &said->cfa) && calls_is_called(&finder->calls, part->entry);
}

/* Inference does not judge instructions that look like padding, though they may run. Where both
 * rows go on to an address at which the table's is proven wrong, it is wrong at those too. */
static bool is_disproved(const struct function *function, const struct row *said,
                         const struct row *inferred)
{
    struct range both = {MAX(said->start, inferred->start), MIN(said->end, inferred->end)};
    VECTOR_EACH(range, &function->disproved)
        if (range->start < both.end && both.start < range->end)
            return true;
    return false;
}

/* Gives the true row if the code proves the table's wrong. There must be inference. */
static bool correct(struct row_finder *finder, uint64_t link_address, const struct row *said,
                    struct row *row)
{
    return (infer_row(finder, link_address, row) &&
            is_disproved(inference_function(finder->sources->inference, link_address), said,
                         row)) ||
           infer_subroutine(finder, link_address, said, row);
}

static void amend(void *context, const struct fde *fde, uint64_t link_address,
                  struct row_answer *answer)
{
    struct row_finder *finder = context;
    struct row inferred;
    if (map_get(&finder->distrusted, fde->start) != MAP_ABSENT &&
        correct(finder, link_address, &answer->row, &inferred)) {
        row_copy(&answer->row, &inferred);
        answer->origin = ROW_CORRECTED;
    } else if ((fde->section == &finder->sources->sframe.table.section ||
                fde->section == &finder->sources->go.table.section) &&
               infer_row(finder, link_address, &inferred)) {
        complete(&answer->row, &inferred);
    }
}

static enum walk_end judge_root(void *context, uint64_t link_address, struct row *row)
{
    return calls_judge_root(&((struct row_finder *)context)->calls, link_address, row);
}

const struct go_runtime *row_finder_go_runtime(struct row_finder *finder)
{
    if (!finder->has_read_go)
        go_runtime_init(&finder->go, finder->sources->file);
    finder->has_read_go = true;
    return &finder->go;
}

/* By the stack pointer, since Go's code below it has lost the frame pointer. */
static bool infer_row_over_go(struct row_finder *finder, uint64_t link_address, struct row *row)
{
    int32_t depth;
    if (!infer_row(finder, link_address, row))
        return false;
    if (function_find_depth(inference_function(finder->sources->inference, link_address),
                            link_address, &depth))
        row->cfa = rule_sum(finder->sources->file->arch->sp, depth);
    return true;
}

/* Go's tables describe only its usual conventions, so this replaces their answer for the functions
 * that have others. Where only the runtime's structures lead to the caller there is no row, and
 * none may be assumed. Returns whether it has replaced the answer. */
static bool answer_for_go(struct row_finder *finder, struct code_address address,
                          struct row_answer *answer)
{
    const struct arch *arch = finder->sources->file->arch;
    uint64_t inside = code_address_inside(address);
    const struct go_function *function = go_runtime_function(row_finder_go_runtime(finder), inside);
    if (function->role == GO_INTERRUPTS && !arch_has_link_register(arch))
        answer->row.is_signal_frame = true;
    if (function->role < GO_CALLED_BY_C || answer->is_synthetic ||
        roots_cover(&finder->roots, inside))
        return false;
    bool has_row =
        function->role == GO_CALLED_BY_C
            ? infer_row_over_go(finder, inside, &answer->row)
            : go_stack_flow_row(&function->flow, arch, address.link_address, &answer->row);
    answer->origin = ROW_INFERRED;
    answer->verdict = has_row ? WALK_ONWARD : WALK_NO_RULE;
    return true;
}

void row_finder_answer(struct row_finder *finder, struct code_address address,
                       struct row_answer *answer)
{
    struct cfi_program scratch;
    struct row_evidence evidence = {
        .arch = finder->sources->file->arch,
        .packed = row_sources_packed(finder->sources),
        .entry = finder->entry,
        .scratch = &scratch,
        .context = finder,
        .find_fde = find_fde,
        .code_near = code_near,
        .is_root = is_root,
        .infer = infer,
        .amend = amend,
        .judge_root = judge_root,
    };
    row_policy_answer(&evidence, address, answer);
    if (answer_for_go(finder, address, answer) || answer->verdict != WALK_NO_RULE)
        return;
    row_copy(&answer->row, evidence.arch->frame_pointer_row);
    answer->origin = ROW_FROM_FRAME_POINTER;
    answer->verdict = WALK_ONWARD;
}

/* Returns whether the key is new. */
static bool add_to_set(struct map *set, uint64_t key)
{
    size_t count = set->count;
    map_set(set, key, true);
    return set->count > count;
}

bool row_finder_audit(struct row_finder *finder, uint64_t link_address)
{
    struct fde fde;
    struct cfi_program said;
    struct row truth;
    return add_to_set(&finder->audited, link_address) &&
           row_sources_find_fde(finder->sources, link_address, &fde) == CFI_OK &&
           row_sources_inference(finder->sources) &&
           cfi_program_find(&said, &fde, link_address) == CFI_OK &&
           correct(finder, link_address, &said.row, &truth) &&
           add_to_set(&finder->distrusted, fde.start);
}

/* An analysis also reads callees, and searches the code around for jumps into the function. */
static uint32_t cost_of(const struct code *code, const struct function *function)
{
    enum { LEAST_OVERHEAD = 128, MOST_OVERHEAD = 4096, SEARCHED_PER_BYTE = 128 };
    const struct code_bytes *text = code_text_at(code, function->start);
    uint64_t search = MIN((text->end - text->start) / SEARCHED_PER_BYTE, MOST_OVERHEAD);
    return MIN(LEAST_OVERHEAD + search + function->end - function->start, INT32_MAX);
}

bool row_finder_audit_function(struct row_finder *finder, uint64_t link_address, uint32_t *cost)
{
    struct fde fde;
    if (row_sources_find_fde(finder->sources, link_address, &fde) != CFI_OK ||
        !add_to_set(&finder->audited_functions, fde.start))
        return false;
    struct inference *inference = row_sources_inference(finder->sources);
    const struct function *function =
        inference ? inference_function(inference, link_address) : NULL;
    if (!function)
        return false;
    row_sources_drop_pages(finder->sources);
    *cost = cost_of(&finder->sources->code, function);
    return function->disproved.count && add_to_set(&finder->distrusted, fde.start);
}

bool row_finder_confirms(struct row_finder *finder, uint64_t link_address)
{
    struct row inferred;
    if (!infer_row(finder, link_address, &inferred))
        return false;
    if (inference_function(finder->sources->inference, link_address)->verdict == VERDICT_VERIFIED)
        return true;
    struct row_answer said;
    row_finder_answer(finder, (struct code_address){link_address}, &said);
    if (said.verdict != WALK_ONWARD)
        return false;
    struct rule slot = row_rule(&said.row, said.row.return_column);
    struct rule true_slot = row_rule(&inferred, inferred.return_column);
    return rule_equal(&said.row.cfa, &inferred.cfa) && rule_equal(&slot, &true_slot);
}

/* A part that was split off has the callers of its owner. */
static enum caller_signs read_signs(struct calls *calls, const struct function *function)
{
    if (calls_is_called(calls, function->entry))
        return CALLER_SHOWN;
    if (function->entry != function->start ||
        !calls_never_returns(calls, (struct range){function->start, function->end}))
        return CALLER_POSSIBLE;
    return calls_is_taken(calls, function->start) ? CALLER_PLANTED : CALLER_NEEDLESS;
}

enum caller_signs row_finder_caller_signs(struct row_finder *finder, uint64_t link_address)
{
    struct inference *inference = row_sources_inference(finder->sources);
    const struct function *function =
        inference ? inference_function(inference, link_address) : NULL;
    if (!function)
        return CALLER_SHOWN;
    if (map_get(&finder->callers, function->start) == MAP_ABSENT)
        map_set(&finder->callers, function->start, read_signs(&finder->calls, function));
    return map_get(&finder->callers, function->start);
}
