#include "base/file_kind.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "base/output.h"
#include "base/text.h"

struct error *file_start_read(struct file_start *start, const char *path)
{
    start->size = 0;
    if (output_is_stream(path) || access(path, F_OK) != 0)
        return NULL;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    ssize_t size = fd < 0 ? -1 : read(fd, start->bytes, sizeof start->bytes);
    if (size < 0 && errno != ENOENT)
        return error_advise(error_from_errno("will not replace %s, which cannot be read", path),
                            "remove it, or choose another name");
    start->size = MAX(size, 0);
    return NULL;
}

bool file_start_is(const struct file_start *start, const struct file_kind *kind)
{
    return start->size &&
           memcmp(start->bytes, kind->magic, MIN(start->size, kind->magic_size)) == 0 &&
           (!kind->mark || memmem(start->bytes, start->size, kind->mark, strlen(kind->mark)));
}

bool file_kind_is_likely(const struct file_kind *kind, const char *path)
{
    struct stat status;
    if (!kind->usual_name || stat(path, &status) != 0 ||
        status.st_mode != (S_IFREG | OUTPUT_PRIVATE))
        return false;
    AUTO_FREE char *target = output_target(path);
    AUTO_FREE char *old_name = xformat("%s.old", kind->usual_name);
    const char *name = text_base_name(target);
    return strcmp(name, kind->usual_name) == 0 || (kind->keeps_old && strcmp(name, old_name) == 0);
}

struct error *file_kind_protect(const struct file_kind *kind, const char *path)
{
    struct file_start start;
    TRY(file_start_read(&start, path));
    if (file_start_is(&start, kind))
        return error_advise(error_new("will not replace %s: it is a %s", path, kind->noun),
                            "choose another name");
    return NULL;
}
