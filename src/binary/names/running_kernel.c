#include "binary/names/running_kernel.h"

#include <string.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "base/output.h"

enum { BOOT_ID_ROOM = 64 };

static char *read_boot_id(FILE *file)
{
    char id[BOOT_ID_ROOM];
    return xstrdup(file && fgets(id, sizeof id, file) ? strtok(id, "\n") ?: "" : "");
}

char *running_kernel_boot_id(void)
{
    AUTO_FCLOSE FILE *file = fopen("/proc/sys/kernel/random/boot_id", "re");
    return read_boot_id(file);
}

/* Under sudo the folder may be another user's, who must not learn the kernel's addresses. */
static bool is_own_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && status.st_uid == geteuid();
}

static char *own_subfolder(const char *parent, const char *name)
{
    if (!parent || !is_own_folder(parent))
        return NULL;
    char *path = xformat("%s/%s", parent, name);
    if (mkdir(path, 0700) == 0 || is_own_folder(path))
        return path;
    free(path);
    return NULL;
}

static char *copy_path(void)
{
    const char *chosen = getenv("XDG_CACHE_HOME");
    AUTO_FREE char *caches =
        chosen && *chosen ? xstrdup(chosen) : own_subfolder(getenv("HOME"), ".cache");
    AUTO_FREE char *folder = own_subfolder(caches, "backstay");
    return folder ? xformat("%s/kernel-symbols", folder) : NULL;
}

/* A copy's first line is the ID of its boot. */
static FILE *open_if_current(const char *path, const char *boot_id)
{
    FILE *copy = fopen(path, "re");
    AUTO_FREE char *its_boot_id = read_boot_id(copy);
    if (strcmp(its_boot_id, boot_id) == 0)
        return copy;
    if (copy)
        fclose(copy);
    return NULL;
}

static bool is_hidden_function(const char *line)
{
    const char *rest = line + strspn(line, "0");
    return strncasecmp(rest, " t ", 3) == 0;
}

static struct error *write_copy(const char *path, const char *boot_id)
{
    AUTO(output_deinit) struct output output = {0};
    TRY(output_open(&output, path, 0600));
    fprintf(output.stream, "%s\n", boot_id);
    AUTO_FCLOSE FILE *list = fopen(RUNNING_KERNEL_LIST, "re");
    if (!list)
        return error_from_errno("cannot read " RUNNING_KERNEL_LIST);
    AUTO_FREE char *line = NULL;
    for (size_t room = 0; getline(&line, &room, list) > 0 && !strchr(line, '\t');) {
        if (is_hidden_function(line))
            return error_new(RUNNING_KERNEL_LIST " hides its addresses");
        fputs(line, output.stream);
    }
    return output_commit(&output);
}

FILE *running_kernel_open_copy(void)
{
    AUTO_FREE char *boot_id = running_kernel_boot_id();
    AUTO_FREE char *path = *boot_id ? copy_path() : NULL;
    if (!path)
        return NULL;
    FILE *copy = open_if_current(path, boot_id);
    if (copy)
        return copy;
    error_free(write_copy(path, boot_id));
    return open_if_current(path, boot_id);
}
