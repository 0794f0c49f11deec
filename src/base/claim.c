#include "base/claim.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/hash.h"
#include "base/memory.h"
#include "base/output.h"
#include "base/random.h"
#include "base/text.h"

enum { LOCK_TRIES = 6, LONGEST_BACKOFF_US = 4000 };

static char *folder_of(const char *path)
{
    return xformat("%.*s.", (int)(text_base_name(path) - path), path);
}

static int open_folder(const char *path)
{
    AUTO_FREE char *folder = folder_of(path);
    return open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

/* A folder takes only shared locks, so each claimant takes one and then looks for another's. Two
 * that come at once both back off. In a folder that cannot be read or locked, nobody is excluded.
 */
static bool lock_name(int folder_fd, const char *name)
{
    struct flock byte = {.l_start = hash_text(name) >> 2, .l_len = 1};
    for (int i = 0; i < LOCK_TRIES; i++) {
        byte.l_type = F_RDLCK;
        struct flock other = byte;
        other.l_type = F_WRLCK;
        if (fcntl(folder_fd, F_OFD_SETLK, &byte) != 0 ||
            fcntl(folder_fd, F_OFD_GETLK, &other) != 0 || other.l_type == F_UNLCK)
            return true;
        byte.l_type = F_UNLCK;
        fcntl(folder_fd, F_OFD_SETLK, &byte);
        usleep(random_number() % LONGEST_BACKOFF_US);
    }
    return false;
}

static struct error *check_contents(const char *path, const struct file_kind *kind, bool *is_empty)
{
    struct file_start start;
    struct error *error = file_start_read(&start, path);
    if (error && error->code == EACCES && file_kind_is_likely(kind, path)) {
        error_free(error);
        *is_empty = false;
        return NULL;
    }
    TRY(error);
    *is_empty = !start.size;
    if (start.size ? file_start_is(&start, kind) : !output_is_stream(path))
        return NULL;
    return error_advise(error_new("will not replace %s: it is not a %s", path, kind->noun),
                        "remove it, or choose another name");
}

static bool is_kept_by_sticky_folder(const struct claim *claim)
{
    struct stat folder;
    uid_t user = geteuid();
    AUTO_FREE char *path = folder_of(claim->path);
    return claim->found.st_nlink && user != 0 && user != claim->found.st_uid &&
           stat(path, &folder) == 0 && folder.st_mode & S_ISVTX && user != folder.st_uid;
}

struct error *claim_take(struct claim *claim, const char *path, const struct file_kind *kind)
{
    *claim = (struct claim){kind, output_target(path)};
    claim->folder_fd = open_folder(claim->path);
    if (claim->folder_fd < 0 && errno != EACCES)
        return error_from_errno("cannot write %s", path);
    if (!lock_name(claim->folder_fd, text_base_name(claim->path)))
        return error_advise(error_new("another backstay is writing %s", path),
                            "wait for it to end, or choose another name");
    stat(claim->path, &claim->found);
    if (is_kept_by_sticky_folder(claim))
        return error_advise(
            error_new("cannot replace %s: it is another user's, in a sticky folder", path),
            "choose another name");
    return check_contents(path, kind, &(bool){0});
}

bool claim_covers(const struct claim *claim, const char *path)
{
    AUTO_FREE char *target = output_target(path);
    AUTO_CLOSE int folder_fd = open_folder(target);
    struct stat ours, theirs;
    return claim->path && strcmp(text_base_name(claim->path), text_base_name(target)) == 0 &&
           fstat(claim->folder_fd, &ours) == 0 && fstat(folder_fd, &theirs) == 0 &&
           ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino;
}

bool claim_is_undisturbed(const struct claim *claim)
{
    struct stat now = {0};
    stat(claim->path, &now);
    return now.st_ino == claim->found.st_ino && now.st_size == claim->found.st_size;
}

/* Claims PATH.old, if there is anything to keep. */
static struct error *claim_old(const struct claim *claim, struct claim *old)
{
    bool is_empty;
    TRY(check_contents(claim->path, claim->kind, &is_empty));
    if (is_empty || !claim->kind->keeps_old)
        return NULL;
    AUTO_FREE char *path = xformat("%s.old", claim->path);
    return error_wrap(claim_take(old, path, claim->kind), "cannot keep the %s that is in %s",
                      claim->kind->noun, claim->path);
}

struct error *claim_check_way(const struct claim *claim)
{
    AUTO(claim_deinit) struct claim old = {0};
    return claim_old(claim, &old);
}

struct error *claim_make_way(const struct claim *claim)
{
    AUTO(claim_deinit) struct claim old = {0};
    TRY(claim_old(claim, &old));
    if (!old.path)
        return NULL;
    AUTO_FREE char *path = xformat("%s.old", claim->path); /* not where a link there leads */
    if (rename(claim->path, path) != 0)
        return error_from_errno("cannot keep %s as %s", claim->path, path);
    chmod(path, OUTPUT_PRIVATE);
    return NULL;
}

void claim_deinit(struct claim *claim)
{
    if (claim->path)
        close_indirect(&claim->folder_fd);
    free(claim->path);
    *claim = (struct claim){0};
}
