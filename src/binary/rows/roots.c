#include "binary/rows/roots.h"

enum root_kind {
    ROOT_FUNCTION, /* it starts a stack, or switches to one that its caller is not on */
    ROOT_PLANTER,  /* it makes a stack, with a code address that it computes at the bottom */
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
    {ROOT_PLANTER, NULL, "makecontext"},
};

void roots_deinit(struct roots *roots)
{
    vector_deinit(&roots->functions);
    vector_deinit(&roots->planted);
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

static void add_planted(struct roots *roots, const struct symbol *planter)
{
    enum { MOST_ADDRESSES = 4 };
    struct inference *inference = row_sources_inference(roots->sources);
    vector_reserve(&roots->planted, MOST_ADDRESSES);
    if (inference)
        roots->planted.count += inference_taken_addresses(
            inference, planter->start, roots->planted.items + roots->planted.count, MOST_ADDRESSES);
}

bool roots_plant(struct roots *roots, uint64_t link_address)
{
    struct symbol symbol;
    for (size_t i = 0; !roots->has_planted && i < COUNT_OF(runtime_roots); i++)
        if (find_root(roots->sources->file, &runtime_roots[i], ROOT_PLANTER, &symbol))
            add_planted(roots, &symbol);
    roots->has_planted = true;
    VECTOR_EACH(planted, &roots->planted)
        if (*planted == link_address)
            return true;
    return false;
}
