#include "import/perf/header.h"

#include <elf.h>
#include <inttypes.h>
#include <linux/perf_event.h>
#include <time.h>

#include "arch/host.h"
#include "base/text.h"

enum { MOST_EVENTS = 4096, MOST_IDS = 1 << 22, LARGEST_SECTION = 64 << 20, MOST_WORDS = 1 << 16 };
enum { PIPE_HEADER_SIZE = 16, FILE_HEADER_SIZE = 104, SECTION_SIZE = 16, FEATURE_WORDS = 4 };
enum { RECORD_ATTRIBUTE = 64, RECORD_BUILD_ID = 67, RECORD_FEATURE = 80 };
enum { MISC_HAS_BUILD_ID_SIZE = 1 << 15 };

/* Positions among the bit fields of a perf_event_attr. */
enum {
    FLAG_INHERIT = 1,
    FLAG_EXCLUDE_USER = 4,
    FLAG_EXCLUDE_KERNEL = 5,
    FLAG_FREQ = 10,
    FLAG_SAMPLE_ID_ALL = 18,
    FLAG_USE_CLOCKID = 25,
};

enum feature {
    FEATURE_BUILD_IDS = 2,
    FEATURE_HOST = 3,
    FEATURE_RELEASE = 4,
    FEATURE_MACHINE = 6,
    FEATURE_COMMAND = 11,
    FEATURE_EVENT_NAMES = 12,
    FEATURE_STAT = 19,
    FEATURE_SAMPLE_TIME = 21,
    FEATURE_FOLDER = 24,
    FEATURES
};

struct section {
    uint64_t offset, size;
};

static struct section read_section(struct cursor *bytes)
{
    uint64_t offset = cursor_u64(bytes);
    return (struct section){offset, cursor_u64(bytes)};
}

static struct cursor cursor_for(const struct perf_header *header, const struct buffer *buffer)
{
    return cursor_over(buffer->bytes, buffer->size, header->big_endian);
}

/* An attribute has grown over the years, and what an older one lacks is 0. */
static uint64_t field_at(struct cursor attribute, size_t offset, size_t size)
{
    cursor_take(&attribute, offset);
    return cursor_unsigned(&attribute, size);
}

#define FIELD(bytes, name)                                                                         \
    field_at(bytes, offsetof(struct perf_event_attr, name), sizeof(struct perf_event_attr){0}.name)

/* A big-endian compiler lays bit fields out from the other end. */
static bool flag_at(struct cursor attribute, unsigned bit)
{
    uint64_t flags = field_at(attribute, offsetof(struct perf_event_attr, read_format) + 8, 8);
    return flags >> (attribute.big_endian ? 63 - bit : bit) & 1;
}

static struct perf_attribute read_attribute(struct cursor bytes)
{
    return (struct perf_attribute){
        .name = "",
        .type = FIELD(bytes, type),
        .config = FIELD(bytes, config),
        .sample_period = FIELD(bytes, sample_period),
        .sample_type = FIELD(bytes, sample_type),
        .read_format = FIELD(bytes, read_format),
        .branch_sample_type = FIELD(bytes, branch_sample_type),
        .sample_regs_user = FIELD(bytes, sample_regs_user),
        .inherit = flag_at(bytes, FLAG_INHERIT),
        .freq = flag_at(bytes, FLAG_FREQ),
        .exclude_user = flag_at(bytes, FLAG_EXCLUDE_USER),
        .exclude_kernel = flag_at(bytes, FLAG_EXCLUDE_KERNEL),
        .sample_id_all = flag_at(bytes, FLAG_SAMPLE_ID_ALL),
        .is_monotonic =
            flag_at(bytes, FLAG_USE_CLOCKID) && FIELD(bytes, clockid) == CLOCK_MONOTONIC,
    };
}

static struct error *add_attribute(struct perf_header *header, struct cursor bytes,
                                   struct cursor ids)
{
    if (cursor_left(&bytes) < PERF_ATTR_SIZE_VER0)
        return error_new("the description of an event is too short");
    if (header->attributes.count == MOST_EVENTS)
        return error_new("it has more than %d events", MOST_EVENTS);
    header->id_count += cursor_left(&ids) / sizeof(uint64_t);
    if (header->id_count > MOST_IDS)
        return error_new("its events have more than %d IDs", MOST_IDS);
    while (cursor_left(&ids) >= sizeof(uint64_t))
        map_set(&header->by_id, cursor_u64(&ids), header->attributes.count);
    vector_push(&header->attributes, read_attribute(bytes));
    return NULL;
}

void perf_build_id_text(const uint8_t *bytes, size_t size, char text[PERF_BUILD_ID_TEXT_SIZE])
{
    static const char digits[] = "0123456789abcdef";
    for (size_t i = 0; i < MIN(size, PERF_BUILD_ID_SIZE); i++) {
        *text++ = digits[bytes[i] / 16];
        *text++ = digits[bytes[i] % 16];
    }
    *text = '\0';
}

static void add_build_id(struct perf_header *header, uint16_t misc, struct cursor body)
{
    cursor_u32(&body); /* the machine */
    const uint8_t *bytes = cursor_take(&body, PERF_BUILD_ID_SIZE + sizeof(uint32_t));
    uint32_t path = string_pool_number(&header->strings, cursor_string(&body));
    if (body.failed)
        return;
    char text[PERF_BUILD_ID_TEXT_SIZE];
    perf_build_id_text(bytes, misc & MISC_HAS_BUILD_ID_SIZE ? bytes[PERF_BUILD_ID_SIZE] : SIZE_MAX,
                       text);
    uint32_t id = string_pool_number(&header->strings, text);
    if (map_intern(&header->build_ids, path, id) != id)
        map_set(&header->build_ids, path, string_pool_number(&header->strings, ""));
}

static void read_build_ids(struct perf_header *header, struct cursor *bytes)
{
    while (cursor_left(bytes)) {
        cursor_u32(bytes);
        uint16_t misc = cursor_u16(bytes), size = cursor_u16(bytes);
        add_build_id(header, misc, cursor_split(bytes, size - sizeof(struct perf_event_header)));
    }
}

static const char *read_text(struct cursor *bytes)
{
    struct cursor text = cursor_split(bytes, cursor_u32(bytes));
    return cursor_string(&text);
}

static const char *keep_text(struct perf_header *header, struct cursor *bytes)
{
    return string_pool_keep(&header->strings, read_text(bytes));
}

/* That of the profiled program, if "--" sets it off from perf's own. */
static void read_command(struct perf_header *header, struct cursor *bytes)
{
    AUTO(buffer_deinit) struct buffer command = {0};
    bool is_program = false;
    uint32_t count = cursor_u32(bytes);
    for (size_t i = 0; i < MIN(count, MOST_WORDS) && !bytes->failed; i++) {
        AUTO_FREE char *word = text_shell_quoted(read_text(bytes));
        if (!is_program && strcmp(word, "--") == 0) {
            is_program = true;
            command.size = 0;
            continue;
        }
        buffer_bytes(&command, " ", command.size > 0);
        buffer_bytes(&command, word, strlen(word));
    }
    buffer_string(&command, "");
    header->command = string_pool_keep(&header->strings, (const char *)command.bytes);
}

static void read_event_names(struct perf_header *header, struct cursor *bytes)
{
    uint32_t count = cursor_u32(bytes), attribute_size = cursor_u32(bytes);
    for (size_t i = 0; i < MIN(count, header->attributes.count); i++) {
        cursor_take(bytes, attribute_size);
        uint64_t id_count = cursor_u32(bytes);
        header->attributes.items[i].name = keep_text(header, bytes);
        cursor_take(bytes, id_count * sizeof(uint64_t));
    }
}

static void read_duration(struct perf_header *header, struct cursor *bytes)
{
    uint64_t first_ns = cursor_u64(bytes), last_ns = cursor_u64(bytes);
    header->duration_ns = last_ns - MIN(first_ns, last_ns);
}

static void read_host(struct perf_header *header, struct cursor *bytes)
{
    header->host = keep_text(header, bytes);
}

static void read_release(struct perf_header *header, struct cursor *bytes)
{
    header->release = keep_text(header, bytes);
}

static void read_machine(struct perf_header *header, struct cursor *bytes)
{
    header->machine = keep_text(header, bytes);
}

static const struct feature_reader {
    void (*read)(struct perf_header *header, struct cursor *bytes);
    const char *refusal;
} feature_readers[FEATURES] = {
    [FEATURE_BUILD_IDS] = {read_build_ids},
    [FEATURE_HOST] = {read_host},
    [FEATURE_RELEASE] = {read_release},
    [FEATURE_MACHINE] = {read_machine},
    [FEATURE_COMMAND] = {read_command},
    [FEATURE_EVENT_NAMES] = {read_event_names},
    [FEATURE_STAT] = {.refusal = "it comes from 'perf stat', and has no samples"},
    [FEATURE_SAMPLE_TIME] = {read_duration},
    [FEATURE_FOLDER] = {.refusal = "it is only one file of a folder; record without --threads"},
};

static bool is_wanted(uint64_t feature)
{
    return feature < FEATURES && feature_readers[feature].read;
}

static struct error *read_feature(struct perf_header *header, uint64_t feature, struct cursor bytes)
{
    if (feature < FEATURES && feature_readers[feature].refusal)
        return error_new("%s", feature_readers[feature].refusal);
    if (is_wanted(feature))
        feature_readers[feature].read(header, &bytes);
    return NULL;
}

static struct error *read_features(struct perf_header *header, const struct input_file *input,
                                   struct cursor bits)
{
    AUTO(buffer_deinit) struct buffer part = {0};
    uint64_t present = cursor_u64(&bits), place = header->data_end;
    for (; present; present &= present - 1, place += SECTION_SIZE) {
        header->is_unfinished = !input_file_read_at(input, place, SECTION_SIZE, &part);
        if (header->is_unfinished)
            break;
        struct cursor entry = cursor_for(header, &part);
        struct section section = read_section(&entry);
        unsigned feature = __builtin_ctzll(present);
        /* Of any other, the last byte shows that the file is whole. */
        if (!is_wanted(feature) && section.size)
            section = (struct section){section.offset + section.size - 1, 1};
        if (section.size > LARGEST_SECTION)
            return error_new("a section of its header claims %" PRIu64 " bytes, more than %d MiB",
                             section.size, LARGEST_SECTION >> 20);
        header->is_unfinished = !input_file_read_at(input, section.offset, section.size, &part);
        if (header->is_unfinished)
            break;
        TRY(read_feature(header, feature, cursor_for(header, &part)));
    }
    return NULL;
}

static struct error *read_attributes(struct perf_header *header, const struct input_file *input,
                                     struct section section, uint64_t entry_size)
{
    static const char missing[] = "it ends before the description of its events does";
    AUTO(buffer_deinit) struct buffer all = {0};
    AUTO(buffer_deinit) struct buffer ids = {0};
    if (section.size > LARGEST_SECTION)
        return error_new("its header claims %" PRIu64 " bytes of events, more than %d MiB",
                         section.size, LARGEST_SECTION >> 20);
    if (entry_size <= SECTION_SIZE || section.size % entry_size)
        return error_new("its header claims %" PRIu64 " bytes of events, each of %" PRIu64,
                         section.size, entry_size);
    if (!input_file_read_at(input, section.offset, section.size, &all))
        return error_new(missing);
    for (struct cursor entries = cursor_for(header, &all); cursor_left(&entries);) {
        struct cursor attribute = cursor_split(&entries, entry_size - SECTION_SIZE);
        struct section listed = read_section(&entries);
        if (listed.size > MOST_IDS * sizeof(uint64_t))
            return error_new("its events have more than %d IDs", MOST_IDS);
        if (!input_file_read_at(input, listed.offset, listed.size, &ids))
            return error_new(missing);
        TRY(add_attribute(header, attribute, cursor_for(header, &ids)));
    }
    return NULL;
}

struct error *perf_header_read(struct perf_header *header, struct input_file *input)
{
    *header = (struct perf_header){
        .data_end = UINT64_MAX, .host = "", .release = "", .machine = "", .command = ""};
    struct cursor bytes;
    TRY(input_file_peek(input, FILE_HEADER_SIZE, &bytes));
    bytes.big_endian = header->big_endian = *bytes.at == *PERF_MAGIC_BIG_ENDIAN;
    cursor_u64(&bytes);
    if (cursor_u64(&bytes) == PIPE_HEADER_SIZE)
        return input_file_skip(input, PIPE_HEADER_SIZE);
    uint64_t entry_size = cursor_u64(&bytes);
    struct section attributes = read_section(&bytes), data = read_section(&bytes);
    read_section(&bytes);
    struct cursor features = cursor_split(&bytes, FEATURE_WORDS * sizeof(uint64_t));
    if (bytes.failed)
        return error_new("it ends inside its header");
    if (input->gunzip)
        return error_advise(error_new("it is a gzipped perf.data"), "decompress it with gunzip");
    if (!input->is_file)
        return error_new("only what 'perf record -o -' writes can come through a pipe");
    if (data.offset < FILE_HEADER_SIZE || data.offset > INT64_MAX ||
        data.size > INT64_MAX - data.offset)
        return error_new("its header puts its records at an impossible place");
    TRY(read_attributes(header, input, attributes, entry_size));
    /* perf fills in the size when it is done. */
    header->is_unfinished = !data.size;
    if (data.size) {
        header->data_end = data.offset + data.size;
        TRY(read_features(header, input, features));
    }
    return input_file_skip(input, data.offset);
}

struct error *perf_header_take(struct perf_header *header, struct perf_item *item)
{
    struct cursor *body = &item->body;
    if (item->type == RECORD_FEATURE || item->type == RECORD_BUILD_ID)
        header->taken_size += cursor_left(body);
    if (header->taken_size > LARGEST_SECTION)
        return error_new("the records of its header take more than %d MiB", LARGEST_SECTION >> 20);
    if (item->type == RECORD_ATTRIBUTE) {
        struct cursor attribute = cursor_split(body, FIELD(*body, size));
        return add_attribute(header, attribute, *body);
    }
    if (item->type == RECORD_FEATURE) {
        uint64_t feature = cursor_u64(body);
        return read_feature(header, feature, *body);
    }
    if (item->type == RECORD_BUILD_ID)
        add_build_id(header, item->misc, *body);
    return NULL;
}

void perf_header_deinit(struct perf_header *header)
{
    vector_deinit(&header->attributes);
    map_deinit(&header->by_id);
    map_deinit(&header->build_ids);
    string_pool_deinit(&header->strings);
}

const struct perf_attribute *perf_header_attribute(const struct perf_header *header, uint64_t id)
{
    uint32_t number = map_get(&header->by_id, id);
    return number == MAP_ABSENT ? NULL : &header->attributes.items[number];
}

const char *perf_header_build_id(struct perf_header *header, const char *path)
{
    uint32_t id = map_get(&header->build_ids, string_pool_number(&header->strings, path));
    return id == MAP_ABSENT ? "" : header->strings.strings.items[id];
}

/* A file that does not say is taken for this machine's; its binaries will show if it is not. */
struct error *perf_header_arch(const struct perf_header *header, const struct arch **arch)
{
    static const uint16_t machines[] = {EM_X86_64, EM_AARCH64, EM_S390};
    const char *name = *header->machine ? header->machine : host_arch->name;
    for (size_t i = 0; i < COUNT_OF(machines); i++) {
        *arch = arch_for_machine(machines[i]);
        if (strcmp(name, (*arch)->name) == 0 && (*arch)->big_endian == header->big_endian)
            return NULL;
    }
    return error_advise(error_new("it comes from a %s-endian %s machine",
                                  header->big_endian ? "big" : "little",
                                  *header->machine ? header->machine : "unnamed"),
                        "backstay knows x86_64, aarch64 and s390x");
}
