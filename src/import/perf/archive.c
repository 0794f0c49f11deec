#include "import/perf/archive.h"

#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/hash.h"
#include "binary/binary.h"
#include "binary/names/running_kernel.h"

enum { NAMELESS_ADDRESS = 16 };

/* The build ID of the running kernel, or "". */
static void perf_kernel_running_id(char text[PERF_BUILD_ID_TEXT_SIZE])
{
    uint8_t bytes[4096];
    AUTO_FCLOSE FILE *file = fopen("/sys/kernel/notes", "re");
    size_t size = file ? fread(bytes, 1, sizeof bytes, file) : 0;
    *text = '\0';
    for (struct cursor notes = cursor_over(bytes, size, HOST_IS_BIG_ENDIAN); cursor_left(&notes);) {
        uint64_t name_size = cursor_u32(&notes), id_size = cursor_u32(&notes);
        uint32_t type = cursor_u32(&notes);
        struct cursor name = cursor_split(&notes, roundup(name_size, 4));
        const uint8_t *id = cursor_take(&notes, roundup(id_size, 4));
        if (id && type == NT_GNU_BUILD_ID && strcmp(cursor_string(&name), ELF_NOTE_GNU) == 0)
            perf_build_id_text(id, id_size, text);
    }
}

/* 0 if the list lacks the symbol, or hides addresses. */
static uint64_t find_symbol(const char *list, const char *name)
{
    AUTO_FCLOSE FILE *stream = fopen(list, "re");
    AUTO_FREE char *line = NULL;
    AUTO_FREE char *ending = xformat(" %s\n", name);
    for (size_t capacity = 0; stream && getline(&line, &capacity, stream) > 0;)
        if (strstr(line, ending))
            return strtoull(line, NULL, 16);
    return 0;
}

/* Tries a list for the kernel whose text has that mapping, and takes the path. Modules and
 * generated code lie elsewhere after each boot, so they are named only if there was none since.
 * perf names the mapping after a symbol, as in "[kernel.kallsyms]_text", and gives that symbol's
 * address as its offset; or 0 if it was hidden. */
static void perf_kernel_try(struct perf_kernel *kernel, char *list, const struct mapping *text,
                            bool is_this_boot)
{
    const char *bracket = strchr(text->path, ']');
    uint64_t recorded = text->file_offset;
    uint64_t listed = kernel->list || !bracket ? 0 : find_symbol(list, bracket + 1);
    if (listed && is_this_boot && (!recorded || recorded == listed))
        *kernel = (struct perf_kernel){list, 0, UINT64_MAX};
    else if (listed && recorded)
        *kernel = (struct perf_kernel){list, text->start, text->end, listed - recorded};
    else
        free(list);
}

uint64_t perf_kernel_address(const struct perf_kernel *kernel, uint64_t recorded)
{
    if (!kernel->list)
        return recorded;
    return recorded >= kernel->start && recorded < kernel->end ? recorded + kernel->shift
                                                               : NAMELESS_ADDRESS;
}

static const char kernel_name[] = "[kernel.kallsyms]";

static uint64_t unix_ns(int64_t seconds, uint64_t ns)
{
    return seconds * SECOND + ns;
}

/* Whether the recording ended after this machine last started. */
static bool is_recent(const struct perf_archive *archive)
{
    uint64_t boot_ns = clock_read_ns(CLOCK_REALTIME) - clock_read_ns(CLOCK_BOOTTIME);
    return !archive->ended_unix_ns || archive->ended_unix_ns > boot_ns;
}

static bool names_this_machine(const struct perf_header *header)
{
    struct utsname own;
    return uname(&own) == 0 && strcmp(own.nodename, header->host) == 0 &&
           strcmp(own.release, header->release) == 0;
}

/* For want of a build ID. A file that perf did not finish does not even name its machine. */
static bool is_from_this_boot(const struct perf_archive *archive)
{
    return is_recent(archive) && (*archive->header->release ? names_this_machine(archive->header)
                                                            : archive->has_inode_match);
}

/* perf cuts an ID to 20 bytes, and older ones pad it to that. */
static bool is_same_id(const char *recorded, const char *actual)
{
    size_t length = MIN(strlen(actual), PERF_BUILD_ID_TEXT_SIZE - 1);
    return length && strncmp(recorded, actual, length) == 0 &&
           !recorded[length + strspn(recorded + length, "0")];
}

static char *cached_path(const char *id, const char *name)
{
    return xformat("%s/.debug/.build-id/%.2s/%s/%s", getenv("HOME") ?: "", id, id + 2, name);
}

/* Looks before it opens: opening a device can have effects. */
static struct error *open_regular(const char *path, const char *name, struct elf_file **opened)
{
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return error_new("%s is no longer a file", name);
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    return fd < 0 ? error_from_errno("cannot open %s", name) : elf_file_adopt(fd, name, opened);
}

/* A file system may give a new file the number of a deleted one, but with another generation. */
static bool is_same_inode(const struct elf_file *file, const struct mapping *mapping)
{
    unsigned generation[2] = {0}; /* the request claims a long, and fills an int */
    bool is_reused = mapping->generation && ioctl(file->fd, FS_IOC_GETVERSION, generation) == 0 &&
                     generation[0] != (unsigned)mapping->generation;
    return mapping_is_of_file(mapping, &file->status) && !is_reused;
}

static uint64_t changed_unix_ns(const struct elf_file *file)
{
    return unix_ns(file->status.st_ctim.tv_sec, file->status.st_ctim.tv_nsec);
}

/* perf reads build IDs when the recording ends, so it may have noted that of a successor. */
static bool is_successor(const struct perf_archive *archive, const struct elf_file *file,
                         const struct mapping *mapping)
{
    return mapping->inode && names_this_machine(archive->header) && !is_same_inode(file, mapping) &&
           changed_unix_ns(file) > archive->started_unix_ns &&
           changed_unix_ns(file) < archive->ended_unix_ns;
}

static struct error *check_file(struct perf_archive *archive, const struct elf_file *file,
                                const struct mapping *mapping, const char *id)
{
    if (file->arch != archive->system.arch)
        return error_new("%s is for another machine than the recording", file->path);
    if (*id && !is_same_id(id, file->build_id))
        return error_new("%s has changed since the recording", file->path);
    if (*id)
        return NULL;
    if (mapping_is_vdso(mapping))
        return is_from_this_boot(archive) ? NULL : error_new("the vDSO may be another kernel's");
    if (!is_same_inode(file, mapping) ||
        (archive->ended_unix_ns && changed_unix_ns(file) > archive->ended_unix_ns))
        return error_new("%s is not known to be the file that was recorded, as perf noted no build "
                         "ID for it ('perf record --buildid-mmap' does)",
                         file->path);
    archive->has_inode_match = true;
    return NULL;
}

static uint64_t identify(void *context, const struct event *notice)
{
    (void)context;
    const struct mapping *mapping = &notice->mapping;
    AUTO_FREE char *identity = xformat("%s %" PRIu64 " %" PRIu64 " %s", mapping->build_id,
                                       mapping->inode, mapping->generation, mapping->path);
    return hash_text(identity);
}

static struct error *open_code(void *context, const struct event *notice, struct elf_file **opened)
{
    struct perf_archive *archive = context;
    const struct mapping *mapping = &notice->mapping;
    AUTO_FREE char *path = mapping_file_path(mapping);
    const char *id =
        *mapping->build_id ? mapping->build_id : perf_header_build_id(archive->header, path);
    bool is_vdso = mapping_is_vdso(mapping);
    AUTO_ELF_FILE struct elf_file *file = NULL;
    struct error *error = is_vdso ? binary_open_vdso(&file) : open_regular(path, path, &file);
    if (!error && is_same_id(id, file->build_id) && is_successor(archive, file, mapping))
        return error_new("%s was replaced during the recording", path);
    error = error ?: check_file(archive, file, mapping, id);
    if (error && *id) {
        AUTO_FREE char *cached = cached_path(id, is_vdso ? "vdso" : "elf");
        elf_file_close(file);
        file = NULL;
        struct error *second =
            open_regular(cached, path, &file) ?: check_file(archive, file, mapping, id);
        error_free(second ?: error);
        error = second ? error : NULL;
    }
    if (!error) {
        *opened = file;
        file = NULL;
    }
    return error;
}

void perf_archive_map_kernel(struct perf_archive *archive, const struct mapping *mapping)
{
    if (archive->has_seen_kernel || strncmp(mapping->path, kernel_name, strlen(kernel_name)) != 0)
        return;
    archive->has_seen_kernel = true;
    struct perf_header *header = archive->header;
    const char *id =
        *mapping->build_id ? mapping->build_id : perf_header_build_id(header, kernel_name);
    char running_id[PERF_BUILD_ID_TEXT_SIZE];
    perf_kernel_running_id(running_id);
    bool is_local = is_recent(archive) && (!*header->release || names_this_machine(header));
    if (*id ? is_same_id(id, running_id) : is_local)
        perf_kernel_try(&archive->kernel, xstrdup(RUNNING_KERNEL_LIST), mapping, is_local);
    /* Without a build ID, another address means another kernel. */
    if (!*id && archive->kernel.shift) {
        free(archive->kernel.list);
        archive->kernel = (struct perf_kernel){0};
    }
    if (*id)
        perf_kernel_try(&archive->kernel, cached_path(id, "kallsyms"), mapping, false);
    archive->system.kernel_list = archive->kernel.list;
}

void perf_archive_init(struct perf_archive *archive, struct perf_header *header,
                       const struct arch *arch, const struct input_file *input)
{
    *archive = (struct perf_archive){system_of_the_past(arch, 0), header};
    archive->system.identify = identify;
    archive->system.open_code = open_code;
    archive->system.context = archive;
    archive->started_unix_ns = clock_read_ns(CLOCK_REALTIME);
    struct statx times;
    if (input->is_file &&
        statx(input->fd, "", AT_EMPTY_PATH, STATX_MTIME | STATX_BTIME, &times) == 0) {
        uint64_t ended_ns = unix_ns(times.stx_mtime.tv_sec, times.stx_mtime.tv_nsec);
        uint64_t born_ns = times.stx_mask & STATX_BTIME
                               ? unix_ns(times.stx_btime.tv_sec, times.stx_btime.tv_nsec)
                               : ended_ns;
        archive->ended_unix_ns = MAX(ended_ns, 1);
        archive->started_unix_ns = MIN(born_ns, ended_ns - MIN(header->duration_ns, ended_ns));
    }
    archive->system.started = archive->started_unix_ns / SECOND;
}

void perf_archive_deinit(struct perf_archive *archive)
{
    free(archive->kernel.list);
}
