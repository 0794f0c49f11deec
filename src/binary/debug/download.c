#include "binary/debug/download.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>
#include <pthread.h>

#include "base/clock.h"
#include "base/memory.h"

/* The library brings curl and some thirty others with it, so it is loaded only when needed. */
#define FROM_LIBRARY(function) ((__typeof__(&(function)))dlsym(library, #function))

struct download {
    char *build_id;
    debuginfod_client *client;
    pthread_t thread;
    int fd;
    char *cached_path;

    pthread_mutex_t lock; /* for the state; held for ever once it is abandoned */
    pthread_cond_t ended;
    struct download_state state;
};

static void *library;

static int on_progress(debuginfod_client *client, long done, long total)
{
    struct download *download = FROM_LIBRARY(debuginfod_get_user_data)(client);
    /* With no URL, the library is counting the files of its cache, or its rounds of waiting. */
    if (!FROM_LIBRARY(debuginfod_get_url)(client))
        done = total = 0;
    pthread_mutex_lock(&download->lock);
    download->state = (struct download_state){MAX(done, 0), MAX(total, 0)};
    pthread_mutex_unlock(&download->lock);
    return 0;
}

static void *run(void *context)
{
    struct download *download = context;
    download->fd = FROM_LIBRARY(debuginfod_find_debuginfo)(
        download->client, (const uint8_t *)download->build_id, 0, &download->cached_path);
    pthread_mutex_lock(&download->lock);
    download->state.has_ended = true;
    pthread_cond_signal(&download->ended);
    pthread_mutex_unlock(&download->lock);
    return NULL;
}

static void destroy(struct download *download)
{
    FROM_LIBRARY(debuginfod_end)(download->client);
    free(download->build_id);
    free(download);
}

struct error *download_start(const char *build_id, struct download **started)
{
    library = library ?: dlopen(DEBUGINFOD_SONAME, RTLD_LAZY);
    if (!library)
        return error_new("%s", dlerror());
    struct download *download = xmalloc(sizeof *download);
    *download =
        (struct download){xstrdup(build_id), memory_check(FROM_LIBRARY(debuginfod_begin)()),
                          .lock = PTHREAD_MUTEX_INITIALIZER, .ended = PTHREAD_COND_INITIALIZER};
    FROM_LIBRARY(debuginfod_set_user_data)(download->client, download);
    FROM_LIBRARY(debuginfod_set_progressfn)(download->client, on_progress);
    if ((errno = pthread_create(&download->thread, NULL, run, download)) != 0) {
        struct error *error = error_from_errno("cannot start a thread");
        destroy(download);
        return error;
    }
    *started = download;
    return NULL;
}

struct download_state download_wait(struct download *download, uint64_t timeout_ns)
{
    struct timespec due = clock_timespec(clock_now_ns() + timeout_ns);
    pthread_mutex_lock(&download->lock);
    if (!download->state.has_ended)
        pthread_cond_clockwait(&download->ended, &download->lock, CLOCK_MONOTONIC, &due);
    struct download_state state = download->state;
    pthread_mutex_unlock(&download->lock);
    return state;
}

int download_finish(struct download *download, char **cached_path)
{
    pthread_join(download->thread, NULL);
    int fd = download->fd;
    *cached_path = download->cached_path;
    destroy(download);
    return fd;
}

/* The thread stops where it next takes the lock. If it were told to cancel, the library would note
 * in its cache that no server has the file, and say so to every program for ten minutes. */
void download_abandon(struct download *download)
{
    pthread_mutex_lock(&download->lock);
    if (!download->state.has_ended)
        return;
    pthread_mutex_unlock(&download->lock);
    AUTO_FREE char *cached_path = NULL;
    int fd = download_finish(download, &cached_path);
    close_indirect(&fd);
}
