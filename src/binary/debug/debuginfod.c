/* Decides how long to wait. A download may take any time while data comes. Waiting in vain is paid
 * from one allowance, however many files and servers there are. */
#include "binary/debug/debuginfod.h"

#include <elfutils/debuginfod.h>
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/optional.h"

/* One request to the debuginfod servers, on a thread of its own. The library may block for minutes
 * without a sign, and this way the caller can stop waiting. */
struct download;

struct download_state {
    uint64_t done, total; /* in bytes; the total is 0 if unknown */
    bool has_ended;
};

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

/* Loads the library at the first call. Not for two threads at once. */
static struct error *download_start(const char *build_id, struct download **started)
{
    TRY(optional_load(OPTIONAL_DEBUGINFOD, &library));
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

/* Returns when it has ended, or after the time. */
static struct download_state download_wait(struct download *download, uint64_t timeout_ns)
{
    struct timespec due = clock_timespec(clock_now_ns() + timeout_ns);
    pthread_mutex_lock(&download->lock);
    if (!download->state.has_ended)
        pthread_cond_clockwait(&download->ended, &download->lock, CLOCK_MONOTONIC, &due);
    struct download_state state = download->state;
    pthread_mutex_unlock(&download->lock);
    return state;
}

/* Frees one that has ended. Returns a descriptor of the file, whose path in the cache the caller
 * frees, or a negated errno. */
static int download_finish(struct download *download, char **cached_path)
{
    pthread_join(download->thread, NULL);
    int fd = download->fd;
    *cached_path = download->cached_path;
    destroy(download);
    return fd;
}

/* In place of that, at any time.
 * The thread stops where it next takes the lock. If it were told to cancel, the library would note
 * in its cache that no server has the file, and say so to every program for ten minutes. */
static void download_abandon(struct download *download)
{
    pthread_mutex_lock(&download->lock);
    if (!download->state.has_ended)
        return;
    pthread_mutex_unlock(&download->lock);
    AUTO_FREE char *cached_path = NULL;
    int fd = download_finish(download, &cached_path);
    close_indirect(&fd);
}

enum { LEAST_PROGRESS = 16 << 10 }; /* bytes; a trickle counts as silence */

static const uint64_t usual_patience_ns = 6 * SECOND;
/* After a silence, other servers may still have files, and so may the cache. */
static const uint64_t second_patience_ns = 500 * MILLISECOND, second_allowance_ns = 2 * SECOND;
static const uint64_t fair_refusal_ns = SECOND; /* to say that there is no such file */
static const uint64_t tick_ns = 50 * MILLISECOND;

void (*debuginfod_warning)(const char *format, ...);

static atomic_bool has_given_up;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* for the rest, and one fetch at a time */
static uint64_t wasted_ns;
static bool has_met_silence;

struct request {
    const char *build_id, *path;
    const struct namer_listener *listener;
};

/* The library's own variable holds, and there 0 or less means no limit. */
static uint64_t patience_ns(void)
{
    const char *text = getenv("DEBUGINFOD_TIMEOUT");
    long seconds = text ? strtol(text, NULL, 10) : 0;
    return !text ? usual_patience_ns : (seconds > 0 ? MIN(seconds, INT32_MAX) : INT32_MAX) * SECOND;
}

static uint64_t allowance_left_ns(void)
{
    uint64_t allowance_ns = patience_ns() + second_allowance_ns;
    return allowance_ns - MIN(wasted_ns, allowance_ns);
}

static void waste(const struct request *request, uint64_t time_ns, bool is_silence)
{
    static const char text[] =
        "a debuginfod server is too slow or does not answer, so names and lines may be missing; "
        "check DEBUGINFOD_URLS, or set DEBUGINFOD_TIMEOUT to wait longer";
    wasted_ns += time_ns;
    has_given_up = !allowance_left_ns();
    if (!has_met_silence && (is_silence || has_given_up)) {
        namer_note(request->listener, "%s", text);
        if (debuginfod_warning)
            debuginfod_warning("%s", text);
    }
    has_met_silence |= is_silence;
}

static bool is_skipped(const struct request *request, struct download_state state)
{
    const struct namer_listener *listener = request->listener;
    return listener && listener->progress &&
           !listener->progress(listener->context, request->path, state.done, state.total);
}

/* Returns whether the download has ended. Sets when it last made progress. */
static bool await(const struct request *request, struct download *download, uint64_t *heard_ns)
{
    uint64_t most_done = 0; /* the library starts over after a failure */
    for (struct download_state state = {0}; !state.has_ended;
         state = download_wait(download, tick_ns)) {
        if (state.done >= most_done + LEAST_PROGRESS) {
            most_done = state.done;
            *heard_ns = clock_now_ns();
        }
        has_given_up = is_skipped(request, state);
        if (has_given_up)
            return false;
        uint64_t silence_ns = clock_now_ns() - *heard_ns;
        uint64_t limit_ns = has_met_silence && !most_done ? second_patience_ns : patience_ns();
        if (silence_ns >= MIN(limit_ns, MAX(allowance_left_ns(), second_patience_ns))) {
            waste(request, silence_ns, true);
            return false;
        }
    }
    return true;
}

/* Takes the descriptor. */
static struct error *adopt(int fd, const char *cached_path, const char *build_id,
                           struct elf_file **file)
{
    TRY(elf_file_adopt(fd, cached_path, file));
    if (strcmp((*file)->build_id, build_id) == 0)
        return NULL;
    elf_file_close(*file);
    *file = NULL;
    return error_new("%s is from another build", cached_path);
}

static struct error *fetch(const struct request *request, struct elf_file **file)
{
    struct download *download = NULL;
    struct error *error = download_start(request->build_id, &download);
    if (error) {
        has_given_up = true;
        return error;
    }
    uint64_t heard_ns = clock_now_ns();
    if (!await(request, download, &heard_ns)) {
        download_abandon(download);
        return NULL;
    }
    AUTO_FREE char *cached_path = NULL;
    int fd = download_finish(download, &cached_path);
    if (fd >= 0)
        return adopt(fd, cached_path, request->build_id, file);
    uint64_t waited_ns = clock_now_ns() - heard_ns;
    waste(request, waited_ns - (fd == -ENOENT ? MIN(waited_ns, fair_refusal_ns) : 0), fd == -ETIME);
    has_given_up |= fd == -ECONNREFUSED || fd == -EHOSTUNREACH;
    return fd == -ENOENT ? NULL : error_new("%s", strerror(-fd));
}

bool debuginfod_is_in_use(void)
{
    const char *servers = getenv("DEBUGINFOD_URLS");
    return servers && servers[strspn(servers, " ")] && !has_given_up;
}

struct elf_file *debuginfod_fetch(const char *build_id, const char *path,
                                  const struct namer_listener *listener)
{
    if (!*build_id || (listener && listener->is_offline))
        return NULL;
    struct elf_file *file = NULL;
    pthread_mutex_lock(&lock);
    struct error *error =
        debuginfod_is_in_use() ? fetch(&(struct request){build_id, path, listener}, &file) : NULL;
    pthread_mutex_unlock(&lock);
    if (error)
        namer_note(listener, "no debug file for %s from debuginfod: %s", path, error->message);
    error_free(error);
    return file;
}
