#include "linux/glibc.h"

#include <gnu/lib-names.h>
#include <limits.h>

bool glibc_is_loader(const struct elf_file *file)
{
    static const char symbol[] = "_rtld_global";
    struct elf_bytes names;
    return elf_file_section(file, ".dynstr", &names) &&
           memmem(names.bytes, names.size, symbol, sizeof symbol);
}

unsigned glibc_release_of(const struct elf_file *loader)
{
    struct elf_bytes data;
    return elf_file_section(loader, ".rodata", &data) ? glibc_release_in(data.bytes, data.size) : 0;
}

static struct elf_file *open_or_null(const char *path)
{
    struct elf_file *file = NULL;
    error_free(elf_file_open(path, &file));
    return file;
}

struct elf_file *glibc_open_loader_of(const struct elf_file *program)
{
    const GElf_Phdr *segment = elf_file_find_segment(program, PT_INTERP);
    char path[PATH_MAX] = "";
    if (segment)
        elf_file_peek(program, segment->p_vaddr, path, MIN(segment->p_filesz, sizeof path - 1));
    return open_or_null(path);
}

/* Takes the file, which may be NULL. */
static struct elf_file *keep_if_glibc(struct elf_file *loader)
{
    if (loader && glibc_is_loader(loader))
        return loader;
    elf_file_close(loader);
    return NULL;
}

/* Some systems have it at none of the usual paths. */
struct elf_file *glibc_open_system_loader(void)
{
    struct elf_file *loader =
        keep_if_glibc(open_or_null("/lib64/" LD_SO)) ?: keep_if_glibc(open_or_null("/lib/" LD_SO));
    AUTO_ELF_FILE struct elf_file *shell = loader ? NULL : open_or_null("/bin/sh");
    return shell ? keep_if_glibc(glibc_open_loader_of(shell)) : loader;
}

struct error *glibc_check_system(void)
{
    AUTO_ELF_FILE struct elf_file *loader = glibc_open_system_loader();
    if (!loader)
        return NULL;
    unsigned release = glibc_release_of(loader);
    if (release >= GLIBC_FIRST_FOR_AGENTS)
        return NULL;
    AUTO_FREE char *found = release ? xformat("2.%u", release) : xstrdup("an older one");
    return error_advise(error_new("backstay's agents need glibc 2.%u, and this system has %s",
                                  GLIBC_FIRST_FOR_AGENTS, found),
                        GLIBC_AGENT_REMEDY);
}
