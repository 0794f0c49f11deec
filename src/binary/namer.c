#include "binary/namer.h"

#include "binary/debug_file.h"
#include "binary/demangle.h"
#include "binary/symbols.h"

struct namer {
    struct elf_file *debug;
    struct symbol_table symbols;
    char *function;
    struct place place;
};

void namer_note(const struct namer_listener *listener, const char *format, ...)
{
    if (!listener || !listener->note)
        return;
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvformat(format, arguments);
    va_end(arguments);
    listener->note(listener->context, text);
}

struct namer *namer_open_elf(struct elf_file *file, const struct namer_listener *listener)
{
    struct namer *namer = xcalloc(1, sizeof *namer);
    namer->debug = debug_file_open(file, listener) ?: debug_file_open_embedded(file, listener);
    symbol_table_add_with_debug(&namer->symbols, file, namer->debug);
    return namer;
}

struct namer *namer_open_kernel(void)
{
    return xcalloc(1, sizeof(struct namer));
}

struct namer *namer_open_jit(__attribute__((unused)) const char *map_path)
{
    return xcalloc(1, sizeof(struct namer));
}

void namer_close(struct namer *namer)
{
    if (!namer)
        return;
    symbol_table_deinit(&namer->symbols);
    elf_file_close(namer->debug);
    free(namer->function);
    free(namer);
}

size_t namer_locate(struct namer *namer, uint64_t link_address, const struct place **places)
{
    const struct symbol *symbol = symbol_table_find(&namer->symbols, link_address);
    if (!symbol)
        return 0;
    free(namer->function);
    namer->function = demangle(symbol->name);
    namer->place = (struct place){namer->function, ""};
    *places = &namer->place;
    return 1;
}
