#include "binary/names/jit_dump.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/budget.h"
#include "base/clock.h"
#include "base/cursor.h"
#include "base/search.h"
#include "base/sort.h"
#include "base/text.h"

enum { MAGIC = 0x4a695444, NEWEST_VERSION = 2, FLAG_ARCH_TIMESTAMP = 1 };
enum { CODE_LOAD, CODE_MOVE };
enum {
    FILE_HEADER_SIZE = 40,
    RECORD_HEADER_SIZE = 16,
    LOAD_FIELDS_SIZE = 40,
    LONGEST_NAME = 4096,
    WINDOW_SIZE = 64 << 10,
    GIGABYTE = 1 << 30,
    LARGEST_DUMP = GIGABYTE,
    MOST_CODES = 1 << 22,
    MOST_VERSIONS = 1 << 22,
    CODE_COST = 128, /* in memory, beside its name */
};

/* No machine stays up for so long, and the calendar's clock is further ahead than this. */
static const uint64_t longest_uptime_ns = SECOND * 3600 * 24 * 365 * 20;

struct reader {
    struct jit_dump *dump;
    int fd;
    uint64_t file_size;
    struct budget budget;
    bool big_endian;
    struct map loads; /* positions in `codes`, by the runtime's index */
    uint8_t *window;  /* most of a dump is machine code, which is of no use here */
    uint64_t window_start, window_end;
};

static void reader_deinit(struct reader *reader)
{
    map_deinit(&reader->loads);
    free(reader->window);
}

bool jit_dump_has_its_name(const char *path)
{
    return fnmatch("jit-[0-9]*.dump", text_base_name(path), 0) == 0;
}

/* Fewer bytes if the file ends. Offsets must not fall. */
static struct cursor bytes_at(struct reader *reader, uint64_t offset, size_t size)
{
    if (offset + size > reader->window_end) {
        ssize_t got = pread(reader->fd, reader->window, WINDOW_SIZE, offset);
        reader->window_start = offset;
        reader->window_end = offset + MAX(got, 0);
    }
    return cursor_over(reader->window + (offset - reader->window_start),
                       MIN(size, reader->window_end - offset), reader->big_endian);
}

static struct error *read_header(struct reader *reader, uint64_t *size)
{
    struct cursor header = bytes_at(reader, 0, FILE_HEADER_SIZE);
    uint32_t magic = cursor_u32(&header);
    header.big_endian = reader->big_endian = magic == __builtin_bswap32(MAGIC);
    uint32_t version = cursor_u32(&header);
    *size = cursor_u32(&header);
    cursor_take(&header, 20); /* machine, padding, process, time */
    reader->dump->has_own_clock = cursor_u64(&header) & FLAG_ARCH_TIMESTAMP;
    if (header.failed)
        return error_new("the runtime has not written it out yet");
    if ((magic != MAGIC && !reader->big_endian) || *size < FILE_HEADER_SIZE)
        return error_new("it is not a jitdump");
    if (version > NEWEST_VERSION)
        return error_new("it is of version %u, and backstay reads up to %d", version,
                         NEWEST_VERSION);
    return NULL;
}

static const char *read_name(struct reader *reader, struct cursor *fields)
{
    AUTO_FREE char *name = memory_check(strndup((const char *)fields->at, cursor_left(fields)));
    struct string_pool *names = &reader->dump->names;
    size_t known = names->strings.count;
    const char *kept = string_pool_keep(names, *name ? name : "[jit]");
    budget_spend(&reader->budget, names->strings.count > known ? strlen(kept) : 0);
    return kept;
}

static void read_code(struct reader *reader, uint32_t type, uint64_t time_ns, struct cursor *fields)
{
    struct jit_dump *dump = reader->dump;
    cursor_take(fields, type == CODE_MOVE ? 24 : 16); /* process, thread, other addresses */
    uint64_t start = cursor_u64(fields), size = cursor_u64(fields), index = cursor_u64(fields);
    if (fields->failed || start + size <= start)
        return;
    uint32_t load = map_get(&reader->loads, index);
    const char *name = type == CODE_LOAD    ? read_name(reader, fields)
                       : load != MAP_ABSENT ? dump->codes.items[load].name
                                            : "[jit]";
    if (type == CODE_LOAD)
        map_set(&reader->loads, index, dump->codes.count);
    dump->has_own_clock |= !time_ns || time_ns > longest_uptime_ns;
    vector_push(&dump->codes, (struct jit_code){time_ns, start, start + size, name});
    budget_spend(&reader->budget, CODE_COST);
}

static struct error *read_records(struct reader *reader, uint64_t offset)
{
    for (uint32_t size;; offset += size) {
        struct cursor header = bytes_at(reader, offset, RECORD_HEADER_SIZE);
        uint32_t type = cursor_u32(&header);
        size = cursor_u32(&header);
        uint64_t time_ns = cursor_u64(&header);
        if (header.failed || offset + size > reader->file_size)
            return NULL;
        size_t body_size = size - MIN(size, RECORD_HEADER_SIZE);
        struct cursor fields = bytes_at(reader, offset + RECORD_HEADER_SIZE,
                                        MIN(body_size, LOAD_FIELDS_SIZE + LONGEST_NAME));
        if (type == CODE_LOAD || type == CODE_MOVE)
            read_code(reader, type, time_ns, &fields);
        if (fields.failed || size < RECORD_HEADER_SIZE)
            return error_new("its record at byte %" PRIu64 " is too short", offset);
        if (reader->dump->codes.count > MOST_CODES)
            return error_new("it has more than %d functions", MOST_CODES);
        TRY(budget_check(&reader->budget));
    }
}

struct error *jit_dump_read(struct jit_dump *dump, int fd)
{
    struct stat status = {0};
    fstat(fd, &status);
    if (status.st_size > LARGEST_DUMP)
        return error_new("it is larger than %d GB", LARGEST_DUMP / GIGABYTE);
    AUTO(reader_deinit)
    struct reader reader = {dump, fd, status.st_size, budget_of_process(),
                            .window = xmalloc(WINDOW_SIZE)};
    uint64_t header_size;
    TRY(read_header(&reader, &header_size));
    TRY(read_records(&reader, header_size));
    vector_sort_by(&dump->codes, time_ns); /* threads may write out of turn */
    return NULL;
}

void jit_dump_deinit(struct jit_dump *dump)
{
    vector_deinit(&dump->codes);
    string_pool_deinit(&dump->names);
}

/* Takes the versions of each address in the order of their arrival. */
static void admit(struct jit_history *history, struct jit_version next, bool is_timed)
{
    struct jit_version *last = history->versions.count ? vector_last(&history->versions) : NULL;
    if (!last || last->address_index != next.address_index)
        vector_push(&history->versions, (struct jit_version){next.address_index, 0, next.name});
    else if (last->name == next.name)
        return;
    else if (!is_timed)
        last->name = NULL;
    else if (last->since_ns == next.since_ns)
        last->name = next.name;
    else
        vector_push(&history->versions, next);
}

struct error *jit_dump_trace(const struct jit_dump *dump, const uint64_t *addresses, size_t count,
                             uint64_t start_ns, struct jit_history *history)
{
    AUTO_VECTOR(struct jit_version) arrivals = {0};
    VECTOR_EACH(code, &dump->codes) {
        size_t at = code->start
                        ? search_strided(addresses, count, sizeof *addresses, 0, code->start - 1)
                        : 0;
        for (; at < count && addresses[at] < code->end; at++)
            vector_push(
                &arrivals,
                (struct jit_version){at, code->time_ns - MIN(code->time_ns, start_ns), code->name});
        if (arrivals.count > MOST_VERSIONS)
            return error_new("more than %d functions came and went at the sampled addresses",
                             MOST_VERSIONS);
    }
    vector_sort_by(&arrivals, address_index);
    VECTOR_EACH(arrival, &arrivals)
        admit(history, *arrival, start_ns && !dump->has_own_clock);
    return NULL;
}
