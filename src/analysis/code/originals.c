#include "analysis/code/originals.h"

#include <errno.h>

#include "base/text.h"
#include "binary/elf/digest.h"

enum { TAB_COLUMNS = 8, LONGEST_LINE = 1000 /* bytes that are shown */ };

/* The path under a FROM=TO, or NULL if that does not apply. An empty FROM is for relative paths. */
static char *mapped(const char *path, const char *map)
{
    size_t length = strcspn(map, "=");
    const char *to = map + length + 1;
    if (!length)
        return *path == '/' ? NULL : xformat("%s/%s", to, path);
    while (length && map[length - 1] == '/')
        length--;
    bool applies = strncmp(path, map, length) == 0 && (!path[length] || path[length] == '/');
    return applies ? xformat("%s%s", to, path + length) : NULL;
}

typedef VECTOR(char *) places;

static void add_places(places *all, const char *path, const struct originals_options *options)
{
    VECTOR_EACH(map, &options->maps)
        vector_push(all, mapped(path, *map));
    VECTOR_EACH(root, &options->source_roots)
        vector_push(all, *path == '/' ? NULL : xformat("%s/%s", *root, path));
    vector_push(all, xstrdup(path));
}

/* Tries each place where the file may be, until one will do, and frees them. A file that is there
 * but wrong makes a better error than one that is missing. */
static struct error *search(places *all, const char *remedy,
                            struct error *(*try)(const char *place, void *context), void *context)
{
    struct error *best = NULL;
    bool is_found = false;
    VECTOR_EACH(each, all) {
        AUTO_FREE char *place = *each;
        if (!place || is_found)
            continue;
        struct error *error = try(place, context);
        bool replaces = !error || !best || (best->code == ENOENT && error->code != ENOENT);
        error_free(replaces ? best : error);
        best = replaces ? error : best;
        is_found = !best;
    }
    vector_deinit(all);
    bool is_missing = best && best->code == ENOENT;
    return is_missing ? error_advise(best, "if it is elsewhere, use %s", remedy) : best;
}

struct binary_search {
    const struct profile_binary *recorded;
    uint64_t recorded_unix_ns; /* 0 if times do not count */
    struct elf_file *found;
};

static struct error *check_binary(const struct elf_file *file, const struct binary_search *wanted)
{
    const struct profile_binary *recorded = wanted->recorded;
    if (strcmp(file->build_id, recorded->build_id) != 0)
        return error_new("%s has changed since the recording: its build ID is another", file->path);
    if (*recorded->build_id)
        return NULL;
    if (recorded->code_digest && recorded->code_digest != digest_code(file))
        return error_new("%s has changed since the recording: its code is not the same",
                         file->path);
    if (!recorded->code_digest && wanted->recorded_unix_ns &&
        digest_modified_unix_ns(&file->status) > wanted->recorded_unix_ns)
        return error_new("%s may have changed: it has no build ID, and is newer than the recording",
                         file->path);
    return NULL;
}

static struct error *try_binary(const char *place, void *context)
{
    struct binary_search *wanted = context;
    AUTO_ELF_FILE struct elf_file *file = NULL;
    TRY(strcmp(place, "[vdso]") == 0 ? binary_open_vdso(&file) : elf_file_open(place, &file));
    TRY(check_binary(file, wanted));
    wanted->found = file;
    file = NULL;
    return NULL;
}

struct error *originals_open_binary(const struct profile *profile, uint32_t binary,
                                    const struct originals_options *options, struct binary **opened)
{
    /* The program may itself have built the binary, so it is the end of the run that counts. */
    uint64_t end_unix_ns = profile->origin.start_unix_ns + profile->totals.duration_ns;
    struct binary_search wanted = {&profile->binaries.items[binary],
                                   options->ignores_times ? 0 : MAX(end_unix_ns, 1)};
    places all = {0};
    add_places(&all, wanted.recorded->path, options);
    TRY(search(&all, "--map FROM=TO", try_binary, &wanted));
    *opened = binary_create(wanted.found, NULL);
    return NULL;
}

struct source_search {
    const char *path;
    const struct source_evidence *evidence;
    bool ignores_times;
    struct source_file *found;
};

static struct error *try_source(const char *place, void *context)
{
    const struct source_search *wanted = context;
    const struct source_evidence *evidence = wanted->evidence;
    struct source_file *file = wanted->found;
    uint64_t modified_unix_ns;
    file->contents.size = 0;
    TRY(digest_read_source(place, &file->contents, &modified_unix_ns));
    enum source_sum_verdict sum = source_sums_check(evidence->sums, wanted->path, &file->contents);
    if (sum == SOURCE_SUM_DIFFERENT)
        return error_new("%s has changed since it was compiled: its MD5 sum is another", place);
    if (sum == SOURCE_SUM_ABSENT && evidence->digest &&
        evidence->digest != digest_source(&file->contents))
        return error_new("%s has changed since the recording", place);
    file->is_proven = sum == SOURCE_SUM_SAME || evidence->digest;
    if (!file->is_proven && !wanted->ignores_times && modified_unix_ns > evidence->built_unix_ns)
        return error_new("%s may have changed: it is newer than the %s that was recorded", place,
                         evidence->language ? "process" : "binary");
    file->path = xstrdup(place);
    return NULL;
}

/* Compilers end a line at a line feed, at a carriage return, or at both. */
static void find_lines(struct source_file *file)
{
    static const char byte_order_mark[] = "\uFEFF";
    const uint8_t *bytes = file->contents.bytes;
    size_t size = file->contents.size, at = strlen(byte_order_mark);
    if (size < at || memcmp(bytes, byte_order_mark, at) != 0)
        at = 0;
    for (; at < size; at++) {
        vector_push(&file->line_starts, at);
        while (at < size && bytes[at] != '\n' && bytes[at] != '\r')
            at++;
        at += at + 1 < size && bytes[at] == '\r' && bytes[at + 1] == '\n';
    }
}

struct error *originals_open_source(const char *path, const struct source_evidence *evidence,
                                    const struct originals_options *options,
                                    struct source_file *file)
{
    *file = (struct source_file){0};
    struct source_search wanted = {path, evidence, options->ignores_times, file};
    bool was_elsewhere = evidence->recorded_path && strcmp(evidence->recorded_path, path) != 0;
    places all = {0};
    if (was_elsewhere)
        add_places(&all, evidence->recorded_path, options);
    add_places(&all, path, options);
    /* In this folder, that name may be another file's, and without a digest nothing would tell. */
    if (was_elsewhere && !evidence->digest)
        free(all.items[--all.count]);
    bool needs_root = evidence->language && *path != '/';
    struct error *error =
        search(&all, needs_root ? "--source-root FOLDER" : "--map FROM=TO", try_source, &wanted);
    if (error)
        source_file_deinit(file);
    else
        find_lines(file);
    return error;
}

char *source_file_line(const struct source_file *file, uint32_t number)
{
    const uint8_t *at = file->contents.bytes + file->line_starts.items[number - 1];
    const uint8_t *end = file->contents.bytes + file->contents.size;
    AUTO(buffer_deinit) struct buffer line = {0};
    for (size_t column = 0; at < end && *at != '\n' && *at != '\r'; at++) {
        bool starts_character = (*at & 0xc0) != 0x80;
        if (line.size >= LONGEST_LINE + (starts_character ? 0 : 3)) {
            buffer_bytes(&line, "…", strlen("…"));
            break;
        }
        size_t size = *at == '\t' ? TAB_COLUMNS - column % TAB_COLUMNS : 1;
        /* A zero would end the text, so another control character stands for it. */
        memset(buffer_extend(&line, size), *at == '\t' ? ' ' : MAX(*at, 1), size);
        column += starts_character ? size : 0;
    }
    while (line.size && line.bytes[line.size - 1] == ' ')
        line.size--;
    buffer_string(&line, "");
    return text_printable((const char *)line.bytes);
}

void source_file_deinit(struct source_file *file)
{
    free(file->path);
    buffer_deinit(&file->contents);
    vector_deinit(&file->line_starts);
    *file = (struct source_file){0};
}
