#include "binary/rows/roots.h"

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

void roots_deinit(struct roots *roots)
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

bool roots_cover(struct roots *roots, uint64_t link_address)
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

bool roots_is_first_return(struct roots *roots, uint64_t link_address)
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
