#include "base/output.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "base/random.h"
#include "base/text.h"

enum { MOST_LINKS = 40 };

struct descriptor_path output_descriptor_path(int fd)
{
    struct descriptor_path path;
    snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", fd);
    return path;
}

/* -1 if the file system has no such files, or if there is no /proc through which to name one. */
static int open_nameless(const char *folder, mode_t mode)
{
    int fd = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
    if (fd < 0 || access(output_descriptor_path(fd).text, F_OK) == 0)
        return fd;
    close(fd);
    return -1;
}

/* A link in /proc stands for an open file, and not for the name that it shows. */
static bool is_descriptor(const char *path)
{
    struct stat link, proc;
    return lstat(path, &link) == 0 && S_ISLNK(link.st_mode) && lstat("/proc/self", &proc) == 0 &&
           link.st_dev == proc.st_dev;
}

char *output_target(const char *path)
{
    char *target = xstrdup(path), text[PATH_MAX];
    for (int i = 0; i < MOST_LINKS && !is_descriptor(target); i++) {
        int size = readlink(target, text, sizeof text);
        if (size <= 0)
            break;
        AUTO_FREE char *link = target;
        int folder_size = *text == '/' ? 0 : text_base_name(link) - link;
        target = xformat("%.*s%.*s", folder_size, link, size, text);
    }
    return target;
}

bool output_is_stream(const char *path)
{
    AUTO_FREE char *target = output_target(path);
    struct stat status;
    return strcmp(path, "-") == 0 || is_descriptor(target) ||
           (stat(path, &status) == 0 && !S_ISREG(status.st_mode));
}

/* Takes the descriptor, which is -1 if it could not be opened. */
static struct error *adopt(struct output *output, int fd)
{
    output->stream = fd < 0 ? NULL : fdopen(fd, "w");
    struct error *error = output->stream ? NULL : error_from_errno("cannot write %s", output->path);
    if (error)
        close_indirect(&fd);
    return error;
}

/* One of our own descriptors is shared, so that whoever writes there next goes on after us. */
static struct error *open_stream(struct output *output)
{
    int number = is_descriptor(output->target) ? atoi(text_base_name(output->target)) : -1;
    struct stat own, named;
    bool is_own = fstat(number, &own) == 0 && stat(output->target, &named) == 0 &&
                  own.st_dev == named.st_dev && own.st_ino == named.st_ino;
    return adopt(output, is_own ? fcntl(number, F_DUPFD_CLOEXEC, 0)
                                : open(output->path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY));
}

static struct error *open_beside(struct output *output, mode_t mode)
{
    int folder_size = text_base_name(output->target) - output->target;
    AUTO_FREE char *folder = xformat("%.*s.", folder_size, output->target);
    output->temporary = xformat("%s/.backstay-%016" PRIx64, folder, random_number());
    int fd = open_nameless(folder, mode);
    if (fd < 0) {
        fd = open(output->temporary, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode);
        output->is_named = fd >= 0;
    }
    return adopt(output, fd);
}

struct error *output_open(struct output *output, const char *path, mode_t mode)
{
    if (!path || strcmp(path, "-") == 0) {
        *output = (struct output){.stream = stdout, .path = xstrdup("standard output")};
        return NULL;
    }
    *output = (struct output){.path = xstrdup(path), .target = output_target(path)};
    if (!*path)
        return error_new("cannot write a file whose name is empty");
    if (output_is_stream(path))
        return open_stream(output);
    struct stat old;
    bool replaces = stat(path, &old) == 0;
    if (!replaces && errno != ENOENT)
        return error_from_errno("cannot write %s", path);
    if (replaces && mode != OUTPUT_PRIVATE)
        mode = old.st_mode & ACCESSPERMS;
    TRY(open_beside(output, mode));
    if (replaces || mode == OUTPUT_PRIVATE)
        fchmod(fileno(output->stream), mode); /* whatever the umask */
    return NULL;
}

struct error *output_open_scratch(const char *path, FILE **stream)
{
    AUTO(output_deinit) struct output output = {.path = xstrdup(path), .target = xstrdup(path)};
    TRY(open_beside(&output, OUTPUT_PRIVATE));
    *stream = output.stream;
    output.stream = NULL;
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
    if (!output->is_named && linkat(AT_FDCWD, output_descriptor_path(fileno(output->stream)).text,
                                    AT_FDCWD, output->temporary, AT_SYMLINK_FOLLOW) != 0)
        return errno;
    int code = rename(output->temporary, output->target) == 0 ? 0 : errno;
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
    free(output->target);
    free(output->path);
    *output = (struct output){0};
}

bool output_would_replace(const char *path, const char *other)
{
    struct stat first, second;
    return stat(path, &first) == 0 && stat(other, &second) == 0 && S_ISREG(first.st_mode) &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}
