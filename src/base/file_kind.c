#include "base/file_kind.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/memory.h"
#include "base/output.h"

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

struct error *file_kind_protect(const struct file_kind *kind, const char *path)
{
    struct file_start start;
    TRY(file_start_read(&start, path));
    if (file_start_is(&start, kind))
        return error_new("will not replace %s: it is a %s; choose another name", path, kind->noun);
    return NULL;
}
