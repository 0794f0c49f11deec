#include "binary/debug/split_file.h"

#include <elfutils/libdwfl.h>
#include <libgen.h>

#define FIRST_TO_READ_PACKAGES "0.191"

enum { BESIDE_FILE, WHERE_COMPILED, PACKAGE, CANDIDATES };

struct candidates {
    char *paths[CANDIDATES];
};

static struct candidates list_candidates(const struct elf_file *file, const char *name,
                                         const char *compiled_in)
{
    AUTO_FREE char *path = realpath(file->path, NULL) ?: xstrdup(file->path);
    char *package = xformat("%s.dwp", path);
    if (*name == '/')
        return (struct candidates){{xstrdup(name), xstrdup(name), package}};
    const char *folder = dirname(path);
    return (struct candidates){{
        xformat("%s/%s", folder, name),
        *compiled_in == '/' ? xformat("%s/%s", compiled_in, name)
                            : xformat("%s/%s/%s", folder, compiled_in, name),
        package,
    }};
}

static void candidates_deinit(struct candidates *candidates)
{
    for (size_t i = 0; i < CANDIDATES; i++)
        free(candidates->paths[i]);
}

/* Of the library that is loaded, which may be newer than the one that backstay was built with. */
static bool reads_packages(void)
{
    return strverscmp(dwfl_version(NULL), FIRST_TO_READ_PACKAGES) >= 0;
}

static struct error *check_at(const char *path)
{
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return error_new("%s is not a regular file", path);
    AUTO_ELF_FILE struct elf_file *split = NULL;
    error_free(elf_file_open(path, &split));
    return split ? error_wrap(elf_file_check_compression(split), "%s", path) : NULL;
}

struct error *split_file_check(const struct elf_file *file, const char *name,
                               const char *compiled_in)
{
    AUTO(candidates_deinit) struct candidates candidates = list_candidates(file, name, compiled_in);
    for (size_t i = 0; i < CANDIDATES; i++)
        if (i != PACKAGE || reads_packages())
            TRY(check_at(candidates.paths[i]));
    return NULL;
}

char *split_file_explain(const struct elf_file *file, const char *name, const char *compiled_in)
{
    AUTO(candidates_deinit) struct candidates candidates = list_candidates(file, name, compiled_in);
    const char *version = dwfl_version(NULL);
    for (size_t i = 0; i < CANDIDATES; i++) {
        const char *path = candidates.paths[i];
        if (access(path, F_OK) != 0)
            continue;
        if (i == PACKAGE && !reads_packages())
            return xformat(
                "%s, which is missing; reading %s instead takes libdw %s, and this is %s", name,
                path, FIRST_TO_READ_PACKAGES, version);
        return xformat("%s, but %s is from another build, or libdw %s cannot read it", name, path,
                       version);
    }
    return xformat("%s, which is missing", name);
}
