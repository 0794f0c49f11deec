#include "binary/debuginfod.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>

/* The library brings curl and some thirty others with it, so it is loaded only when needed. */
#define FROM_LIBRARY(library, function) ((__typeof__(&(function)))dlsym(library, #function))

struct download {
    const char *path;
    const struct namer_listener *listener;
};

static void *library;
static bool has_given_up;

static int on_progress(debuginfod_client *client, long done, long total)
{
    const struct download *download = FROM_LIBRARY(library, debuginfod_get_user_data)(client);
    const struct namer_listener *listener = download->listener;
    /* With no URL, the library is counting the files of its cache. */
    if (!FROM_LIBRARY(library, debuginfod_get_url)(client))
        done = total = 0;
    if (listener && listener->progress && !has_given_up)
        has_given_up =
            !listener->progress(listener->context, download->path, MAX(done, 0), MAX(total, 0));
    return has_given_up;
}

/* A descriptor, or a negated errno. */
static int find(const char *build_id, struct download *download, char **cached_path)
{
    debuginfod_client *client = memory_check(FROM_LIBRARY(library, debuginfod_begin)());
    FROM_LIBRARY(library, debuginfod_set_user_data)(client, download);
    FROM_LIBRARY(library, debuginfod_set_progressfn)(client, on_progress);
    int fd = FROM_LIBRARY(library, debuginfod_find_debuginfo)(client, (const uint8_t *)build_id, 0,
                                                              cached_path);
    FROM_LIBRARY(library, debuginfod_end)(client);
    return fd;
}

static struct error *fetch(const char *build_id, struct download *download, struct elf_file **file)
{
    library = library ?: dlopen(DEBUGINFOD_SONAME, RTLD_LAZY);
    if (!library) {
        has_given_up = true;
        return error_new("%s", dlerror());
    }
    AUTO_FREE char *cached_path = NULL;
    int fd = find(build_id, download, &cached_path);
    if (fd == -ENOENT || (fd < 0 && has_given_up))
        return NULL;
    if (fd < 0) {
        /* Do not wait for a dead server once for each file. */
        has_given_up = fd == -ETIME || fd == -ECONNREFUSED || fd == -EHOSTUNREACH;
        return error_new("%s", strerror(-fd));
    }
    TRY(elf_file_adopt(fd, cached_path, file));
    if (strcmp((*file)->build_id, build_id) == 0)
        return NULL;
    elf_file_close(*file);
    *file = NULL;
    return error_new("%s is from another build", cached_path);
}

struct elf_file *debuginfod_fetch(const char *build_id, const char *path,
                                  const struct namer_listener *listener)
{
    const char *servers = getenv(DEBUGINFOD_URLS_ENV_VAR);
    if (!servers || !servers[strspn(servers, " ")] || !*build_id || has_given_up)
        return NULL;
    struct elf_file *file = NULL;
    struct error *error = fetch(build_id, &(struct download){path, listener}, &file);
    if (error)
        namer_note(listener, "no debug file for %s from debuginfod: %s", path, error->message);
    error_free(error);
    return file;
}
