#include "binary/names/running_kernel.h"

#include <ctype.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "base/output.h"

enum { BOOT_ID_ROOM = 64 };

bool running_kernel_avoids_disk;

static char *read_boot_id(FILE *file)
{
    char id[BOOT_ID_ROOM];
    return xstrdup(file && fgets(id, sizeof id, file) ? strtok(id, "\n") ?: "" : "");
}

char *running_kernel_boot_id(void)
{
    AUTO_FCLOSE FILE *file = fopen("/proc/sys/kernel/random/boot_id", "re");
    return read_boot_id(file);
}

/* Under sudo the folder may be another user's, who must not learn the kernel's addresses. */
static bool is_own_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && status.st_uid == geteuid();
}

static char *own_subfolder(const char *parent, const char *name)
{
    if (!parent || !is_own_folder(parent))
        return NULL;
    char *path = xformat("%s/%s", parent, name);
    if ((!running_kernel_avoids_disk && mkdir(path, 0700) == 0) || is_own_folder(path))
        return path;
    free(path);
    return NULL;
}

static char *copy_path(void)
{
    const char *chosen = getenv("XDG_CACHE_HOME");
    AUTO_FREE char *caches =
        chosen && *chosen ? xstrdup(chosen) : own_subfolder(getenv("HOME"), ".cache");
    AUTO_FREE char *folder = own_subfolder(caches, "backstay");
    return folder ? xformat("%s/kernel-symbols", folder) : NULL;
}

/* A copy's first line is the ID of its boot. */
static FILE *open_if_current(const char *path, const char *boot_id)
{
    FILE *copy = fopen(path, "re");
    AUTO_FREE char *its_boot_id = read_boot_id(copy);
    if (strcmp(its_boot_id, boot_id) == 0)
        return copy;
    if (copy)
        fclose(copy);
    return NULL;
}

static bool is_hidden_function(const char *line)
{
    const char *rest = line + strspn(line, "0");
    return strncasecmp(rest, " t ", 3) == 0;
}

static struct error *copy_list(FILE *copy)
{
    AUTO_FCLOSE FILE *list = fopen(RUNNING_KERNEL_LIST, "re");
    if (!list)
        return error_from_errno("cannot read " RUNNING_KERNEL_LIST);
    AUTO_FREE char *line = NULL;
    for (size_t room = 0; getline(&line, &room, list) > 0 && !strchr(line, '\t');) {
        if (is_hidden_function(line))
            return error_new(RUNNING_KERNEL_LIST " hides its addresses");
        fputs(line, copy);
    }
    return NULL;
}

static struct error *write_copy(const char *path, const char *boot_id)
{
    AUTO(output_deinit) struct output output = {0};
    TRY(output_open(&output, path, 0600));
    fprintf(output.stream, "%s\n", boot_id);
    TRY(copy_list(output.stream));
    return output_commit(&output);
}

/* The first call makes the copy. */
static FILE *open_copy_in_memory(void)
{
    static FILE *copy;
    static bool is_sound;
    if (!copy && (copy = fdopen(memfd_create("kernel-symbols", MFD_CLOEXEC), "w"))) {
        struct error *error = copy_list(copy);
        is_sound = !error && fflush(copy) == 0;
        error_free(error);
    }
    return is_sound ? fopen(output_descriptor_path(fileno(copy)).text, "re") : NULL;
}

static FILE *open_copy(void)
{
    AUTO_FREE char *boot_id = running_kernel_boot_id();
    AUTO_FREE char *path = *boot_id ? copy_path() : NULL;
    FILE *copy = path ? open_if_current(path, boot_id) : NULL;
    if (!copy && running_kernel_avoids_disk)
        return open_copy_in_memory();
    if (copy || !path)
        return copy;
    error_free(write_copy(path, boot_id));
    return open_if_current(path, boot_id);
}

/* Whole lines, each of which ends in a line break. */
struct lines {
    const char *start, *end;
};

static const char *start_of_line(struct lines lines, const char *inside)
{
    const char *line_break = memrchr(lines.start, '\n', inside - lines.start);
    return line_break ? line_break + 1 : lines.start;
}

static const char *next_line(const char *line)
{
    return (const char *)rawmemchr(line, '\n') + 1;
}

static uint64_t address_of(const char *line)
{
    return isxdigit((uint8_t)*line) ? strtoull(line, NULL, 16) : 0;
}

/* The first line with at least this address, or the end. */
static const char *first_from(struct lines lines, uint64_t address)
{
    while (lines.start < lines.end) {
        const char *middle = start_of_line(lines, lines.start + (lines.end - lines.start) / 2);
        if (address_of(middle) < address)
            lines.start = next_line(middle);
        else
            lines.end = middle;
    }
    return lines.start;
}

static void pick(struct lines left, const uint64_t *wanted, size_t count, struct buffer *excerpt)
{
    for (size_t i = 0; i < count && left.start < left.end; i++) {
        const char *after = first_from(left, wanted[i] + 1), *first = after;
        if (after > left.start)
            first = first_from((struct lines){left.start, after},
                               address_of(start_of_line(left, after - 1)));
        left.start = after < left.end ? next_line(after) : after;
        buffer_bytes(excerpt, first, left.start - first);
    }
}

void running_kernel_excerpt(const uint64_t *wanted, size_t wanted_count, struct buffer *excerpt)
{
    AUTO_FCLOSE FILE *list = open_copy();
    struct stat status;
    off_t position = list ? ftello(list) : -1;
    if (position < 0 || fstat(fileno(list), &status) != 0 || status.st_size <= position)
        return;
    char *text = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fileno(list), 0);
    if (text == MAP_FAILED)
        return;
    if (text[status.st_size - 1] == '\n')
        pick((struct lines){text + position, text + status.st_size}, wanted, wanted_count, excerpt);
    munmap(text, status.st_size);
}
