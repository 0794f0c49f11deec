#include "linux/program_file.h"

#include <sys/xattr.h>

#include "arch/host.h"
#include "linux/glibc.h"

struct elf_file *program_file_open(const char *command)
{
    struct elf_file *file = NULL;
    if (strchr(command, '/')) {
        error_free(elf_file_open(command, &file));
        return file;
    }
    AUTO_FREE char *folders = xstrdup(getenv("PATH") ?: "/bin:/usr/bin");
    for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));) {
        AUTO_FREE char *path = xformat("%s/%s", *folder ? folder : ".", command);
        if (access(path, X_OK) == 0) {
            error_free(elf_file_open(path, &file));
            break;
        }
    }
    return file;
}

bool program_file_has_string(const struct elf_file *file, const char *section, const char *text)
{
    struct elf_bytes strings;
    return elf_file_section(file, section, &strings) &&
           memmem(strings.bytes, strings.size, text, strlen(text) + 1);
}

bool program_file_changes_identity(const struct elf_file *file)
{
    const struct stat *status = &file->status;
    return (status->st_mode & S_ISUID && status->st_uid != getuid()) ||
           (status->st_mode & S_ISGID && status->st_gid != getgid());
}

static bool is_loader(const struct elf_file *file)
{
    return !elf_file_find_segment(file, PT_INTERP) && glibc_is_loader(file);
}

/* One that uses a loader only to be relocated sets up its threads without the C library. */
static bool is_static(const struct elf_file *file)
{
    return !elf_file_find_segment(file, PT_INTERP) || !elf_file_dynamic_value(file, DT_NEEDED);
}

/* The loader may be NULL. */
static const char *obstacle_in_loader(const struct elf_file *loader)
{
    if (loader && !glibc_is_loader(loader))
        return "its dynamic loader is not glibc's";
    if (loader && glibc_release_of(loader) < GLIBC_FIRST_FOR_AGENTS)
        return "its glibc is older than 2.35";
    return NULL;
}

const char *program_file_loader_obstacle(const struct elf_file *file)
{
    if (file->arch != host_arch)
        return NULL;
    if (is_loader(file))
        return obstacle_in_loader(file);
    AUTO_ELF_FILE struct elf_file *loader = is_static(file) ? NULL : glibc_open_loader_of(file);
    return obstacle_in_loader(loader);
}

const char *program_file_obstacle(const struct elf_file *file)
{
    if (program_file_changes_identity(file))
        return "it is setuid or setgid";
    if (getuid() && getxattr(file->path, "security.capability", NULL, 0) > 0)
        return "it has file capabilities";
    if (file->arch == host_arch && is_static(file) && !is_loader(file))
        return "it is statically linked";
    return program_file_loader_obstacle(file);
}
