#include "binary/debug/debug_file.h"

#include <fcntl.h>
#include <libdeflate.h>
#include <libgen.h>
#include <linux/openat2.h>
#include <lzma.h>
#include <sys/syscall.h>

#include "base/budget.h"
#include "base/buffer.h"
#include "base/output.h"

enum { CHUNK_SIZE = 64 << 10 };

/* Of MiniDebugInfo. */
enum { LARGEST_DICTIONARY = 128 << 20, LARGEST_EMBEDDED = 256 << 20 };
enum { FREE_EMBEDDED_SIZE = 32 << 20, LARGEST_EMBEDDED_RATIO = 200 };

struct search {
    const struct elf_file *file;
    const struct namer_listener *listener;
    const char *build_id; /* that the debug file must have, or "" */
    const char *link;     /* the name in .gnu_debuglink, or NULL */
    uint32_t link_crc;
    struct elf_file *found;
};

static uint32_t file_crc(const struct elf_file *file)
{
    AUTO_FREE uint8_t *chunk = xmalloc(CHUNK_SIZE);
    uint32_t crc = 0;
    ssize_t size;
    for (off_t at = 0; (size = pread(file->fd, chunk, CHUNK_SIZE, at)) > 0; at += size)
        crc = libdeflate_crc32(crc, chunk, size);
    return crc;
}

static void read_identity(struct cursor bytes, struct debug_alternate *alternate)
{
    for (size_t at = 0; cursor_left(&bytes) && at + 2 < sizeof alternate->build_id; at += 2)
        snprintf(alternate->build_id + at, 3, "%02x", cursor_u8(&bytes));
}

/* In DWARF 5, both a supplementary file and those that need it have this section. */
static bool read_supplement(const struct elf_file *file, bool is_supplement,
                            struct debug_alternate *alternate)
{
    struct cursor cursor = elf_file_section_cursor(file, ".debug_sup");
    bool fits = cursor_u16(&cursor) == 5 && cursor_u8(&cursor) == is_supplement;
    *alternate = (struct debug_alternate){.path = cursor_string(&cursor)};
    uint64_t size = cursor_uleb(&cursor);
    read_identity(cursor_split(&cursor, size), alternate);
    return fits && *alternate->build_id;
}

/* Build IDs decide where there are any: they cost no reading, and survive dwz and compression. */
static bool matches(const struct search *search, const struct elf_file *candidate)
{
    struct debug_alternate supplement;
    if (read_supplement(candidate, true, &supplement))
        return strcmp(search->build_id, supplement.build_id) == 0;
    if (*search->build_id && *candidate->build_id)
        return strcmp(search->build_id, candidate->build_id) == 0;
    return search->link && file_crc(candidate) == search->link_crc;
}

static bool is_same_file(const struct elf_file *a, const struct elf_file *b)
{
    return a->status.st_dev == b->status.st_dev && a->status.st_ino == b->status.st_ino;
}

/* The path is how the file's process would name it. `way` leads there from here. */
static void try_file(struct search *search, const char *way, const char *path)
{
    if (search->found || access(way, F_OK) != 0)
        return;
    struct elf_file *candidate = NULL;
    struct error *error = elf_file_open(way, &candidate);
    if (error) {
        namer_note(search->listener, "%s", error->message);
        error_free(error);
    } else if (is_same_file(candidate, search->file)) {
        elf_file_close(candidate);
    } else if (matches(search, candidate)) {
        search->found = candidate;
        free(candidate->path);
        candidate->path = xstrdup(path);
        candidate->root_fd = fcntl(search->file->root_fd, F_DUPFD_CLOEXEC, 0);
    } else {
        namer_note(search->listener, "not using %s: it is from another build of %s", path,
                   search->file->path);
        elf_file_close(candidate);
    }
}

/* In a container first, where no link may lead out of it, and then here. */
PRINTF_LIKE(2) static void try_path(struct search *search, const char *format, ...)
{
    if (search->found)
        return;
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *path = xvformat(format, arguments);
    va_end(arguments);
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};
    int root = search->file->root_fd;
    AUTO_CLOSE int inner = root < 0 ? -1 : (int)syscall(SYS_openat2, root, path, &how, sizeof how);
    if (inner >= 0)
        try_file(search, output_descriptor_path(inner).text, path);
    try_file(search, path, path);
}

/* The folder that the file is really in, past any links. */
static char *folder_of(const struct elf_file *file)
{
    AUTO_FREE char *path = realpath(file->path, NULL) ?: xstrdup(file->path);
    return xstrdup(dirname(path));
}

static void try_debug_folders(struct search *search, const char *own_folder)
{
    AUTO_FREE char *list = xformat("%s:/usr/lib/debug", getenv("BACKSTAY_DEBUG_DIRS") ?: "");
    const char *id = search->build_id;
    char *rest;
    for (char *root = strtok_r(list, ":", &rest); root; root = strtok_r(NULL, ":", &rest)) {
        if (*id)
            try_path(search, "%s/.build-id/%.2s/%s.debug", root, id, id + 2);
        if (!search->link)
            continue;
        try_path(search, "%s%s/%s", root, own_folder, search->link);
        if (strncmp(own_folder, "/usr/", 5) == 0) /* packages may predate the merged /usr */
            try_path(search, "%s%s/%s", root, own_folder + 4, search->link);
        try_path(search, "%s/%s", root, search->link);
    }
}

static void read_link(struct search *search)
{
    struct cursor cursor = elf_file_section_cursor(search->file, ".gnu_debuglink");
    const char *name = cursor_string(&cursor);
    cursor_take(&cursor, -(strlen(name) + 1) % sizeof search->link_crc);
    search->link_crc = cursor_u32(&cursor);
    search->link = *name && !cursor.failed ? name : NULL;
}

struct elf_file *debug_file_open(const struct elf_file *file, const struct namer_listener *listener)
{
    struct search search = {.file = file, .listener = listener, .build_id = file->build_id};
    AUTO_FREE char *folder = folder_of(file);
    read_link(&search);
    try_debug_folders(&search, folder);
    if (search.link) {
        try_path(&search, "%s/%s", folder, search.link);
        try_path(&search, "%s/.debug/%s", folder, search.link);
    }
    return search.found;
}

bool debug_file_needs_alternate(const struct elf_file *file, struct debug_alternate *alternate)
{
    struct cursor cursor = elf_file_section_cursor(file, ".gnu_debugaltlink");
    if (!cursor_left(&cursor))
        return read_supplement(file, false, alternate);
    *alternate = (struct debug_alternate){.path = cursor_string(&cursor)};
    read_identity(cursor, alternate);
    return *alternate->build_id;
}

struct elf_file *debug_file_open_alternate(const struct elf_file *file,
                                           const struct debug_alternate *alternate,
                                           const struct namer_listener *listener)
{
    struct search search = {.file = file, .listener = listener, .build_id = alternate->build_id};
    AUTO_FREE char *folder = folder_of(file);
    try_debug_folders(&search, folder);
    if (alternate->path[0] == '/')
        try_path(&search, "%s", alternate->path);
    else
        try_path(&search, "%s/%s", folder, alternate->path);
    return search.found;
}

/* Of what has been unpacked so far. */
static struct error *check_xz_size(const lzma_stream *stream)
{
    if (stream->total_out > LARGEST_EMBEDDED)
        return error_new("it decompresses to more than %d MiB", LARGEST_EMBEDDED >> 20);
    if (stream->total_out > FREE_EMBEDDED_SIZE + LARGEST_EMBEDDED_RATIO * stream->total_in)
        return error_new("it decompresses to more than %d MiB plus %d times its size",
                         FREE_EMBEDDED_SIZE >> 20, LARGEST_EMBEDDED_RATIO);
    return NULL;
}

static struct error *unpack_xz(const struct elf_bytes *packed, struct buffer *unpacked)
{
    AUTO(lzma_end) lzma_stream stream = {.next_in = packed->bytes, .avail_in = packed->size};
    struct budget budget = budget_of_process();
    lzma_ret status = lzma_stream_decoder(&stream, LARGEST_DICTIONARY, 0);
    while (status == LZMA_OK && budget_spend(&budget, CHUNK_SIZE)) {
        stream.next_out = buffer_extend(unpacked, CHUNK_SIZE);
        stream.avail_out = CHUNK_SIZE;
        status = lzma_code(&stream, LZMA_FINISH);
        unpacked->size -= stream.avail_out;
        TRY(check_xz_size(&stream));
    }
    TRY(budget_check(&budget));
    if (status == LZMA_MEMLIMIT_ERROR)
        return error_new("its dictionary needs more than %d MiB", LARGEST_DICTIONARY >> 20);
    return status == LZMA_STREAM_END ? NULL : error_new("it is corrupt");
}

struct elf_file *debug_file_open_embedded(const struct elf_file *file,
                                          const struct namer_listener *listener)
{
    struct elf_bytes packed;
    if (!elf_file_section(file, ".gnu_debugdata", &packed))
        return NULL;
    AUTO(buffer_deinit) struct buffer unpacked = {0};
    struct elf_file *embedded = NULL;
    struct error *error = unpack_xz(&packed, &unpacked);
    if (!error)
        error = elf_file_from_memory(unpacked.bytes, unpacked.size, ".gnu_debugdata", &embedded);
    if (error)
        namer_note(listener, "not using the MiniDebugInfo of %s: %s", file->path, error->message);
    error_free(error);
    return embedded;
}
