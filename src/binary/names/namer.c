#include "binary/names/namer.h"

#include <errno.h>

#include "binary/debug/debug_file.h"
#include "binary/debug/debuginfod.h"
#include "binary/debug/demangle.h"
#include "binary/debug/dwarf_file.h"
#include "binary/debug/dwarf_index.h"
#include "binary/names/go_lines.h"
#include "binary/names/jit_map.h"
#include "binary/names/kernel_symbols.h"
#include "binary/names/plt.h"
#include "binary/names/running_kernel.h"

struct namer {
    struct symbol_table symbols;

    struct elf_file *debug;
    bool misses_download;
    struct dwarf_index *dwarf;
    struct go_lines go;
    struct plt plt;

    const char *kernel_list; /* NULL for other code */
    bool has_read_kernel;
    bool has_read_list;        /* and not only its copy */
    VECTOR(uint64_t) expected; /* of the kernel's addresses */

    const char *symbol; /* the last one that was demangled */
    char *function;
    const struct symbol *compared; /* with its aliases, last */
    bool is_shared;
    struct place place;
};

static void find_debug_file(struct namer *namer, const struct elf_file *file,
                            const struct namer_listener *listener)
{
    namer->debug =
        debug_file_open(file, listener) ?: debuginfod_fetch(file->build_id, file->path, listener);
    namer->misses_download = !namer->debug && *file->build_id && listener && listener->is_offline &&
                             debuginfod_is_in_use();
    namer->debug = namer->debug ?: debug_file_open_embedded(file, listener);
}

struct namer *namer_open_elf(struct elf_file *file, const struct namer_listener *listener)
{
    struct namer *namer = xcalloc(1, sizeof *namer);
    bool is_unchanged = elf_file_is_unchanged(file);
    if (!is_unchanged) {
        namer_note(listener, "some names may be missing: %s was overwritten", file->path);
        elf_cntl(file->elf, ELF_C_FDDONE); /* what was read before is still good */
    }
    if (is_unchanged && dwarf_file_is_in(file)) {
        namer->dwarf = dwarf_index_open(file, listener);
    } else {
        find_debug_file(namer, file, listener);
        if (namer->debug && dwarf_file_is_in(namer->debug))
            namer->dwarf = dwarf_index_open(namer->debug, listener);
    }
    symbol_table_add_with_debug(&namer->symbols, file, namer->debug);
    if (is_unchanged)
        go_lines_init(&namer->go, file);
    namer->plt.file = file;
    return namer;
}

bool namer_misses_download(const struct namer *namer)
{
    return namer->misses_download;
}

struct namer *namer_open_kernel(void)
{
    return namer_open_kernel_list(RUNNING_KERNEL_LIST);
}

struct namer *namer_open_kernel_list(const char *path)
{
    struct namer *namer = xcalloc(1, sizeof *namer);
    namer->kernel_list = path;
    return namer;
}

bool namer_has_read_kernel_list(const struct namer *namer)
{
    return namer->has_read_list;
}

struct namer *namer_open_jit(const char *map_path, uid_t owner,
                             const struct namer_listener *listener)
{
    struct namer *namer = xcalloc(1, sizeof *namer);
    struct error *error = jit_map_read(&namer->symbols, map_path, owner);
    if (error && error->code != ENOENT)
        namer_note(listener, "%s", error->message);
    error_free(error);
    return namer;
}

void namer_close(struct namer *namer)
{
    if (!namer)
        return;
    dwarf_index_close(namer->dwarf);
    vector_deinit(&namer->expected);
    go_lines_deinit(&namer->go);
    plt_deinit(&namer->plt);
    symbol_table_deinit(&namer->symbols);
    elf_file_close(namer->debug);
    free(namer->function);
    free(namer);
}

/* The symbol that a stub at the address leads to, or NULL. */
static const char *stub_target(struct namer *namer, uint64_t link_address)
{
    if (!namer->plt.file || symbol_table_find(&namer->symbols, link_address))
        return NULL;
    return plt_target(&namer->plt, &namer->symbols, link_address);
}

void namer_expect(struct namer *namer, uint64_t link_address)
{
    if (namer->kernel_list && !namer->has_read_kernel)
        vector_push(&namer->expected, link_address);
    if (namer->dwarf && !stub_target(namer, link_address))
        dwarf_index_expect(namer->dwarf, link_address);
}

static int compare_addresses(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* Reads the symbols of the expected addresses, and at the first other one all of them. */
static void read_kernel_symbols(struct namer *namer, uint64_t address)
{
    if (!namer->has_read_kernel)
        vector_sort(&namer->expected, compare_addresses);
    if (namer->expected.count && !bsearch(&address, namer->expected.items, namer->expected.count,
                                          sizeof address, compare_addresses)) {
        namer->expected.count = 0;
        namer->has_read_kernel = false;
    }
    if (namer->has_read_kernel)
        return;
    namer->has_read_kernel = true;
    namer->symbol = NULL;
    symbol_table_deinit(&namer->symbols);
    namer->has_read_list |= kernel_symbols_read(&namer->symbols, namer->kernel_list,
                                                namer->expected.items, namer->expected.count);
}

static char *demangle_stub(const char *target)
{
    AUTO_FREE char *function = demangle(target);
    return xformat("%s@plt", function);
}

/* Some linkers give a stub a symbol: that of its target, with a suffix. */
static char *demangle_function_or_stub(const char *symbol)
{
    const char *suffix = strrchr(symbol, '$');
    if (!suffix || (strcmp(suffix, "$plt") != 0 && strcmp(suffix, "$pltgot") != 0))
        return demangle(symbol);
    AUTO_FREE char *target = memory_check(strndup(symbol, suffix - symbol));
    return demangle_stub(target);
}

static const char *function_of(struct namer *namer, const struct symbol *symbol)
{
    if (symbol->traits & SYMBOL_VERBATIM)
        return symbol->name;
    if (symbol->name != namer->symbol) {
        free(namer->function);
        namer->function = demangle_function_or_stub(symbol->name);
        namer->symbol = symbol->name;
    }
    return namer->function;
}

static const char *stub_name(struct namer *namer, const char *target)
{
    free(namer->function);
    namer->function = demangle_stub(target);
    namer->symbol = NULL;
    return namer->function;
}

const struct symbol *namer_symbol(const struct namer *namer, uint64_t link_address)
{
    return symbol_table_find(&namer->symbols, link_address);
}

const struct symbol_table *namer_symbols(const struct namer *namer)
{
    return &namer->symbols;
}

const char *namer_function(struct namer *namer, uint64_t link_address)
{
    const struct symbol *symbol = namer_symbol(namer, link_address);
    const char *target = stub_target(namer, link_address);
    return target ? stub_name(namer, target) : symbol ? function_of(namer, symbol) : NULL;
}

const struct elf_file *namer_debug_file(const struct namer *namer)
{
    return namer->debug ?: namer->plt.file;
}

/* Whether an alias gives another name, as the several symbols of a C++ constructor do not. A
 * resolver always has a second name, and goes by that of the function that it picks. */
static bool is_shared(struct namer *namer, const struct symbol *symbol, const char *function)
{
    if (symbol == namer->compared)
        return namer->is_shared;
    namer->compared = symbol;
    namer->is_shared = false;
    const struct symbol_alias *aliases;
    size_t count = symbol->traits & SYMBOL_RESOLVER
                       ? 0
                       : symbol_table_aliases(&namer->symbols, symbol, &aliases);
    for (size_t i = 0; i < count && !namer->is_shared; i++) {
        AUTO_FREE char *other =
            strcmp(aliases[i].name, symbol->name) ? demangle(aliases[i].name) : NULL;
        namer->is_shared = other && strcmp(other, function) != 0;
    }
    return namer->is_shared;
}

size_t namer_locate(struct namer *namer, uint64_t link_address, const struct place **places)
{
    if (namer->kernel_list)
        read_kernel_symbols(namer, link_address);
    const char *function = namer_function(namer, link_address);
    const struct symbol *symbol = namer_symbol(namer, link_address);
    size_t count = 0;
    if (namer->dwarf && !stub_target(namer, link_address)) {
        struct symbol_name name = {function, symbol && is_shared(namer, symbol, function)};
        count = dwarf_index_locate(namer->dwarf, link_address, name, places);
    }
    if (!count && symbol && (symbol->traits & SYMBOL_VERBATIM))
        count = go_lines_locate(&namer->go, symbol, link_address, places);
    if (count || !function)
        return count;
    namer->place = (struct place){function, ""};
    *places = &namer->place;
    return 1;
}

size_t namer_locate_by_start(struct namer *namer, uint64_t start, const struct place **places)
{
    const struct symbol *label = namer_symbol(namer, start);
    if (!label || label->start != start || !(label->traits & SYMBOL_UNSIZED) ||
        label->end != start + 1)
        return 0;
    namer->place = (struct place){function_of(namer, label), ""};
    *places = &namer->place;
    return 1;
}

uint32_t namer_offset(const struct namer *namer, uint64_t link_address)
{
    const struct symbol *symbol = symbol_table_find(&namer->symbols, link_address);
    return symbol && !strchr(symbol->name, '.') ? link_address - symbol->start : 0;
}
