#include "base/output.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "base/text.h"

struct descriptor_path {
    char text[sizeof "/proc/self/fd/2147483647"];
};

static struct descriptor_path descriptor_path(int fd)
{
    struct descriptor_path path;
    snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", fd);
    return path;
}

/* -1 if the file system has no such files, or if there is no /proc through which to name one. */
static int open_nameless(const char *folder, mode_t mode)
{
    int fd = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
    if (fd < 0 || access(descriptor_path(fd).text, F_OK) == 0)
        return fd;
    close(fd);
    return -1;
}

static struct error *open_beside(struct output *output, mode_t mode)
{
    int folder_size = text_base_name(output->path) - output->path;
    AUTO_FREE char *folder = xformat("%.*s.", folder_size, output->path);
    uint64_t unique;
    arc4random_buf(&unique, sizeof unique);
    output->temporary = xformat("%s/.backstay-%016" PRIx64, folder, unique);
    int fd = open_nameless(folder, mode);
    if (fd < 0) {
        fd = open(output->temporary, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode);
        output->is_named = fd >= 0;
    }
    if (fd < 0)
        return error_from_errno("cannot write %s", output->path);
    output->stream = fdopen(fd, "w");
    if (output->stream)
        return NULL;
    close(fd);
    return error_from_errno("cannot write %s", output->path);
}

struct error *output_open(struct output *output, const char *path, mode_t mode)
{
    if (!path || strcmp(path, "-") == 0) {
        *output = (struct output){.stream = stdout, .path = xstrdup("standard output")};
        return NULL;
    }
    *output = (struct output){.path = xstrdup(path)};
    if (!*path)
        return error_new("cannot write a file whose name is empty");
    struct stat old;
    if (stat(path, &old) != 0)
        return errno == ENOENT ? open_beside(output, mode)
                               : error_from_errno("cannot write %s", path);
    if (!S_ISREG(old.st_mode)) {
        output->stream = fopen(path, "we");
        return output->stream ? NULL : error_from_errno("cannot write %s", path);
    }
    /* A symbolic link stays one: the file behind it is replaced. */
    char *resolved = realpath(path, NULL);
    if (!resolved)
        return error_from_errno("cannot write %s", path);
    free(output->path);
    output->path = resolved;
    TRY(open_beside(output, old.st_mode & ACCESSPERMS));
    fchmod(fileno(output->stream), old.st_mode & ACCESSPERMS); /* whatever the umask */
    return NULL;
}

/* A network file system may tell of a full disk only when a descriptor is closed. */
static bool has_all_arrived(FILE *stream)
{
    if (fflush(stream) != 0 || ferror(stream))
        return false;
    int copy = fcntl(fileno(stream), F_DUPFD_CLOEXEC, 0);
    return copy < 0 || close(copy) == 0;
}

/* A link cannot replace a file, so that takes two steps. Returns 0 or an errno. */
static int link_and_rename(const struct output *output)
{
    if (!output->is_named && linkat(AT_FDCWD, descriptor_path(fileno(output->stream)).text,
                                    AT_FDCWD, output->temporary, AT_SYMLINK_FOLLOW) != 0)
        return errno;
    int code = rename(output->temporary, output->path) == 0 ? 0 : errno;
    if (code)
        unlink(output->temporary);
    return code;
}

static struct error *put_in_place(struct output *output)
{
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    int code = link_and_rename(output);
    sigprocmask(SIG_SETMASK, &before, NULL);
    free(output->temporary);
    output->temporary = NULL;
    output->is_named = false;
    errno = code;
    return code ? error_from_errno("cannot replace %s", output->path) : NULL;
}

struct error *output_commit(struct output *output)
{
    if (!has_all_arrived(output->stream))
        return error_from_errno("cannot write %s", output->path);
    return output->temporary ? put_in_place(output) : NULL;
}

void output_deinit(struct output *output)
{
    if (output->stream && output->stream != stdout)
        fclose(output->stream);
    if (output->is_named)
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
