#include "binary/debug/source_sums.h"

#include <dwarf.h>
#include <limits.h>

#include "base/hash.h"
#include "binary/debug/dwarf_file.h"

enum { MD5_SIZE = 16, MOST_ENTRIES = 1 << 20 };

/* In libiberty, whose header for it Debian leaves out. */
void *md5_buffer(const char *bytes, size_t size, void *sum);

struct header {
    struct cursor fields;
    size_t offset_size;
    struct cursor strings, line_strings;
};

/* Of the list of folders, or of files. */
struct entry {
    const char *name;
    uint64_t folder;
    const uint8_t *md5; /* or NULL */
};

struct entries {
    VECTOR(struct entry) all;
};

/* "" if it is longer than a path can be. */
static const char *path_at(struct cursor section, uint64_t offset)
{
    cursor_take(&section, offset);
    struct cursor path = cursor_split(&section, MIN(cursor_left(&section), PATH_MAX));
    return cursor_string(&path);
}

/* Gives a text as a name, a number as a folder, and sixteen bytes as a sum. */
static struct entry read_value(struct header *header, uint64_t form)
{
    struct cursor *fields = &header->fields, start = *fields;
    switch (form) {
    case DW_FORM_string:
        cursor_string(fields);
        return (struct entry){path_at(start, 0)};
    case DW_FORM_strp:
        return (struct entry){
            path_at(header->strings, cursor_unsigned(fields, header->offset_size))};
    case DW_FORM_line_strp:
        return (struct entry){
            path_at(header->line_strings, cursor_unsigned(fields, header->offset_size))};
    case DW_FORM_udata:
        return (struct entry){"", cursor_uleb(fields)};
    case DW_FORM_data1:
        return (struct entry){"", cursor_u8(fields)};
    case DW_FORM_data2:
        return (struct entry){"", cursor_u16(fields)};
    case DW_FORM_data4:
        return (struct entry){"", cursor_u32(fields)};
    case DW_FORM_data8:
        return (struct entry){"", cursor_u64(fields)};
    case DW_FORM_data16:
        return (struct entry){"", .md5 = cursor_take(fields, MD5_SIZE)};
    case DW_FORM_block:
        cursor_take(fields, cursor_uleb(fields));
        return (struct entry){""};
    default:
        cursor_fail(fields);
        return (struct entry){""};
    }
}

static void read_field(struct header *header, uint64_t content, uint64_t form, struct entry *entry)
{
    struct entry value = read_value(header, form);
    entry->name = content == DW_LNCT_path ? value.name : entry->name;
    entry->folder = content == DW_LNCT_directory_index ? value.folder : entry->folder;
    entry->md5 = content == DW_LNCT_MD5 ? value.md5 : entry->md5;
}

static void read_entries(struct header *header, struct entries *entries)
{
    size_t field_count = cursor_u8(&header->fields);
    const struct cursor first_format = header->fields;
    for (size_t i = 0; i < 2 * field_count; i++)
        cursor_uleb(&header->fields);
    uint64_t count = cursor_uleb(&header->fields);
    if (count > MOST_ENTRIES)
        cursor_fail(&header->fields);
    for (; count && field_count && !header->fields.failed; count--) {
        struct cursor formats = first_format;
        struct entry entry = {""};
        for (size_t i = 0; i < field_count; i++) {
            uint64_t content = cursor_uleb(&formats);
            read_field(header, content, cursor_uleb(&formats), &entry);
        }
        vector_push(&entries->all, entry);
    }
}

static char *whole_path(const struct entries *folders, const struct entry *file)
{
    const char *root = folders->all.items[0].name, *folder = folders->all.items[file->folder].name;
    if (*file->name == '/')
        return xstrdup(file->name);
    if (*folder == '/' || *root != '/')
        return xformat("%s/%s", folder, file->name);
    return xformat("%s/%s/%s", root, folder, file->name);
}

static uint64_t key_of(const char *path, const uint8_t *md5)
{
    uint64_t start;
    memcpy(&start, md5, sizeof start);
    return hash_text(path) ^ start;
}

static void read_table(struct source_sums *sums, struct header header, struct cursor table)
{
    enum { ADDRESS_SIZES = 2, STEP_RULES = 5 };
    if (cursor_u16(&table) != 5)
        return;
    cursor_take(&table, ADDRESS_SIZES);
    header.fields = cursor_split(&table, cursor_unsigned(&table, header.offset_size));
    cursor_take(&header.fields, STEP_RULES);
    cursor_take(&header.fields, cursor_u8(&header.fields) - 1); /* the lengths of the opcodes */
    AUTO_FREE struct entries folders = {0};
    AUTO_FREE struct entries files = {0};
    read_entries(&header, &folders);
    read_entries(&header, &files);
    VECTOR_EACH(file, &files.all) {
        static const uint8_t unknown[MD5_SIZE];
        if (header.fields.failed || !file->md5 || file->folder >= folders.all.count ||
            memcmp(file->md5, unknown, MD5_SIZE) == 0)
            continue;
        AUTO_FREE char *path = whole_path(&folders, file);
        map_set(&sums->paths, hash_text(path), true);
        map_set(&sums->sums, key_of(path, file->md5), true);
    }
}

void source_sums_read(struct source_sums *sums, const struct elf_file *file)
{
    struct header header = {.strings = elf_file_section_cursor(file, ".debug_str"),
                            .line_strings = elf_file_section_cursor(file, ".debug_line_str")};
    for (struct cursor tables = elf_file_section_cursor(file, ".debug_line");
         cursor_left(&tables);) {
        struct cursor table = dwarf_file_split_unit(&tables, &header.offset_size);
        read_table(sums, header, table);
    }
}

static bool has_sum(const struct source_sums *sums, const char *path, const struct buffer *contents)
{
    _Alignas(uint32_t) uint8_t md5[MD5_SIZE];
    md5_buffer((const char *)contents->bytes ?: "", contents->size, md5);
    return map_get(&sums->sums, key_of(path, md5)) != MAP_ABSENT;
}

/* A copy with these line ends. */
static struct buffer with_line_ends(const struct buffer *contents, const char *ending)
{
    struct buffer copy = {0};
    for (size_t i = 0; i < contents->size; i++) {
        if (contents->bytes[i] == '\n')
            buffer_bytes(&copy, ending, strlen(ending));
        else if (contents->bytes[i] != '\r')
            buffer_bytes(&copy, &contents->bytes[i], 1);
    }
    return copy;
}

enum source_sum_verdict source_sums_check(const struct source_sums *sums, const char *path,
                                          const struct buffer *contents)
{
    static const char *const endings[] = {"\n", "\r\n"};
    if (map_get(&sums->paths, hash_text(path)) == MAP_ABSENT)
        return SOURCE_SUM_ABSENT;
    bool is_same = has_sum(sums, path, contents);
    for (size_t i = 0; i < COUNT_OF(endings) && !is_same; i++) {
        AUTO(buffer_deinit) struct buffer copy = with_line_ends(contents, endings[i]);
        is_same = has_sum(sums, path, &copy);
    }
    return is_same ? SOURCE_SUM_SAME : SOURCE_SUM_DIFFERENT;
}

void source_sums_deinit(struct source_sums *sums)
{
    map_deinit(&sums->paths);
    map_deinit(&sums->sums);
}
