#include "trace/advice.h"

#include "arch/host.h"
#include "base/text.h"
#include "binary/elf/elf_symbols.h"
#include "binary/names/symbols.h"
#include "channel/channel.h"
#include "linux/glibc.h"
#include "linux/program_file.h"
#include "trace/patch/entries.h"

static bool has_symbol(const struct elf_file *file, const char *name)
{
    return program_file_has_string(file, ".dynstr", name) ||
           program_file_has_string(file, ".strtab", name);
}

static bool has_agent_linked(const struct elf_file *file)
{
    return program_file_has_string(file, ".rodata", CHANNEL_VARIABLE);
}

bool trace_advice_imports(const struct elf_file *file, const char *name)
{
    struct elf_bytes symbols, names;
    if (!elf_file_section(file, ".dynsym", &symbols) || !elf_file_section(file, ".dynstr", &names))
        return false;
    size_t size = strlen(name) + 1;
    Elf64_Sym symbol;
    for (size_t at = 0; at + sizeof symbol <= symbols.size; at += sizeof symbol) {
        memcpy(&symbol, symbols.bytes + at, sizeof symbol);
        if (symbol.st_shndx == SHN_UNDEF && symbol.st_name + size <= names.size &&
            memcmp(names.bytes + symbol.st_name, name, size) == 0)
            return true;
    }
    return false;
}

bool trace_advice_has_entry_hooks(const struct elf_file *file)
{
    return trace_advice_imports(file, "mcount") || trace_advice_imports(file, "_mcount") ||
           trace_advice_imports(file, "__fentry__") ||
           trace_advice_imports(file, "__cyg_profile_func_enter_bare");
}

static bool defines(const struct elf_file *file, const char *function)
{
    struct symbol symbol;
    return symbol_lookup(file, function, &symbol);
}

/* The ABI gives these two functions to the loader and to the C library. */
bool trace_advice_is_loader(const struct elf_file *file)
{
    return !elf_file_find_segment(file, PT_INTERP) && !elf_file_dynamic_value(file, DT_NEEDED) &&
           defines(file, "__tls_get_addr");
}

bool trace_advice_is_c_runtime(const struct elf_file *file)
{
    return elf_file_dynamic_value(file, DT_SONAME) &&
           (trace_advice_is_loader(file) || defines(file, "__libc_start_main"));
}

bool trace_advice_times_itself(const char *command)
{
    AUTO_ELF_FILE struct elf_file *file = program_file_open(command);
    return file && trace_advice_imports(file, "__cyg_profile_func_exit") &&
           !trace_advice_has_entry_hooks(file) && !entries_are_prepared(file);
}

struct error *trace_advice_check(const char *command)
{
    AUTO_ELF_FILE struct elf_file *file = program_file_open(command);
    if (file && (has_symbol(file, "___rouent") || has_symbol(file, "___rouent64")) &&
        !has_symbol(file, "__cyg_profile_func_enter"))
        return error_advise(
            error_new("%s was built with -Mprof=func, whose hooks are private to PGI's profiler",
                      command),
            "rebuild it with -Minstrument");
    const char *obstacle =
        file && !has_agent_linked(file) ? program_file_loader_obstacle(file) : NULL;
    if (obstacle)
        return error_advise(error_new("the tracer's agent cannot enter %s: %s", command, obstacle),
                            GLIBC_AGENT_REMEDY);
    return NULL;
}

static char *explain_absent_agent(const char *command, const char *archive_path)
{
    AUTO_ELF_FILE struct elf_file *file = program_file_open(command);
    AUTO_FREE char *archive = text_shell_quoted(archive_path);
    if (file && program_file_changes_identity(file))
        return xformat("%s is setuid or setgid, so the loader keeps the agent out; trace a copy "
                       "without that bit",
                       command);
    if (file && has_agent_linked(file))
        return xformat("the agent that is linked into %s did not start: the program ended too "
                       "early, /proc is missing, or the agent is of another version of backstay",
                       command);
    if (file && !elf_file_find_segment(file, PT_INTERP))
        return xformat("%s is statically linked, so the agent cannot enter it; build it with "
                       "-finstrument-functions, and link it with %s -Wl,--eh-frame-hdr",
                       command, archive);
    return xformat(
        "the agent did not start in %s, which needs a 64-bit program with glibc, no file "
        "capabilities, and /proc; 'backstay record' needs none of these",
        command);
}

static bool defines_hook(const struct elf_file *file, uint32_t table)
{
    struct elf_symbols symbols = elf_symbols_read(file, table);
    for (size_t i = 0; i < symbols.count; i++) {
        struct elf_symbol symbol = elf_symbols_get(&symbols, i);
        if (symbol.section != SHN_UNDEF && strcmp(symbol.name, "__cyg_profile_func_enter") == 0)
            return !has_agent_linked(file);
    }
    return false;
}

char *trace_advice_explain(const char *command, bool has_agent_started, const char *archive_path)
{
    if (!has_agent_started)
        return explain_absent_agent(command, archive_path);
    AUTO_ELF_FILE struct elf_file *file = program_file_open(command);
    if (file && (defines_hook(file, SHT_DYNSYM) || defines_hook(file, SHT_SYMTAB)))
        return xformat(
            "%s defines __cyg_profile_func_enter itself, so the agent's is never called; "
            "build it without its own hooks, or trace it as it is with --patch",
            command);
    return xformat("%s called no hooks; build it with -finstrument-functions, -pg or "
                   "-fpatchable-function-entry=5, or trace it as it is with --patch",
                   command);
}

const char *trace_advice_obstacle(const char *command)
{
    AUTO_ELF_FILE struct elf_file *file = program_file_open(command);
    if (!file || has_agent_linked(file))
        return NULL;
    return program_file_obstacle(file)
               ?: file->arch == host_arch ? NULL
                                          : "it is for another kind of processor";
}

bool trace_advice_has_start_up_code(const struct elf_file *library)
{
    return has_symbol(library, "__gmon_start__");
}
