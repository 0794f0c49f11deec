#include "target/runtime_binary.h"

#include <ctype.h>

#include "base/text.h"
#include "binary/elf/elf_symbols.h"
#include "runtime/runtimes.h"
#include "target/callees.h"

static size_t read_file(const struct runtime_file *file, uint64_t link_address, void *out,
                        size_t size)
{
    const struct runtime_binary *binary = file->context;
    return elf_file_peek(binary->elf, link_address, out, size);
}

static bool find_symbol(const struct runtime_file *file, const char *name,
                        struct runtime_symbol *symbol)
{
    const struct runtime_binary *binary = file->context;
    if (exports_find(&binary->exports, file, name, symbol))
        return true;
    struct elf_symbols all = elf_symbols_read(binary->elf, SHT_SYMTAB);
    for (size_t i = 0; i < all.count; i++) {
        struct elf_symbol entry = elf_symbols_get(&all, i);
        *symbol = (struct runtime_symbol){entry.value, entry.size};
        if (entry.section != SHN_UNDEF && strcmp(entry.name, name) == 0)
            return true;
    }
    return false;
}

static uint64_t dynamic_value(const struct runtime_file *file, int64_t tag)
{
    const struct runtime_binary *binary = file->context;
    return elf_file_dynamic_value(binary->elf, tag);
}

static void visit_callees(const struct runtime_file *file, uint64_t link_address,
                          callee_visitor *visit, void *context)
{
    const struct runtime_binary *binary = file->context;
    callees_visit(binary->code, link_address, visit, context);
}

static bool is_marked(const struct runtime_file *file, const struct runtime *runtime)
{
    const struct runtime_binary *binary = file->context;
    return exports_find(&binary->exports, &binary->file, runtime->marker,
                        &(struct runtime_symbol){0}) ||
           (runtime->marker_section &&
            elf_file_find_section(binary->elf, runtime->marker_section, &(GElf_Shdr){0}));
}

struct runtime_binary *runtime_binary_recognize(struct binary *code)
{
    const struct elf_file *elf = binary_file(code);
    if (!elf->arch || elf->arch->big_endian || HOST_IS_BIG_ENDIAN)
        return NULL;
    struct runtime_binary *binary = xmalloc(sizeof *binary);
    *binary = (struct runtime_binary){
        .file = {elf->arch, elf->path, find_symbol, read_file, binary, dynamic_value,
                 visit_callees},
        .code = code,
        .elf = elf,
        .exports = {elf_file_dynamic_value(elf, DT_GNU_HASH), elf_file_dynamic_value(elf, DT_HASH),
                    elf_file_dynamic_value(elf, DT_SYMTAB), elf_file_dynamic_value(elf, DT_STRTAB)},
    };
    if (runtimes_recognize(compiled_runtimes, is_marked, &binary->file, &binary->build) ||
        runtimes_recognize(interpreted_runtimes, is_marked, &binary->file, &binary->build))
        return binary;
    free(binary);
    return NULL;
}

/* Only the name can tell. A runtime that was renamed merely keeps its frames in view. */
bool runtime_binary_is_plain(const struct runtime_binary *binary)
{
    const char *name = text_base_name(binary->elf->path), *own = binary->build.runtime->binary_name;
    name += strncmp(name, "lib", strlen("lib")) == 0 ? strlen("lib") : 0;
    size_t size = strlen(own);
    return strncmp(name, own, size) == 0 && !isalpha((unsigned char)name[size]) &&
           name[size] != '_';
}
