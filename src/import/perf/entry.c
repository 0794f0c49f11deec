#include "import/perf/entry.h"

#include <inttypes.h>
#include <limits.h>
#include <linux/perf_event.h>

#include "arch/perf_registers.h"
#include "base/hash.h"

enum { WORD = sizeof(uint64_t), COUNTER_COST = 64 };
enum { BRANCH_HAS_COUNTERS = 1 << 19, MISC_FILTERED = 1 << 15 }; /* newer than our headers */

/* The one-word fields at the start of a sample, and at the end of any other record, in order. */
static const uint64_t sample_fields[] = {PERF_SAMPLE_IDENTIFIER, PERF_SAMPLE_IP,
                                         PERF_SAMPLE_TID,        PERF_SAMPLE_TIME,
                                         PERF_SAMPLE_ADDR,       PERF_SAMPLE_ID,
                                         PERF_SAMPLE_STREAM_ID,  PERF_SAMPLE_CPU,
                                         PERF_SAMPLE_PERIOD,     0};
static const uint64_t trailer_fields[] = {PERF_SAMPLE_TID,
                                          PERF_SAMPLE_TIME,
                                          PERF_SAMPLE_ID,
                                          PERF_SAMPLE_STREAM_ID,
                                          PERF_SAMPLE_CPU,
                                          PERF_SAMPLE_IDENTIFIER,
                                          0};

/* A record being read. */
struct reading {
    struct perf_decoder *decoder;
    const struct perf_attribute *attribute;
    uint16_t misc;
    struct cursor body;
    struct perf_entry *entry;
    uint64_t *spare; /* the entry's next free word */
};

/* How many of the fields come before that one; for 0, how many there are. */
static size_t words_before(const uint64_t *fields, uint64_t sample_type, uint64_t field)
{
    size_t count = 0;
    for (; *fields != field; fields++)
        count += (sample_type & *fields) != 0;
    return count;
}

/* The record from one of those fields on; failed, and so all zeros, if it lacks it. */
static struct cursor field_of(const struct perf_item *item, const struct perf_attribute *attribute,
                              uint64_t field)
{
    struct cursor bytes = item->body;
    uint64_t type = attribute->sample_type;
    if (!(type & field) || (item->type != PERF_RECORD_SAMPLE && !attribute->sample_id_all))
        cursor_fail(&bytes);
    if (item->type == PERF_RECORD_SAMPLE) {
        cursor_take(&bytes, words_before(sample_fields, type, field) * WORD);
    } else {
        cursor_take(&bytes, cursor_left(&bytes) - words_before(trailer_fields, type, 0) * WORD);
        cursor_take(&bytes, words_before(trailer_fields, type, field) * WORD);
    }
    return bytes;
}

static uint64_t word_of(const struct perf_item *item, const struct perf_attribute *attribute,
                        uint64_t field)
{
    struct cursor bytes = field_of(item, attribute, field);
    return cursor_u64(&bytes);
}

/* The events of a file all have their ID in one place. Records that perf made up have none. */
static struct error *find_attribute(const struct perf_header *header, const struct perf_item *item,
                                    const struct perf_attribute **attribute)
{
    const struct perf_attribute *first = header->attributes.items;
    uint64_t field = first->sample_type & PERF_SAMPLE_IDENTIFIER ?: PERF_SAMPLE_ID;
    uint64_t id = header->attributes.count > 1 ? word_of(item, first, field) : 0;
    *attribute = perf_header_attribute(header, id);
    if (id && !*attribute && item->type == PERF_RECORD_SAMPLE)
        return error_new("it is a sample of an unknown event, %" PRIu64, id);
    *attribute = *attribute ?: first;
    return NULL;
}

static void skip_items(struct cursor *bytes, uint64_t count, size_t size)
{
    cursor_take(bytes, MIN(count, UINT32_MAX) * size);
}

static void add_period(struct reading *reading, const struct perf_attribute *attribute,
                       uint64_t period)
{
    *(struct perf_period *)reading->spare =
        (struct perf_period){attribute - reading->decoder->header->attributes.items, period};
    reading->spare += sizeof(struct perf_period) / WORD;
    reading->entry->period_count++;
}

/* A thread that inherits a counter keeps its ID, and counts for itself. */
static uint64_t *last_value_of(struct reading *reading, uint64_t id)
{
    struct perf_decoder *decoder = reading->decoder;
    uint64_t key = reading->attribute->inherit ? id + hash_number(reading->entry->event.tid) : id;
    uint32_t number = map_intern(&decoder->counter_numbers, key, decoder->last_values.count);
    if (number == decoder->last_values.count) {
        vector_push(&decoder->last_values, 0);
        budget_spend(decoder->budget, COUNTER_COST);
    }
    return &decoder->last_values.items[number];
}

/* Such a sample stands for what each counter has counted since the one before. */
static void read_counters(struct reading *reading)
{
    struct perf_decoder *decoder = reading->decoder;
    struct cursor *body = &reading->body;
    uint64_t format = reading->attribute->read_format;
    size_t times = __builtin_popcountll(
        format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
    bool is_group = format & PERF_FORMAT_GROUP;
    uint64_t count = is_group ? cursor_u64(body) : 1;
    skip_items(body, is_group ? times : 0, WORD);
    while (count-- && !body->failed) {
        uint64_t value = cursor_u64(body);
        skip_items(body, is_group ? 0 : times, WORD);
        uint64_t id = format & PERF_FORMAT_ID ? cursor_u64(body) : 0;
        skip_items(body, (format & PERF_FORMAT_LOST) != 0, WORD);
        const struct perf_attribute *attribute = perf_header_attribute(decoder->header, id);
        if (!attribute || !id || body->failed)
            continue;
        uint64_t *last = last_value_of(reading, id);
        if (value > *last)
            add_period(reading, attribute, value - *last);
        *last = value;
    }
}

/* Each part of a chain starts with a marker that says whose it is. A guest's are left out. */
static void read_chain(struct reading *reading)
{
    struct perf_entry *entry = reading->entry;
    struct capture *capture = &entry->event.capture;
    size_t *depth = NULL;
    for (uint64_t count = cursor_u64(&reading->body); count-- && !reading->body.failed;) {
        uint64_t address = cursor_u64(&reading->body);
        if (address == (uint64_t)PERF_CONTEXT_KERNEL && !capture->kernel_depth) {
            capture->kernel_addresses = reading->spare;
            depth = &capture->kernel_depth;
        } else if (address == (uint64_t)PERF_CONTEXT_USER && !entry->user_depth) {
            entry->user_addresses = reading->spare;
            depth = &entry->user_depth;
        } else if (address >= (uint64_t)PERF_CONTEXT_MAX) {
            depth = NULL;
        } else if (depth) {
            *reading->spare++ = address;
            ++*depth;
        }
    }
    if (entry->user_depth || capture->kernel_depth)
        entry->stack = PERF_STACK_CHAIN;
}

static void skip_branches(struct reading *reading)
{
    uint64_t kind = reading->attribute->branch_sample_type, count = cursor_u64(&reading->body);
    skip_items(&reading->body, (kind & PERF_SAMPLE_BRANCH_HW_INDEX) != 0, WORD);
    skip_items(&reading->body, count,
               sizeof(struct perf_branch_entry) + (kind & BRANCH_HAS_COUNTERS ? WORD : 0));
}

/* Returns whether they are enough to start a walk, or absent for a reason. */
static bool read_registers(struct reading *reading)
{
    struct capture *capture = &reading->entry->event.capture;
    const struct arch *arch = reading->decoder->arch;
    uint64_t abi = cursor_u64(&reading->body);
    if (abi == PERF_SAMPLE_REGS_ABI_NONE)
        return true;
    capture->kind = abi & PERF_SAMPLE_REGS_ABI_64 ? CAPTURE_NATIVE : CAPTURE_32_BIT;
    for (uint64_t mask = reading->attribute->sample_regs_user; mask; mask &= mask - 1)
        perf_register_set(arch, &capture->registers, __builtin_ctzll(mask),
                          cursor_u64(&reading->body));
    return capture->registers.pc && (capture->registers.known >> arch->sp & 1);
}

/* A walk reads whole words, so swapping each gives it another byte order's stack as its own. */
static void read_stack(struct reading *reading)
{
    struct capture *capture = &reading->entry->event.capture;
    uint64_t room = cursor_u64(&reading->body);
    struct cursor copy = cursor_split(&reading->body, room);
    uint64_t filled = room ? cursor_u64(&reading->body) : 0;
    size_t count = MIN(filled, cursor_left(&copy)) / WORD;
    memcpy(reading->spare, copy.at, count * WORD);
    for (size_t i = 0; copy.big_endian != HOST_IS_BIG_ENDIAN && i < count; i++)
        reading->spare[i] = __builtin_bswap64(reading->spare[i]);
    capture->stack = (struct memory){capture->registers.value[reading->decoder->arch->sp],
                                     count * WORD, (const uint8_t *)reading->spare};
    capture->stack_room = room;
    reading->spare += count;
    reading->entry->stack = PERF_STACK_COPY;
}

/* Without a chain, there is still the place where the thread was. */
static void add_leaf(struct reading *reading, uint64_t address)
{
    struct perf_entry *entry = reading->entry;
    struct capture *capture = &entry->event.capture;
    uint16_t mode = reading->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    capture->in_kernel = mode != PERF_RECORD_MISC_USER;
    *reading->spare = address;
    if (mode == PERF_RECORD_MISC_KERNEL && !capture->kernel_depth) {
        capture->kernel_addresses = reading->spare++;
        capture->kernel_depth = 1;
    } else if (mode == PERF_RECORD_MISC_USER && !entry->user_depth) {
        entry->user_addresses = reading->spare++;
        entry->user_depth = 1;
    }
}

static void read_sample(struct reading *reading, const struct perf_item *item)
{
    const struct perf_attribute *attribute = reading->attribute;
    struct perf_entry *entry = reading->entry;
    struct cursor *body = &reading->body, task = field_of(item, attribute, PERF_SAMPLE_TID);
    uint64_t type = attribute->sample_type;
    entry->event.kind = EVENT_CAPTURE;
    entry->event.pid = cursor_u32(&task);
    entry->event.tid = cursor_u32(&task);
    skip_items(body, words_before(sample_fields, type, 0), WORD);
    entry->periods = (const struct perf_period *)reading->spare;
    if (type & PERF_SAMPLE_READ)
        read_counters(reading);
    if (!(type & PERF_SAMPLE_READ) || !(attribute->read_format & PERF_FORMAT_ID))
        add_period(reading, attribute,
                   type & PERF_SAMPLE_PERIOD ? word_of(item, attribute, PERF_SAMPLE_PERIOD)
                   : attribute->freq         ? 1
                                             : attribute->sample_period);
    if (type & PERF_SAMPLE_CALLCHAIN)
        read_chain(reading);
    add_leaf(reading, word_of(item, attribute, PERF_SAMPLE_IP));
    if (type & PERF_SAMPLE_RAW)
        cursor_take(body, cursor_u32(body));
    if (type & PERF_SAMPLE_BRANCH_STACK)
        skip_branches(reading);
    if (type & PERF_SAMPLE_REGS_USER && read_registers(reading) && type & PERF_SAMPLE_STACK_USER)
        read_stack(reading);
}

static const char *keep_text(struct reading *reading, const char *text)
{
    char *kept = memcpy(reading->spare, text, strlen(text) + 1);
    reading->spare += strlen(text) / WORD + 1;
    return kept;
}

static void read_identity(struct reading *reading, struct mapping *mapping)
{
    struct cursor identity = cursor_split(&reading->body, 3 * WORD);
    cursor_u64(&reading->body); /* protection and flags */
    if (reading->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
        char text[PERF_BUILD_ID_TEXT_SIZE];
        uint8_t size = cursor_u8(&identity);
        cursor_take(&identity, 3);
        perf_build_id_text(identity.at, MIN(size, cursor_left(&identity)), text);
        mapping->build_id = keep_text(reading, text);
    } else {
        cursor_u64(&identity); /* the device */
        mapping->inode = cursor_u64(&identity);
        mapping->generation = cursor_u64(&identity);
    }
}

static bool read_mapping(struct reading *reading, uint32_t type)
{
    struct event *event = &reading->entry->event;
    struct mapping *mapping = &event->mapping;
    struct cursor *body = &reading->body;
    event->kind = EVENT_MAPPING;
    event->pid = cursor_u32(body);
    event->tid = cursor_u32(body);
    mapping->start = cursor_u64(body);
    mapping->end = mapping->start + cursor_u64(body);
    mapping->file_offset = cursor_u64(body);
    mapping->build_id = "";
    if (type == PERF_RECORD_MMAP2)
        read_identity(reading, mapping);
    mapping->path = keep_text(reading, cursor_string(body));
    reading->decoder->has_unlisted_mappings |=
        reading->misc & PERF_RECORD_MISC_PROC_MAP_PARSE_TIMEOUT;
    uint16_t mode = reading->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    reading->entry->is_of_kernel = mode == PERF_RECORD_MISC_KERNEL;
    return mode == PERF_RECORD_MISC_KERNEL ||
           (mode == PERF_RECORD_MISC_USER && !(reading->misc & PERF_RECORD_MISC_MMAP_DATA) &&
            mapping->start < mapping->end);
}

/* The kernel's tells of samples that the hardware dropped. perf's own, which has no time, sums up
 * the losses of the rings at the end, or counts what its filter left out on purpose. */
static bool read_lost_samples(struct reading *reading)
{
    struct event *event = &reading->entry->event;
    event->kind = EVENT_DROPPED_CAPTURES;
    event->lost_count = reading->misc & MISC_FILTERED ? 0 : cursor_u64(&reading->body);
    if (!event->time_ns)
        reading->decoder->lost_in_all += event->lost_count;
    return event->time_ns;
}

/* Returns whether it is of interest. */
static bool read_record(struct reading *reading, const struct perf_item *item)
{
    struct event *event = &reading->entry->event;
    struct cursor *body = &reading->body;
    switch (item->type) {
    case PERF_RECORD_SAMPLE:
        read_sample(reading, item);
        return reading->entry->period_count;
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        return read_mapping(reading, item->type);
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        event->kind = item->type == PERF_RECORD_FORK ? EVENT_FORK : EVENT_EXIT;
        event->pid = cursor_u32(body);
        cursor_u32(body); /* the parent's process */
        event->tid = cursor_u32(body);
        event->parent_tid = cursor_u32(body);
        /* perf makes one up for a task that was there before, which inherits nothing. */
        return !(item->misc & PERF_RECORD_MISC_FORK_EXEC);
    case PERF_RECORD_COMM:
        event->kind = item->misc & PERF_RECORD_MISC_COMM_EXEC ? EVENT_EXEC : EVENT_RENAME;
        event->pid = cursor_u32(body);
        event->tid = cursor_u32(body);
        event->name = keep_text(reading, cursor_string(body));
        return true;
    case PERF_RECORD_LOST:
        event->kind = EVENT_LOST_CAPTURES;
        cursor_u64(body); /* the event's ID */
        event->lost_count = cursor_u64(body);
        return true;
    case PERF_RECORD_LOST_SAMPLES:
        return read_lost_samples(reading);
    case PERF_RECORD_THROTTLE:
        event->kind = EVENT_THROTTLE;
        return true;
    default:
        return false;
    }
}

struct error *perf_entry_decode(struct perf_decoder *decoder, const struct perf_item *item,
                                struct perf_entry **decoded)
{
    /* An entry's words are some of the record's, and a few: a period, a leaf, or a build ID. */
    size_t size = sizeof(struct perf_entry) + cursor_left(&item->body) + 8 * WORD;
    struct reading reading = {decoder, .misc = item->misc, .body = item->body};
    *decoded = NULL;
    TRY(find_attribute(decoder->header, item, &reading.attribute));
    AUTO_FREE struct perf_entry *entry = xmalloc(size);
    uint64_t time_ns = word_of(item, reading.attribute, PERF_SAMPLE_TIME);
    memset(entry, 0, sizeof *entry);
    entry->event.time_ns = time_ns <= INT64_MAX ? time_ns : 0;
    entry->size = size;
    reading.entry = entry;
    reading.spare = entry->words;
    bool is_of_interest = read_record(&reading, item);
    if (reading.body.failed)
        return error_new("it is too short for its fields");
    if (is_of_interest && entry->event.kind == EVENT_MAPPING &&
        strlen(entry->event.mapping.path) > PATH_MAX)
        return error_new("its path has more than %d bytes", PATH_MAX);
    if (is_of_interest) {
        *decoded = entry;
        entry = NULL;
    }
    return NULL;
}

void perf_decoder_deinit(struct perf_decoder *decoder)
{
    map_deinit(&decoder->counter_numbers);
    vector_deinit(&decoder->last_values);
}
