#include "linux/rlimits.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>

#include "base/memory.h"

enum { SPARE_DESCRIPTORS = 8 };

static const struct {
    int code, resource;
    const char *remedy;
} suspects[] = {
    {EMFILE, RLIMIT_NOFILE, "raise 'ulimit -Hn'"},
    {EFBIG, RLIMIT_FSIZE, "raise 'ulimit -f'"},
    {ENOMEM, RLIMIT_AS, "raise 'ulimit -v'"},
    {EAGAIN, RLIMIT_AS, "raise 'ulimit -v'"}, /* a new thread has no room for its stack */
    {EAGAIN, RLIMIT_NPROC, "raise 'ulimit -u'"},
};

void rlimits_raise_descriptors(void)
{
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
}

bool rlimits_lack_descriptors(void)
{
    int spares[SPARE_DESCRIPTORS];
    bool lacks = false;
    for (size_t i = 0; i < COUNT_OF(spares); i++) {
        spares[i] = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
        lacks |= spares[i] < 0 && errno == EMFILE;
    }
    for (size_t i = 0; i < COUNT_OF(spares); i++)
        close_indirect(&spares[i]);
    return lacks;
}

static bool is_limited(int resource)
{
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
}

struct error *rlimits_advise(struct error *error)
{
    for (size_t i = 0; error && i < COUNT_OF(suspects); i++)
        if (error->code == suspects[i].code && is_limited(suspects[i].resource))
            return error_advise(error, "%s", suspects[i].remedy);
    return error;
}
