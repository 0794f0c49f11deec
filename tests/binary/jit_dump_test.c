/* The truth is a plain array of memory, into which the functions are loaded one after another. */
#include "binary/names/jit_dump.h"

#include <sys/mman.h>

#include "base/buffer.h"
#include "support/unit.h"

enum { ADDRESSES = 64, STEPS = 40, FIRST_NS = 1000, STEP_NS = 10, HEADER_SIZE = 48 };

struct run {
    struct buffer file;
    int owner[STEPS][ADDRESSES]; /* after each step: the number in the name, or 0 */
};

static void put(struct run *run, size_t size, const uint64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        buffer_integer(&run->file, numbers[i], size);
}

#define PUT(run, size, ...)                                                                        \
    put(run, size, (uint64_t[]){__VA_ARGS__}, COUNT_OF(((uint64_t[]){__VA_ARGS__})))

/* Loads a function, or moves the first one, after a record of a kind that names nothing. */
static void take_step(struct run *run, uint64_t *seed, int step)
{
    uint64_t start = random_below(seed, ADDRESSES), time_ns = FIRST_NS + step * STEP_NS;
    uint64_t size = 1 + random_below(seed, MIN(16, ADDRESSES - start));
    uint64_t padding = random_below(seed, 20) ? 0 : 70000;
    bool is_move = step && !random_below(seed, 4);
    int number = is_move || !step ? 1 : 1 + random_below(seed, 9);
    PUT(run, 4, 2 + random_below(seed, 9), 24, 0, 0, 0, 0);
    PUT(run, 4, is_move, is_move ? 64 : 56 + 3 + padding);
    if (is_move) {
        PUT(run, 8, time_ns, 0, start, 999, start, size, 0);
    } else {
        PUT(run, 8, time_ns, 0, start, start, size, step);
        buffer_string(&run->file, (char[]){'f', '0' + number, 0});
        memset(buffer_extend(&run->file, padding), 0xcc, padding);
    }
    for (uint64_t at = 0; at < ADDRESSES; at++)
        run->owner[step][at] = at - start < size ? number : step ? run->owner[step - 1][at] : 0;
}

static void make_run(struct run *run, uint64_t *seed, uint64_t flags)
{
    run->file = (struct buffer){.big_endian = random_below(seed, 2)};
    PUT(run, 4, 0x4a695444, 1, HEADER_SIZE, 62, 0, 1);
    PUT(run, 8, 0, flags, UINT64_MAX);
    for (int step = 0; step < STEPS; step++)
        take_step(run, seed, step);
}

static struct error *trace(struct run *run, uint64_t start_ns, struct jit_dump *dump,
                           struct jit_history *history)
{
    uint64_t addresses[ADDRESSES];
    for (size_t i = 0; i < ADDRESSES; i++)
        addresses[i] = i;
    AUTO_CLOSE int fd = memfd_create("dump", MFD_CLOEXEC);
    assert_int_equal(write(fd, run->file.bytes, run->file.size), run->file.size);
    buffer_deinit(&run->file);
    return jit_dump_read(dump, fd) ?: jit_dump_trace(dump, addresses, ADDRESSES, start_ns, history);
}

static int owner_at(const struct jit_history *history, uint64_t address, uint64_t time_ns)
{
    int owner = 0;
    VECTOR_EACH(version, &history->versions)
        if (version->address_index == address && version->since_ns <= time_ns)
            owner = version->name ? version->name[1] - '0' : -1;
    return owner;
}

TEST(each_address_has_the_name_of_its_time)
{
    for (uint64_t seed = 1, round = 0; round < 100; round++) {
        struct run run;
        make_run(&run, &seed, 0);
        uint64_t first = random_below(&seed, STEPS);
        AUTO(jit_dump_deinit) struct jit_dump dump = {0};
        AUTO_FREE struct jit_history history = {0};
        assert_success(trace(&run, FIRST_NS + first * STEP_NS, &dump, &history));
        for (uint64_t step = first; step < STEPS; step++)
            for (uint64_t at = 0; at < ADDRESSES; at++)
                if (run.owner[step][at] || step == STEPS - 1)
                    assert_int_equal(owner_at(&history, at, (step - first) * STEP_NS),
                                     run.owner[step][at]);
    }
}

TEST(without_a_common_clock_a_reused_address_has_no_name)
{
    for (uint64_t seed = 2, round = 0; round < 40; round++) {
        struct run run;
        make_run(&run, &seed, round % 2);
        AUTO(jit_dump_deinit) struct jit_dump dump = {0};
        AUTO_FREE struct jit_history history = {0};
        assert_success(trace(&run, round % 2 ? FIRST_NS : 0, &dump, &history));
        for (uint64_t at = 0; at < ADDRESSES; at++) {
            int last = run.owner[STEPS - 1][at], expected = last;
            for (size_t step = 0; step < STEPS; step++)
                expected = run.owner[step][at] && run.owner[step][at] != last ? -1 : expected;
            assert_int_equal(owner_at(&history, at, UINT64_MAX), expected);
        }
    }
}

TEST(an_unfinished_dump_gives_its_whole_records)
{
    for (uint64_t seed = 3, round = 0; round < 100; round++) {
        struct run run;
        make_run(&run, &seed, 0);
        run.file.size = HEADER_SIZE + random_below(&seed, run.file.size - HEADER_SIZE);
        AUTO(jit_dump_deinit) struct jit_dump dump = {0};
        AUTO_FREE struct jit_history history = {0};
        assert_success(trace(&run, FIRST_NS, &dump, &history));
        assert_in_range(dump.codes.count, 0, STEPS - 1);
        for (uint64_t at = 0; dump.codes.count && at < ADDRESSES; at++)
            assert_int_equal(owner_at(&history, at, UINT64_MAX),
                             run.owner[dump.codes.count - 1][at]);
    }
}

TEST(a_damaged_dump_is_read_within_bounds_or_refused)
{
    size_t refusals = 0;
    for (uint64_t seed = 4, round = 0; round < 1000; round++) {
        struct run run;
        make_run(&run, &seed, 0);
        for (int i = 0; i < 8; i++)
            buffer_patch(&run.file, random_below(&seed, 600), random_magnitude(&seed), 4);
        AUTO(jit_dump_deinit) struct jit_dump dump = {0};
        AUTO_FREE struct jit_history history = {0};
        struct error *error = trace(&run, FIRST_NS, &dump, &history);
        refusals += error != NULL;
        assert_false(error && history.versions.count);
        error_free(error);
        VECTOR_EACH(version, &history.versions)
            assert_in_range(version->address_index, 0, ADDRESSES - 1);
    }
    assert_in_range(refusals, 100, 900);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_address_has_the_name_of_its_time),
        cmocka_unit_test(without_a_common_clock_a_reused_address_has_no_name),
        cmocka_unit_test(an_unfinished_dump_gives_its_whole_records),
        cmocka_unit_test(a_damaged_dump_is_read_within_bounds_or_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
