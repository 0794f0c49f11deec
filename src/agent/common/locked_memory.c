#include "agent/common/locked_memory.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>

#include "agent/common/footprint.h"
#include "agent/common/gate.h"
#include "agent/common/real.h"
#include "base/macros.h"

typedef void visitor(uintptr_t start, size_t size, void *context);

static void visit_around_agent(uintptr_t start, uintptr_t end, visitor *visit, void *context)
{
    while (start < end) {
        struct footprint_range agents = footprint_after(start);
        if (agents.start > start)
            visit(start, MIN(agents.start, end) - start, context);
        start = agents.end;
    }
}

/* Each line starts with "START-END ". The kernel's half of the addresses is no part of a process.
 */
static bool visit_program(visitor *visit, void *context)
{
    long fd = SYSTEM_CALL(openat, (long)AT_FDCWD, "/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    char text[512];
    uintptr_t bounds[2] = {0};
    size_t field = 0;
    for (long size; (size = SYSTEM_CALL(read, fd, text, sizeof text)) > 0;) {
        for (const char *at = text; at != text + size; at++) {
            if (*at == '\n') {
                if ((intptr_t)bounds[0] >= 0)
                    visit_around_agent(bounds[0], bounds[1], visit, context);
                bounds[0] = bounds[1] = field = 0;
            } else if (*at == '-' || *at == ' ') {
                field++;
            } else if (field < COUNT_OF(bounds)) {
                bounds[field] = bounds[field] * 16 + (*at <= '9' ? *at - '0' : *at - 'a' + 10);
            }
        }
    }
    SYSTEM_CALL(close, fd);
    return true;
}

static void measure(uintptr_t start, size_t size, void *total)
{
    (void)start;
    *(size_t *)total += size;
}

/* As for mlockall, it is no failure if some pages cannot be filled. */
static void lock(uintptr_t start, size_t size, void *flags)
{
    if (*(int *)flags & MCL_ONFAULT)
        SYSTEM_CALL(mlock2, start, size, (long)MLOCK_ONFAULT);
    else
        SYSTEM_CALL(mlock, start, size);
}

/* The kernel is asked in the way that fills nothing. */
static bool may_lock(size_t size, int flags)
{
    struct rlimit limit;
    return SYSTEM_CALL(mlockall, (long)(flags | MCL_ONFAULT)) == 0 ||
           (errno == ENOMEM && getrlimit(RLIMIT_MEMLOCK, &limit) == 0 && size <= limit.rlim_cur);
}

static int lock_program(int flags)
{
    int saved_errno = errno;
    size_t size = 0;
    if (!(flags & MCL_CURRENT) || confinement == CONFINEMENT_FILTER ||
        !visit_program(measure, &size))
        return SYSTEM_CALL(mlockall, (long)flags);
    if (!may_lock(size, flags))
        return -1;
    SYSTEM_CALL(munlockall);
    if (flags & MCL_FUTURE)
        SYSTEM_CALL(mlockall, (long)(flags & ~MCL_CURRENT));
    visit_program(lock, &flags);
    errno = saved_errno;
    return 0;
}

int locked_memory_lock_all(int flags)
{
    footprint_is_future_locked |= flags & MCL_FUTURE;
    return lock_program(flags);
}

/* A sanitizer's own mlockall does nothing, since its memory is vast. */
EXPORTED int mlockall(int flags)
{
    return real_is_in_libc(REAL(mlockall)) ? locked_memory_lock_all(flags) : REAL(mlockall)(flags);
}
