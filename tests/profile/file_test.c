#include "support/unit.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "profile/migration.h"
#include "profile/writer.h"

enum { FRAMES = 300, DEEPEST = 40, SAMPLES_PER_FLUSH = 500 };

static char path[] = "/tmp/backstay-profile-XXXXXX";

/* Sample `number` is made up from its number alone, so that it can be made again to compare. */
struct made_up {
    struct profile_sample sample;
    size_t depth;
    uint32_t frames[DEEPEST]; /* the root first */
};

static struct made_up make_up(uint64_t number)
{
    uint64_t seed = number;
    struct made_up made = {.depth = 1 + random_below(&seed, DEEPEST)};
    made.sample.time_ns = (number * 1000 + random_below(&seed, 5000)) * MICROSECOND;
    made.sample.weight = random_magnitude(&seed) >> 16; /* their sum must not overflow */
    made.sample.ending = random_below(&seed, 2);
    for (size_t i = 0; i < made.depth; i++)
        made.frames[i] = random_below(&seed, MIN(1 + i * i, FRAMES));
    return made;
}

static void finish(struct profile_writer *writer)
{
    profile_write_end(writer, 130);
    assert_success(profile_writer_flush(writer));
    unlink(path);
    assert_success(profile_writer_publish(writer));
    profile_writer_close(writer);
}

static void write_profile(size_t sample_count)
{
    struct profile_writer *writer;
    assert_success(
        profile_writer_open(path, &(struct profile_origin){"a 'b'", "m", "s", 5, 7}, &writer));
    profile_write_metric(writer, &metric_samples);
    profile_write_binary(writer, &(struct profile_binary){PROFILE_BINARY_ELF, "/bin/\xff", "ab"});
    profile_write_thread(writer, &(struct profile_thread){1, 2, "process", "thread"});
    profile_write_ending(writer, ENDING_OTHER, "reason");
    for (uint64_t i = 0; i < FRAMES; i++)
        profile_write_frame(writer, &(struct profile_frame){.link_address = -i});
    for (size_t i = 0; i < sample_count; i++) {
        if (i % SAMPLES_PER_FLUSH == 0)
            assert_success(profile_writer_flush(writer));
        struct made_up made = make_up(i);
        made.sample.node = PROFILE_NO_NODE;
        for (size_t depth = 0; depth < made.depth; depth++)
            made.sample.node = profile_write_node(writer, made.sample.node, made.frames[depth]);
        profile_write_sample(writer, &made.sample);
    }
    profile_write_lines(writer, 7, (struct profile_line_text[]){{"f", "f.c", 3}, {"g", "", 0}}, 2,
                        9);
    finish(writer);
}

static void assert_samples_are_true(const struct profile *profile)
{
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct profile_sample *sample = &profile->samples.items[i];
        struct made_up made = make_up(i);
        assert_int_equal(sample->time_ns, made.sample.time_ns);
        assert_int_equal(sample->weight, made.sample.weight);
        assert_int_equal(sample->ending, made.sample.ending);
        uint32_t node = sample->node;
        for (; made.depth--; node = profile->nodes.items[node].parent)
            assert_int_equal(profile->nodes.items[node].frame, made.frames[made.depth]);
        assert_int_equal(node, PROFILE_NO_NODE);
    }
}

/* With more nodes than the writer remembers. */
TEST(what_is_written_is_read_back)
{
    write_profile(20000);
    AUTO(profile_deinit) struct profile profile;
    assert_success(profile_read(&profile, path, PROFILE_WITH_TIMELINE));
    assert_true(profile.is_finished);
    assert_int_equal(profile.exit_status, 130);
    assert_string_equal(profile.origin.command, "a 'b'");
    assert_string_equal(profile.binaries.items[0].path, "/bin/\xff");
    assert_int_equal(profile.frames.items[7].link_address, -7);
    assert_int_equal(profile.frames.items[7].offset, 9);
    assert_int_equal(profile.frames.items[7].line_count, 2);
    assert_string_equal(profile.functions.items[profile.lines.items[1].function].name, "g");
    assert_int_equal(profile.samples.count, 20000);
    assert_samples_are_true(&profile);
}

struct made_up_context {
    struct profile_node node;
    struct profile_call call;
    uint64_t calls, self_ns;
};

static struct made_up_context make_up_context(uint32_t number)
{
    uint64_t seed = number;
    struct made_up_context made = {.call.node = random_below(&seed, number + 1)};
    made.node.parent = random_below(&seed, number + 1) - 1;
    made.node.site = random_below(&seed, 2) - 1;
    made.call.start_ns = random_magnitude(&seed);
    made.call.duration_ns = random_magnitude(&seed);
    made.calls = random_magnitude(&seed) >> 16 | 1;
    made.self_ns = random_magnitude(&seed) >> 16 | 1;
    return made;
}

static void write_trace(uint32_t context_count)
{
    struct profile_writer *writer;
    assert_success(profile_writer_open(path, &(struct profile_origin){"", "", ""}, &writer));
    profile_write_tracing(writer, &(struct profile_tracing){""});
    profile_write_thread(writer, &(struct profile_thread){1, 2, "process", "thread"});
    for (uint32_t i = 0; i < context_count; i++) {
        struct made_up_context made = make_up_context(i);
        made.node.frame = profile_write_unplaced_frame(writer);
        assert_int_equal(profile_write_context(writer, &made.node), i);
        profile_write_call(writer, &made.call, NULL);
        profile_write_count(writer, i, 0, made.calls, made.self_ns);
    }
    profile_write_tracing(writer,
                          &(struct profile_tracing){"-pg", PROFILE_TIMING_SAMPLED, 1, 2, true, 3});
    finish(writer);
}

TEST(a_trace_is_read_back)
{
    enum { CONTEXTS = 20000 };
    write_trace(CONTEXTS);
    AUTO(profile_deinit) struct profile profile;
    assert_success(profile_read(&profile, path, PROFILE_WITH_TIMELINE));
    assert_true(profile.is_finished);
    assert_string_equal(profile.tracing.hooks, "-pg");
    assert_int_equal(profile.tracing.dropped_calls, 3);
    assert_int_equal(profile.metrics.items[0].method, METHOD_EXACT);
    assert_int_equal(profile.metrics.items[1].quantity, QUANTITY_CALL_TIME);
    assert_int_equal(profile.frames.count, 1);
    assert_int_equal(profile.samples.count, 2 * CONTEXTS);
    assert_int_equal(profile.timeline.count, CONTEXTS);
    for (size_t i = 0; i < CONTEXTS; i++) {
        struct made_up_context made = make_up_context(i);
        assert_memory_equal(&profile.nodes.items[i], &made.node, sizeof made.node);
        assert_memory_equal(&profile.timeline.items[i], &made.call, sizeof made.call);
        assert_int_equal(profile.samples.items[2 * i].node, i);
        assert_int_equal(profile.samples.items[2 * i].weight, made.calls);
        assert_int_equal(profile.samples.items[2 * i + 1].weight, made.self_ns);
    }
}

static void assert_same_metric(const struct profile_metric *a, const struct profile_metric *b)
{
    assert_string_equal(a->name, b->name);
    assert_true(a->unit == b->unit && a->method == b->method && a->merge == b->merge);
    assert_true(a->times == b->times && a->quantity == b->quantity);
    assert_true(a->counts_work == b->counts_work && a->heap_interval == b->heap_interval);
    assert_true(a->skips_user == b->skips_user && a->skips_kernel == b->skips_kernel);
}

TEST(descriptions_are_read_back_whatever_the_names)
{
    static const struct profile_metric metrics[] = {
        {"samples", UNIT_BYTES, METHOD_EXACT, MERGE_MAXIMUM, TIMES_NONE, QUANTITY_CYCLES, true},
        {"peak-bytes", .skips_user = true, .heap_interval = 9},
        {"wall", .skips_kernel = true},
    };
    struct profile_writer *writer;
    struct profile_origin origin = {"a; b", "", "folded", .is_tick_bound = true};
    assert_success(profile_writer_open(path, &origin, &writer));
    for (size_t i = 0; i < COUNT_OF(metrics); i++)
        profile_write_metric(writer, &metrics[i]);
    profile_write_binary(writer, &(struct profile_binary){PROFILE_BINARY_UNKNOWN, "[state]", ""});
    profile_write_binary(
        writer, &(struct profile_binary){PROFILE_BINARY_UNKNOWN, "", "", .holds_states = true});
    finish(writer);
    AUTO(profile_deinit) struct profile profile;
    assert_success(profile_read(&profile, path, PROFILE_WITH_TIMELINE));
    for (size_t i = 0; i < COUNT_OF(metrics); i++)
        assert_same_metric(&profile.metrics.items[i], &metrics[i]);
    assert_true(profile.origin.is_tick_bound && !profile.origin.hides_breaks);
    assert_true(!profile.binaries.items[0].holds_states && profile.binaries.items[1].holds_states);
    assert_int_equal(profile.merged[PROFILE_COMMANDS].count, 1);
}

TEST(old_files_are_described_by_their_names)
{
    const struct profile_metric metrics[] = {
        metric_samples,
        metric_wall,
        {"peak-bytes", UNIT_BYTES, METHOD_SUMMED, MERGE_MAXIMUM, .quantity = QUANTITY_HEAP,
         .counts_work = true},
        {"leaks", UNIT_COUNT, METHOD_SUMMED, .quantity = QUANTITY_HEAP, .counts_work = true},
        {"lock-wait", UNIT_NANOSECONDS, METHOD_SUMMED, .times = TIMES_INTERVAL,
         .quantity = QUANTITY_LOCKS},
        {"page-faults", .counts_work = true},
        {"cycles"},
        {"cycles:u", .quantity = QUANTITY_CYCLES},
        {"instructions:u", .quantity = QUANTITY_INSTRUCTIONS},
    };
    AUTO(profile_deinit) struct profile profile;
    profile_init(&profile);
    profile.origin = (struct profile_origin){"a 'b; '\\''c'; d", "", "signal"};
    vector_push(&profile.binaries, (struct profile_binary){.path = "[state]"});
    for (size_t i = 0; i < COUNT_OF(metrics); i++)
        vector_push(&profile.metrics, (struct profile_metric){metrics[i].name, metrics[i].unit});
    migration_describe(&profile);
    for (size_t i = 0; i < COUNT_OF(metrics); i++)
        assert_same_metric(&profile.metrics.items[i], &metrics[i]);
    assert_true(profile.origin.is_tick_bound && !profile.origin.has_call_sites);
    assert_true(profile.binaries.items[0].holds_states);
    assert_int_equal(profile.merged[PROFILE_COMMANDS].count, 2);
    assert_string_equal(profile.merged[PROFILE_COMMANDS].items[1], "d");
}

static off_t file_size(void)
{
    struct stat status;
    assert_int_equal(stat(path, &status), 0);
    return status.st_size;
}

/* Returns how many samples were saved. */
static size_t assert_damage_is_noticed(void)
{
    AUTO(profile_deinit) struct profile profile;
    struct error *error = profile_read(&profile, path, PROFILE_WITH_TIMELINE);
    assert_true(error || !profile.is_finished);
    error_free(error);
    assert_samples_are_true(&profile);
    return profile.samples.count;
}

TEST(a_cut_file_gives_all_that_was_flushed)
{
    write_profile(4 * SAMPLES_PER_FLUSH);
    size_t saved = 3 * SAMPLES_PER_FLUSH;
    for (off_t size = file_size() - 1; size >= 0; size -= 1 + size / 16) {
        assert_int_equal(truncate(path, size), 0);
        size_t count = assert_damage_is_noticed();
        assert_true(count == saved || count == saved - SAMPLES_PER_FLUSH);
        saved = count;
    }
    assert_int_equal(saved, 0);
}

TEST(a_changed_byte_never_gives_a_wrong_sample)
{
    uint64_t seed = 5;
    for (int round = 0; round < 100; round++) {
        write_profile(2 * SAMPLES_PER_FLUSH);
        AUTO_FCLOSE FILE *file = fopen(path, "r+e");
        off_t offset = random_below(&seed, file_size());
        fseek(file, offset, SEEK_SET);
        int byte = fgetc(file);
        fseek(file, offset, SEEK_SET);
        fputc(~byte, file);
        fflush(file);
        assert_damage_is_noticed();
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_written_is_read_back),
        cmocka_unit_test(a_trace_is_read_back),
        cmocka_unit_test(descriptions_are_read_back_whatever_the_names),
        cmocka_unit_test(old_files_are_described_by_their_names),
        cmocka_unit_test(a_cut_file_gives_all_that_was_flushed),
        cmocka_unit_test(a_changed_byte_never_gives_a_wrong_sample),
    };
    close(mkstemp(path));
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    unlink(path);
    return failures;
}
