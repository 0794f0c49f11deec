/* An input is read both as a jitdump and as a perf map. */
#include "fuzz/fuzz.h"

#include <fcntl.h>

#include "base/sort.h"
#include "binary/names/jit_dump.h"
#include "binary/names/jit_map.h"

struct address {
    uint64_t value;
};

/* The name of the newest code at an address, by a plain search; or NULL. */
static const char *last_name_at(const struct jit_dump *dump, uint64_t address)
{
    const char *name = NULL;
    VECTOR_EACH(code, &dump->codes)
        name = code->start <= address && address < code->end ? code->name : name;
    return name;
}

static void check_history(const struct jit_dump *dump, uint64_t start_ns)
{
    AUTO_VECTOR(struct address) addresses = {0};
    VECTOR_EACH(code, &dump->codes) {
        vector_push(&addresses, (struct address){code->start});
        vector_push(&addresses, (struct address){code->end});
    }
    vector_sort_by(&addresses, value);
    AUTO_FREE struct jit_history history = {0};
    REQUIRE(
        !jit_dump_trace(dump, (uint64_t *)addresses.items, addresses.count, start_ns, &history));
    VECTOR_EACH(version, &history.versions) {
        REQUIRE(version->address_index < addresses.count);
        if (version != vector_last(&history.versions) &&
            version[1].address_index == version->address_index)
            REQUIRE(version->since_ns < version[1].since_ns);
        else if (version->name)
            REQUIRE(version->name ==
                    last_name_at(dump, addresses.items[version->address_index].value));
        else
            REQUIRE(!start_ns || dump->has_own_clock);
    }
}

static void read_as_dump(const char *path)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    AUTO(jit_dump_deinit) struct jit_dump dump = {0};
    struct error *error = jit_dump_read(&dump, fd);
    if (!error && dump.codes.count) {
        check_history(&dump, 0);
        check_history(&dump, dump.codes.items[dump.codes.count / 2].time_ns);
    }
    error_free(error);
}

/* A map's path must not be a link, as that of a file in memory is. */
static void read_as_map(const uint8_t *bytes, size_t size)
{
    static const char path[] = "perf-1.map";
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    REQUIRE(write(fd, bytes, size) == (ssize_t)size && ftruncate(fd, (off_t)size) == 0);
    AUTO(symbol_table_deinit) struct symbol_table table = {0};
    REQUIRE(!jit_map_read(&table, path, 0));
    VECTOR_EACH(symbol, &table.symbols)
        REQUIRE(*symbol->name && symbol_table_find(&table, symbol->start) == symbol &&
                symbol_table_find(&table, symbol->end - 1) == symbol);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    read_as_dump(fuzz_file(bytes, size));
    read_as_map(bytes, size);
    return 0;
}
