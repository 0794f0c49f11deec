#include "target/system.h"

#include <byteswap.h>
#include <fcntl.h>

#include "base/clock.h"

static int open_log_by_path(void *context, const struct event *notice)
{
    (void)context;
    const char *path = notice->mapping.path;
    struct stat status;
    bool is_same = stat(path, &status) == 0 && mapping_is_of_file(&notice->mapping, &status);
    return is_same ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
}

static void keep_perf_map(void *context, pid_t pid, struct perf_map *map)
{
    (void)context, (void)pid, (void)map;
}

static void list_nothing(void *context, pid_t tid, mapping_visitor *visit, void *visit_context)
{
    (void)context, (void)tid, (void)visit, (void)visit_context;
}

static size_t read_nothing(void *context, pid_t tid, uint64_t address, void *out, size_t size)
{
    (void)context, (void)tid, (void)address, (void)out, (void)size;
    return 0;
}

struct system system_of_the_past(const struct arch *arch, time_t started)
{
    return (struct system){arch,
                           started,
                           .open_log = open_log_by_path,
                           .find_perf_map = keep_perf_map,
                           .each_mapping = list_nothing,
                           .read = read_nothing};
}

bool system_has_memory(const struct system *system)
{
    return system->read != read_nothing;
}

size_t system_window_read(const struct memory *memory, uint64_t address, void *out, size_t size)
{
    struct system_window *window = memory->context;
    size = window->system->read(window->system->context, window->tid, address, out, size);
    window->read_ns = clock_now_ns();
    return size;
}

/* A walk reads whole words, in the host's byte order. */
static bool move_window(struct memory *memory, uint64_t address, size_t size)
{
    struct system_window *window = memory->context;
    const struct system *system = window->system;
    memory->start = address & -ARCH_WORD_SIZE;
    memory->size = system_window_read(memory, memory->start, window->words, sizeof window->words);
    if (system->arch->big_endian != HOST_IS_BIG_ENDIAN)
        for (size_t i = 0; i < memory->size / ARCH_WORD_SIZE; i++)
            window->words[i] = bswap_64(window->words[i]);
    return memory_in_window(memory, address, size);
}

struct memory system_window_init(struct system_window *window, const struct system *system,
                                 pid_t tid)
{
    window->system = system;
    window->tid = tid;
    window->read_ns = clock_now_ns();
    return (struct memory){
        .bytes = (uint8_t *)window->words, .move = move_window, .context = window};
}

bool system_window_shows(const struct memory *memory)
{
    return memory->move == move_window;
}
