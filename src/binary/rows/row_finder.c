#include "binary/rows/row_finder.h"

#include "cfi/row_policy.h"

enum root_kind {
    ROOT_FUNCTION,    /* it starts a stack, or switches to one that its caller is not on */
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
    {ROOT_FUNCTION, ".go.buildinfo", "runtime.mcall"},
    {ROOT_FUNCTION, ".go.buildinfo", "runtime.morestack"},
    {ROOT_FUNCTION, ".go.buildinfo", "runtime.systemstack"},
    {ROOT_FUNCTION, ".go.buildinfo", "runtime.asmcgocall"},
    {ROOT_FUNCTION, ".go.buildinfo", "runtime.cgocallback"},
    {ROOT_FUNCTION, ".go.buildinfo", "runtime.nanotime1"},
    {ROOT_FUNCTION, ".go.buildinfo", "time.now"},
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
    *finder = (struct row_finder){.sources = sources, .roots.sources = sources};
}

void row_finder_deinit(struct row_finder *finder)
{
    roots_deinit(&finder->roots);
    map_deinit(&finder->audited);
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
    return size < before ? (struct nearby_code){file->arch, bytes}
                         : (struct nearby_code){file->arch, bytes + before, before, size - before};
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

static enum walk_end infer(void *context, uint64_t link_address, struct row *row)
{
    struct row_finder *finder = context;
    struct inference *inference = row_sources_inference(finder->sources);
    const struct function *function =
        inference ? inference_function(inference, link_address) : NULL;
    if (function && finder->entry && function->entry == finder->entry)
        return WALK_ROOT;
    return infer_row(finder, link_address, row) ? WALK_ONWARD : WALK_NO_RULE;
}

/* SFrame leaves out most saved registers, and a caller's CFA may be in one of them. */
static void complete(struct row *row, const struct row *inferred)
{
    for (unsigned column = 0; column < ARCH_WALKED_REGISTERS; column++)
        if (column != row->return_column && row_rule(row, column).kind == RULE_UNDEFINED)
            row_set_rule(row, column, row_rule(inferred, column));
}

static void amend(void *context, const struct fde *fde, uint64_t link_address,
                  struct row_answer *answer)
{
    struct row_finder *finder = context;
    struct row inferred;
    if (map_get(&finder->distrusted, fde->start) != MAP_ABSENT &&
        inference_disproves(finder->sources->inference, link_address) &&
        infer_row(finder, link_address, &inferred)) {
        row_copy(&answer->row, &inferred);
        answer->origin = ROW_CORRECTED;
    } else if (fde->section == &finder->sources->sframe.table.section &&
               infer_row(finder, link_address, &inferred)) {
        complete(&answer->row, &inferred);
    }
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
    };
    row_policy_answer(&evidence, address, answer);
    if (answer->verdict != WALK_NO_RULE)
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
    if (!add_to_set(&finder->audited, link_address) ||
        row_sources_find_fde(finder->sources, link_address, &fde) != CFI_OK)
        return false;
    struct inference *inference = row_sources_inference(finder->sources);
    return inference && inference_disproves(inference, link_address) &&
           add_to_set(&finder->distrusted, fde.start);
}
