#include "base/output.h"

#include <fcntl.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>

#include "base/memory.h"

static mode_t without_umask(mode_t mode)
{
    mode_t mask = umask(0);
    umask(mask);
    return mode & ~mask;
}

static struct error *open_beside(struct output *output, mode_t mode)
{
    char *temporary = xformat("%s.XXXXXX", output->path);
    int fd = mkostemp(temporary, O_CLOEXEC);
    if (fd < 0) {
        free(temporary);
        return error_from_errno("cannot write %s", output->path);
    }
    fchmod(fd, mode);
    output->temporary = temporary;
    output->stream = memory_check(fdopen(fd, "w"));
    return NULL;
}

struct error *output_open(struct output *output, const char *path, mode_t mode)
{
    if (!path || strcmp(path, "-") == 0) {
        *output = (struct output){.stream = stdout, .path = xstrdup("standard output")};
        return NULL;
    }
    struct stat old;
    bool exists = stat(path, &old) == 0;
    if (exists && !S_ISREG(old.st_mode)) {
        *output = (struct output){.path = xstrdup(path)};
        output->stream = fopen(path, "we");
        return output->stream ? NULL : error_from_errno("cannot write %s", path);
    }
    /* A symbolic link stays one: the file behind it is replaced. */
    char *resolved = exists ? realpath(path, NULL) : NULL;
    *output = (struct output){.path = resolved ? resolved : xstrdup(path)};
    return open_beside(output, exists ? old.st_mode & 0777 : without_umask(mode));
}

struct error *output_commit(struct output *output)
{
    if (fflush(output->stream) != 0 || ferror(output->stream))
        return error_from_errno("cannot write %s", output->path);
    if (output->temporary && rename(output->temporary, output->path) != 0)
        return error_from_errno("cannot replace %s", output->path);
    free(output->temporary);
    output->temporary = NULL;
    return NULL;
}

void output_deinit(struct output *output)
{
    if (output->stream && output->stream != stdout)
        fclose(output->stream);
    if (output->temporary)
        unlink(output->temporary);
    free(output->temporary);
    free(output->path);
    *output = (struct output){0};
}

bool output_would_replace(const char *path, const char *other)
{
    struct stat first, second;
    return stat(path, &first) == 0 && stat(other, &second) == 0 && S_ISREG(first.st_mode) &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}
