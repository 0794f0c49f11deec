#include "base/guarded_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/stall.h"

enum { BLOCK_SIZE = 32 << 10, MOMENT_MS = 20 };

static const char *temporary_folder(void)
{
    const char *chosen = getenv("TMPDIR");
    return chosen && *chosen ? chosen : P_tmpdir;
}

static off_t size_of(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 ? status.st_size : -1;
}

static struct error *open_output(struct guarded_file *file, const char *path)
{
    output_deinit(&file->output);
    file->passed_size = 0;
    return output_open(&file->output, path, OUTPUT_PRIVATE);
}

static struct error *open_stream(struct guarded_file *file)
{
    TRY(open_output(file, file->path));
    int fd = memfd_create(file->kind->noun, MFD_CLOEXEC);
    if (fd < 0)
        return error_from_errno("cannot write %s", file->path);
    file->copy = memory_check(fdopen(fd, "w+"));
    return NULL;
}

/* What the program then wrote there would go to a file without a name. */
static struct error *check_not_redirected(const char *path)
{
    if (output_would_replace(path, output_descriptor_path(STDOUT_FILENO).text) ||
        output_would_replace(path, output_descriptor_path(STDERR_FILENO).text))
        return error_advise(error_new("will not replace %s: the program's output goes there", path),
                            "choose another name");
    return NULL;
}

struct error *guarded_file_open(struct guarded_file *file, const char *path,
                                const struct file_kind *kind)
{
    *file = (struct guarded_file){path, kind};
    if (output_is_stream(path))
        return open_stream(file);
    TRY(check_not_redirected(path));
    TRY(claim_take(&file->claim, path, kind));
    TRY(claim_check_way(&file->claim));
    AUTO_FREE char *here = *file->claim.path == '/' ? NULL : getcwd(NULL, 0);
    file->full_path = here ? xformat("%s/%s", here, file->claim.path) : xstrdup(file->claim.path);
    TRY(open_output(file, path));
    return output_open_scratch(file->claim.path, &file->copy);
}

/* Writes up to `most` bytes of the copy, from the offset, which it advances. */
static bool pass_block(const struct guarded_file *file, int fd, off_t *offset, size_t most)
{
    char block[BLOCK_SIZE];
    ssize_t size = pread(fileno(file->copy), block, MIN(most, sizeof block), *offset);
    ssize_t written = size > 0 ? write(fd, block, size) : -1;
    *offset += MAX(written, 0);
    return written > 0;
}

static bool pass_rest(const struct guarded_file *file, int fd, off_t *offset)
{
    for (off_t size = size_of(fileno(file->copy)); *offset < size;)
        if (!pass_block(file, fd, offset, BLOCK_SIZE))
            return false;
    return true;
}

static struct error *feed_stream(struct guarded_file *file, bool must_finish)
{
    int fd = fileno(file->output.stream);
    uint64_t until_ns = clock_now_ns() + MOMENT_MS * MILLISECOND;
    for (off_t size = size_of(fileno(file->copy)); file->passed_size < size;) {
        if (must_finish && !stall_await_room(fd))
            return error_new("cannot write %s: its reader has stopped reading", file->path);
        if (!must_finish && (clock_now_ns() > until_ns || !stall_has_room(fd, MOMENT_MS)))
            break;
        if (!pass_block(file, fd, &file->passed_size, PIPE_BUF) && errno != EAGAIN)
            return error_from_errno("cannot write %s", file->path);
    }
    return NULL;
}

struct error *guarded_file_flush(struct guarded_file *file)
{
    if (fflush(file->copy) != 0 || ferror(file->copy))
        return error_from_errno("cannot write %s", file->path);
    if (!file->full_path)
        return feed_stream(file, false);
    if (!file->output.stream)
        return NULL;
    int fd = fileno(file->output.stream);
    bool is_taken_over = size_of(fd) != file->passed_size; /* by the program, so leave it alone */
    if (is_taken_over || pass_rest(file, fd, &file->passed_size))
        return NULL;
    return error_from_errno("cannot write %s", file->path);
}

void guarded_file_publish(struct guarded_file *file)
{
    if (file->output.temporary && claim_is_undisturbed(&file->claim))
        error_free(claim_make_way(&file->claim) ?: output_commit(&file->output));
}

enum likeness { DIFFERENT, CUT_SHORT, SAME };

static enum likeness compare_with_copy(const struct guarded_file *file, const char *path)
{
    AUTO_CLOSE int fd = output_is_stream(path) ? -1 : open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    char theirs[BLOCK_SIZE], ours[BLOCK_SIZE];
    for (off_t offset = 0;;) {
        ssize_t size = read(fd, theirs, sizeof theirs);
        if (size == 0)
            return offset == size_of(fileno(file->copy)) ? SAME : CUT_SHORT;
        if (size < 0 || pread(fileno(file->copy), ours, size, offset) != size ||
            memcmp(theirs, ours, size) != 0)
            return DIFFERENT;
        offset += size;
    }
}

static void make_folders(const char *file_path)
{
    AUTO_FREE char *path = xstrdup(file_path);
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, ACCESSPERMS);
    }
}

static bool is_removed(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && !status.st_nlink;
}

static bool is_remnant(const struct guarded_file *file, const char *path)
{
    FILE *stream = file->output.stream;
    return compare_with_copy(file, path) != DIFFERENT ||
           (stream && output_would_replace(path, output_descriptor_path(fileno(stream)).text));
}

/* What is left of our own file is not worth keeping as PATH.old. */
static struct error *write_again(struct guarded_file *file)
{
    const char *path = claim_covers(&file->claim, file->path) && !is_removed(file->claim.folder_fd)
                           ? file->path
                           : file->full_path;
    bool replaces_own = is_remnant(file, path);
    output_deinit(&file->output);
    make_folders(path);
    claim_deinit(&file->claim); /* the folder may be a new one */
    TRY(claim_take(&file->claim, path, file->kind));
    TRY(open_output(file, path));
    TRY(guarded_file_flush(file));
    if (!replaces_own)
        TRY(claim_make_way(&file->claim));
    return output_commit(&file->output);
}

struct error *guarded_file_finish(struct guarded_file *file)
{
    TRY(guarded_file_flush(file));
    if (!file->full_path)
        return feed_stream(file, true) ?: output_commit(&file->output);
    guarded_file_publish(file);
    bool is_published = file->output.stream && !file->output.temporary;
    if (is_published && compare_with_copy(file, file->path) == SAME)
        return output_commit(&file->output);
    return write_again(file);
}

/* Fills in the Xs that end the name. */
static bool save_as(const struct guarded_file *file, char *name)
{
    AUTO_CLOSE int fd = mkostemp(name, O_CLOEXEC);
    bool is_saved = fd >= 0 && pass_rest(file, fd, &(off_t){0});
    if (fd >= 0 && !is_saved)
        unlink(name);
    return is_saved;
}

struct error *guarded_file_rescue(struct guarded_file *file, struct error *error)
{
    if (!error || ferror(file->copy))
        return error;
    AUTO_FREE char *beside = file->full_path ? xformat("%s.XXXXXX", file->full_path) : NULL;
    AUTO_FREE char *elsewhere =
        xformat("%s/backstay-%s.XXXXXX", temporary_folder(), file->kind->noun);
    const char *name = beside && save_as(file, beside) ? beside
                       : save_as(file, elsewhere)      ? elsewhere
                                                       : NULL;
    return name ? error_wrap(error, "the %s is in %s instead", file->kind->noun, name) : error;
}

void guarded_file_deinit(struct guarded_file *file)
{
    fclose_indirect(&file->copy);
    output_deinit(&file->output);
    claim_deinit(&file->claim);
    free(file->full_path);
}
