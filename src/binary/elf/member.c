#include "binary/elf/member.h"

#include <ar.h>
#include <fcntl.h>
#include <limits.h>

#include "base/text.h"

#define THIN_MAGIC      "!<thin>\n"
#define BSD_NAME_PREFIX "#1/"

enum { LARGEST_MEMBER = 1 << 30, MOST_MEMBERS = 100000 };

/* libelf reads no thin archives, and no member from two threads at once. */
struct archive {
    const char *path;
    int fd;
    uint64_t size;
    bool is_thin;
    char *long_names;
    size_t long_names_size;
    char *included_path; /* the last ordinary archive that a thin one named */
    struct error *included_error;
};

/* The bytes and a terminator, or NULL. The caller frees them. */
static char *read_bytes(int fd, uint64_t file_offset, size_t size)
{
    char *bytes = xmalloc(size + 1);
    bytes[size] = '\0';
    if (pread(fd, bytes, size, file_offset) == (ssize_t)size)
        return bytes;
    free(bytes);
    return NULL;
}

/* Decodes a header's name. One in the BSD style takes the first bytes of the member. */
static char *read_name(const struct archive *archive, const char *field, struct member *member)
{
    if (strncmp(field, BSD_NAME_PREFIX, strlen(BSD_NAME_PREFIX)) == 0) {
        uint64_t length = strtoull(field + strlen(BSD_NAME_PREFIX), NULL, 10);
        if (length > MIN(member->size, PATH_MAX))
            return NULL;
        member->file_offset += length;
        member->size -= length;
        return read_bytes(archive->fd, member->file_offset - length, length);
    }
    if (field[0] != '/')
        return xformat("%.*s", (int)strcspn(field, strchr(field, '/') ? "/" : " "), field);
    uint64_t offset = strtoull(field + 1, NULL, 10);
    if (offset >= archive->long_names_size)
        return NULL;
    const char *name = archive->long_names + offset;
    const char *end = memmem(name, MIN(archive->long_names_size - offset, PATH_MAX), "/\n", 2);
    return end ? xformat("%.*s", (int)(end - name), name) : NULL;
}

static struct error *add_path(struct member_list *list, const char *path, bool may_be_thin);

/* Takes the path. Adds all the members of that archive, unless it has just done so. */
static bool add_included(struct member_list *list, struct archive *archive, char *path)
{
    AUTO_FREE char *previous = archive->included_path;
    archive->included_path = path;
    if (previous && strcmp(previous, path) == 0)
        return true;
    archive->included_error = add_path(list, path, false);
    return !archive->included_error;
}

static bool add_member(struct member_list *list, struct archive *archive, const char *field,
                       struct member member)
{
    AUTO_FREE char *name = read_name(archive, field, &member);
    if (!name)
        return false;
    if (strncmp(name, "__.SYMDEF", strlen("__.SYMDEF")) == 0)
        return true;
    if (archive->is_thin) {
        int folder_length = name[0] == '/' ? 0 : text_base_name(archive->path) - archive->path;
        member = (struct member){.path = xformat("%.*s%s", folder_length, archive->path, name)};
        /* "/NAME:OFFSET" is one of the members of an ordinary archive, all of which are listed. */
        if (field[0] == '/' && strchr(field, ':'))
            return add_included(list, archive, member.path);
    } else {
        member.path = xstrdup(archive->path);
    }
    member.is_in_archive = true;
    member.name = xformat("%s(%s)", archive->path, name);
    vector_push(&list->members, member);
    return true;
}

/* Reads the entry at `*file_offset`, and moves that to the next. */
static bool read_entry(struct member_list *list, struct archive *archive, uint64_t *file_offset)
{
    struct ar_hdr header;
    if (pread(archive->fd, &header, sizeof header, *file_offset) != sizeof header ||
        memcmp(header.ar_fmag, ARFMAG, sizeof header.ar_fmag) != 0)
        return false;
    AUTO_FREE char *field = xformat("%.*s", (int)sizeof header.ar_name, header.ar_name);
    AUTO_FREE char *digits = xformat("%.*s", (int)sizeof header.ar_size, header.ar_size);
    struct member member = {.is_embedded = true,
                            .file_offset = *file_offset + sizeof header,
                            .size = strtoull(digits, NULL, 10)};
    bool is_table = field[0] == '/' && (field[1] < '0' || field[1] > '9');
    uint64_t stored = archive->is_thin && !is_table ? 0 : member.size;
    if (stored > archive->size - member.file_offset)
        return false;
    *file_offset = member.file_offset + stored + stored % 2;
    if (!is_table)
        return add_member(list, archive, field, member);
    if (field[1] != '/')
        return true;
    free(archive->long_names);
    archive->long_names = read_bytes(archive->fd, member.file_offset, member.size);
    archive->long_names_size = member.size;
    return archive->long_names;
}

static void shorten(struct member_list *list, size_t count)
{
    for (; list->members.count > count; list->members.count--) {
        free(vector_last(&list->members)->name);
        free(vector_last(&list->members)->path);
    }
}

static struct error *add_archive(struct member_list *list, struct archive *archive)
{
    size_t count = list->members.count;
    uint64_t file_offset = SARMAG;
    bool is_sound = true, is_too_long = false;
    while (is_sound && !is_too_long && file_offset < archive->size) {
        is_sound = read_entry(list, archive, &file_offset);
        is_too_long = list->members.count - count > MOST_MEMBERS;
    }
    free(archive->long_names);
    free(archive->included_path);
    if (is_sound && !is_too_long)
        return NULL;
    shorten(list, count);
    TRY(error_wrap(archive->included_error, "cannot read %s", archive->path));
    if (is_too_long)
        return error_new("cannot read %s: it is over the limit of %d members", archive->path,
                         MOST_MEMBERS);
    return error_new("cannot read %s: the archive is truncated or corrupt", archive->path);
}

static int open_for_reading(const char *path)
{
    /* Without O_NONBLOCK, a named pipe would hang here. */
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

static struct error *add_path(struct member_list *list, const char *path, bool may_be_thin)
{
    AUTO_CLOSE int fd = open_for_reading(path);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return error_from_errno("cannot read %s", path);
    AUTO_FREE char *magic = S_ISREG(status.st_mode) ? read_bytes(fd, 0, SARMAG) : NULL;
    bool is_thin = may_be_thin && magic && strcmp(magic, THIN_MAGIC) == 0;
    if (is_thin || (magic && strcmp(magic, ARMAG) == 0))
        return add_archive(list, &(struct archive){path, fd, status.st_size, is_thin});
    vector_push(&list->members, (struct member){xstrdup(path), xstrdup(path)});
    return NULL;
}

struct error *member_list_add(struct member_list *list, const char *path)
{
    return add_path(list, path, true);
}

void member_list_deinit(struct member_list *list)
{
    shorten(list, 0);
    vector_deinit(&list->members);
}

static struct error *open_as_it_is(const struct member *member, struct elf_file **opened)
{
    int fd = open_for_reading(member->path);
    if (fd < 0)
        return error_from_errno("cannot read %s", member->name);
    if (!member->is_embedded)
        return elf_file_adopt(fd, member->name, opened);
    AUTO_FREE char *bytes =
        member->size <= LARGEST_MEMBER ? read_bytes(fd, member->file_offset, member->size) : NULL;
    close(fd);
    if (!bytes)
        return error_new("cannot read %s: it is truncated, or over 1 GiB", member->name);
    return elf_file_from_memory(bytes, member->size, member->name, opened);
}

struct error *member_open(const struct member *member, struct elf_file **opened,
                          struct object_layout *layout)
{
    *layout = (struct object_layout){0};
    AUTO_ELF_FILE struct elf_file *file = NULL;
    struct error *error = open_as_it_is(member, &file);
    if (!file)
        return error;
    TRY(elf_file_require_sound(file));
    if (file->header.e_type == ET_REL)
        return object_link(file, opened, layout);
    *opened = file;
    file = NULL;
    return NULL;
}
