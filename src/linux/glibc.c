#include "linux/glibc.h"

#include <gnu/lib-names.h>
#include <limits.h>

/* The greatest number that follows the prefix anywhere in the section, or 0. */
static unsigned greatest_after(const struct elf_file *file, const char *section, const char *prefix)
{
    struct elf_bytes contents;
    if (!elf_file_section(file, section, &contents))
        return 0;
    const uint8_t *at = contents.bytes, *end = at + contents.size;
    unsigned greatest = 0;
    while ((at = memmem(at, end - at, prefix, strlen(prefix)))) {
        unsigned number = 0;
        for (at += strlen(prefix); at < end && *at >= '0' && *at <= '9'; at++)
            number = number * 10 + (*at - '0');
        greatest = MAX(greatest, number);
    }
    return greatest;
}

bool glibc_is_loader(const struct elf_file *file)
{
    static const char symbol[] = "_rtld_global";
    struct elf_bytes names;
    return elf_file_section(file, ".dynstr", &names) &&
           memmem(names.bytes, names.size, symbol, sizeof symbol);
}

/* It is in the answer to --version. The versions of symbols would mislead: vendors backport them.
 */
unsigned glibc_release_of(const struct elf_file *loader)
{
    return greatest_after(loader, ".rodata", "release version 2.");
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

/* An agent that was built on a later release may need that one. */
static unsigned release_needed(const char *agent_path)
{
    AUTO_ELF_FILE struct elf_file *agent = open_or_null(agent_path);
    unsigned newest = agent ? greatest_after(agent, ".dynstr", "GLIBC_2.") : 0;
    return MAX(newest, GLIBC_FIRST_FOR_AGENTS);
}

struct error *glibc_check_system(const char *agent_path)
{
    AUTO_ELF_FILE struct elf_file *loader = glibc_open_system_loader();
    if (!loader)
        return NULL;
    unsigned release = glibc_release_of(loader), needed = release_needed(agent_path);
    if (release >= needed)
        return NULL;
    AUTO_FREE char *found = release ? xformat("2.%u", release) : xstrdup("an older one");
    return error_advise(
        error_new("backstay's agents need glibc 2.%u, and this system has %s", needed, found),
        "use 'backstay record' with the kernel's sampler, which needs no agent");
}
