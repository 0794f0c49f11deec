#include "launch/preload.h"

#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "base/build_options.h"
#include "base/clock.h"
#include "base/memory.h"
#include "channel/channel.h"
#include "linux/glibc.h"

/* The places are relative to this program: those of a build, an installation and the archive. */
struct error *preload_find(const char *library, char **path)
{
    static const char *const places[] = {"src/agent", "src/count/engine", BACKSTAY_AGENT_FROM_BIN,
                                         "../lib"};
    AUTO_FREE char *program = realpath("/proc/self/exe", NULL);
    if (!program)
        return error_from_errno("cannot find backstay's own file: /proc/self/exe");
    const char *home = dirname(program);
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        AUTO_FREE char *place = xformat("%s/%s/%s", home, places[i], library);
        if (access(place, R_OK) == 0 && (*path = realpath(place, NULL)))
            return NULL;
    }
    return error_advise(error_new("cannot find a part of backstay, %s/" BACKSTAY_AGENT_FROM_BIN
                                  "/%s",
                                  home, library),
                        "install backstay again");
}

struct error *preload_find_agent(const char *library, char **path)
{
    if (!HAS_AGENTS)
        return error_advise(
            error_new("backstay was built without its agents, which need glibc 2.35"),
            GLIBC_AGENT_REMEDY);
    TRY(preload_find(library, path));
    return glibc_check_system();
}

static void add_to_variable(const char *name, const char *item, enum preload_place place)
{
    const char *old = getenv(name);
    AUTO_FREE char *value = !old                     ? xstrdup(item)
                            : place == PRELOAD_FIRST ? xformat("%s:%s", item, old)
                                                     : xformat("%s:%s", old, item);
    setenv(name, value, true);
}

static struct error *preload_library(struct preload *preload, const char *library,
                                     enum preload_place place)
{
    AUTO_FREE char *path = NULL;
    TRY(preload_find_agent(library, &path));
    /* LD_PRELOAD has no way to quote these. */
    if (strpbrk(path, " :$")) {
        preload->library_fd = open(path, O_RDONLY | O_CLOEXEC);
        if (preload->library_fd < 0)
            return error_from_errno("cannot open the agent, %s", path);
        free(path);
        path = xformat("/proc/%d/fd/%d", getpid(), preload->library_fd);
    }
    AUTO_FREE char *item = xformat(CHANNEL_GLIBC_ONLY "%s", path);
    add_to_variable("LD_PRELOAD", item, place);
    add_to_variable("ASAN_OPTIONS", CHANNEL_ASAN_OPTION, PRELOAD_LAST);
    return NULL;
}

/* Memory that is shared through a descriptor counts as a file, though it takes no disk. */
static struct error *set_size(int fd, size_t size)
{
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_FSIZE, &limit);
    if (limit.rlim_max < size)
        return error_advise(error_new("'ulimit -f' is lower than that"), "raise it");
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    struct error *error = ftruncate(fd, size) == 0 ? NULL : error_from_errno("ftruncate failed");
    setrlimit(RLIMIT_FSIZE, &limit);
    return error;
}

/* Sealed, so that the program cannot make this process fault by shrinking it. */
static struct error *map_memory(struct preload *preload, const char *name, size_t size)
{
    int fd = preload->memory_fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0)
        return error_from_errno("memfd_create failed");
    TRY(set_size(fd, size));
    if (fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0)
        return error_from_errno("sealing failed");
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED)
        return error_from_errno("mmap failed");
    preload->memory = memory;
    preload->size = size;
    return NULL;
}

struct error *preload_share(struct preload *preload, const char *name, size_t size)
{
    *preload = PRELOAD_NONE;
    return error_wrap(map_memory(preload, name, size),
                      "cannot reserve %zu MB to share with the program", size >> 20);
}

struct error *preload_init(struct preload *preload, const char *library, enum preload_place place,
                           const char *variable, size_t size)
{
    AUTO_FREE char *name = xformat("backstay-%" PRIx64, clock_now_ns());
    TRY(preload_share(preload, name, size));
    AUTO_FREE char *value = xformat("/proc/%d/fd/%d /memfd:%s", getpid(), preload->memory_fd, name);
    setenv(variable, value, true);
    return preload_library(preload, library, place);
}

void preload_deinit(struct preload *preload)
{
    if (preload->memory)
        munmap(preload->memory, preload->size);
    close_indirect(&preload->memory_fd);
    close_indirect(&preload->library_fd);
}
